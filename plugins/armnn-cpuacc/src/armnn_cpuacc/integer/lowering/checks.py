"""Which nodes the integer kernels take."""

from __future__ import annotations

import functools
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from armnn import fixed_point
from armnn.errors import ArmnnError
from armnn.graph import Node, Tensor
from armnn_cpuacc.integer.bias import TOO_LARGE, fitting_bias, surely_fits
from armnn_cpuacc.lowering.registry import needs_same_scale

Declines = Callable[[Node], str]


def is_bytes(tensor: Tensor) -> bool:
    """Whether a tensor has 8 bits, one scale, and a zero point that it can hold."""
    quantization = tensor.quantization
    return has_byte_zero_points(tensor) and bool(quantization and not quantization.per_channel)


def has_byte_zero_points(tensor: Tensor) -> bool:
    if tensor.dtype not in (np.int8, np.uint8) or not tensor.quantization:
        return False
    limits, zero_points = np.iinfo(tensor.dtype), tensor.quantization.zero_points
    return limits.min <= min(zero_points) and max(zero_points) <= limits.max


def needs_bytes(node: Node, *tensors: Tensor) -> str:
    """Decline unless these tensors, by default all of the node's, pass `is_bytes`."""
    if all(map(is_bytes, tensors or (*node.inputs, *node.outputs))):
        return ""
    return f"its quantised {node.op.label} needs 8-bit tensors with one scale each"


def explained(declines: Declines) -> Declines:
    """Make an error in working out a node's constants the reason for declining it, and ask once."""
    reasons: WeakKeyDictionary[Node, str] = WeakKeyDictionary()

    @functools.wraps(declines)
    def checked(node: Node) -> str:
        if node not in reasons:
            try:
                with np.errstate(all="ignore"):
                    reasons[node] = declines(node)
            except ArmnnError as error:
                reasons[node] = str(error)
        return reasons[node]

    return checked


def needs_constant_bias(bias: Tensor) -> str:
    return "" if bias.is_constant else "its bias must be constant"


def declines_weights(weights: Tensor, largest_bias: int = 0) -> str:
    if not weights.is_constant or not has_byte_zero_points(weights):
        return "its quantised weights must be constant, and have 8 bits"
    return "" if surely_fits(weights, largest_bias) else TOO_LARGE


@explained
def declines_product(node: Node) -> str:
    """The `declines` of convolutions and fully connected layers."""
    x, weights, bias = node.inputs
    if reason := needs_bytes(node, x, node.output) or needs_constant_bias(bias):
        return reason
    fixed_point.requantization(node)
    return declines_weights(weights) or (TOO_LARGE if fitting_bias(node) is None else "")


def needs_one_scale(node: Node) -> str:
    """The `declines` of operators on the stored integers."""
    return needs_bytes(node) or needs_same_scale(node)

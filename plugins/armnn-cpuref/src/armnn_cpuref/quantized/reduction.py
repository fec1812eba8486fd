"""Operators that combine quantised elements along axes."""

import math
from typing import cast

import numpy as np

from armnn import fixed_point, ops
from armnn.fixed_point import Fractions, Requantization, Rescale, saturate, scale_of, zero_point_of
from armnn.graph import Array, Node
from armnn.ops import ReduceKind
from armnn_cpuref.quantized.common import centred, quantized_kernel


def _sum_requantization(node: Node) -> Requantization | None:
    adds = cast(ops.Reduce, node.op).kind in (ReduceKind.SUM, ReduceKind.MEAN)
    return fixed_point.requantization(node) if adds else None


@quantized_kernel(ops.Reduce, constants=_sum_requantization)
def sum_or_mean(node: Node, requantize: Requantization, x: Array) -> Array:
    axes = cast(ops.Reduce, node.op).axes
    zeros = zero_point_of(node.inputs[0]) * math.prod(x.shape[axis] for axis in axes)
    return requantize(x.sum(axes, np.int64) - zeros)


def _share_of_product(node: Node) -> Rescale | None:
    (x,), output = node.inputs, node.output
    if cast(ops.Reduce, node.op).kind is not ReduceKind.PROD or x.size == 0:
        return None
    factor = scale_of(x) / math.pow(scale_of(output), output.size / x.size)
    return Rescale.of(factor, ops.Rounding.SHORT)


@quantized_kernel(ops.Reduce, constants=_share_of_product)
def product(node: Node, rescale: Rescale, x: Array) -> Array:
    """Each factor brings an equal share of the rescaling, which keeps the product in range."""
    axes = cast(ops.Reduce, node.op).axes
    steps = np.moveaxis(centred(node.inputs[0], x), axes, range(len(axes)))
    result, *factors = steps.reshape(-1, node.output.size)
    for factor in factors:
        result = saturate(rescale(result * factor), np.int32)
    return saturate(rescale(result) + zero_point_of(node.output), node.output.dtype)


@quantized_kernel(ops.Softmax, constants=lambda node: fixed_point.has_integer_softmax(node) or None)
def softmax(node: Node, _: bool, x: Array) -> Array:
    return fixed_point.softmax(node, x)


@quantized_kernel(ops.QuantizedL2Normalize, constants=lambda node: zero_point_of(node.output))
def l2_normalize(node: Node, zero_point: int, x: Array) -> Array:
    steps = centred(node.inputs[0], x)
    mantissa, exponent = Fractions(32).inverse_root(np.square(steps).sum(-1, keepdims=True))
    early = 7 if x.dtype == np.uint8 else 0  # The factor 128 comes before the rounding, or after.
    rescale = Rescale.from_parts(mantissa, exponent + 7 - early)
    return saturate(rescale(steps << early) + zero_point, x.dtype)

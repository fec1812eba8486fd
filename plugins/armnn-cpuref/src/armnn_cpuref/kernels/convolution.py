"""Convolutions, as a sum over the window's taps of one matrix product each."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.kernels.elementwise import clamped
from armnn_cpuref.kernels.linear import if_input_quantized, real_weights
from armnn_cpuref.kernels.windows import taps
from armnn_cpuref.registry import kernel


def _mix_channels(pixels: Array, weights: Array, groups: int) -> Array:
    """pixels [..., C], weights [O, C / groups] -> [..., O]."""
    outputs, inputs = weights.shape
    if inputs == 1 and outputs == groups:
        return np.asarray(pixels * weights[:, 0])
    rows = pixels.size // (groups * inputs) if inputs else 0
    grouped = pixels.reshape(rows, groups, inputs).transpose(1, 0, 2)
    mixed = grouped @ weights.reshape(groups, outputs // groups, inputs).transpose(0, 2, 1)
    return np.asarray(mixed.transpose(1, 0, 2).reshape(*pixels.shape[:-1], outputs))


def convolve(node: Node, x: Array, weights: Array) -> Array:
    """The sums of products alone, with zeros as padding."""
    op, shape = cast("ops.Conv2d | ops.Conv3d", node.op), node.output.shape
    sums, by_tap = np.zeros(shape, x.dtype), np.moveaxis(weights, 0, -2)
    geometry = weights.shape[1:-1], op.strides, op.dilations, op.pads
    for tap in taps(*geometry, positions=shape[1:-1], pixels=x.shape[1:-1]):
        sums[:, *tap.positions] += _mix_channels(x[:, *tap.pixels], by_tap[tap.place], op.groups)
    return sums


def convolve_transposed(node: Node, x: Array, weights: Array) -> Array:
    """The sums of products alone. The window slides over the output, and adds to it."""
    op, shape = cast(ops.TransposeConv2d, node.op), node.output.shape
    sums, by_tap = np.zeros(shape, x.dtype), np.moveaxis(weights, 0, -2)
    geometry = weights.shape[1:-1], op.strides, op.dilations, op.crops
    for tap in taps(*geometry, positions=x.shape[1:-1], pixels=shape[1:-1]):
        sums[:, *tap.pixels] += _mix_channels(x[:, *tap.positions], by_tap[tap.place], op.groups)
    return sums


@kernel(ops.Conv2d, ops.Conv3d, declines=if_input_quantized)
def convolution(node: Node, x: Array, weights: Array, bias: Array) -> Array:
    sums = convolve(node, x, real_weights(node, weights))
    return clamped(sums + bias, cast("ops.Conv2d | ops.Conv3d", node.op).clamp)


@kernel(ops.TransposeConv2d, declines=if_input_quantized)
def transposed_convolution(node: Node, x: Array, weights: Array, bias: Array) -> Array:
    sums = convolve_transposed(node, x, real_weights(node, weights))
    return clamped(sums + bias, cast(ops.TransposeConv2d, node.op).clamp)

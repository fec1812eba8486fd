"""Convolutions, as a sum over the window's taps of one matrix product each."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.kernels.elementwise import clamped
from armnn_cpuref.kernels.linear import if_input_quantized, real_weights
from armnn_cpuref.kernels.windows import tap_slices, taps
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
    for tap, pixels in taps(x, op, weights.shape[1:-1], shape[1:-1], 0):
        sums += _mix_channels(pixels, by_tap[tap], op.groups)
    return sums


def convolve_transposed(node: Node, x: Array, weights: Array) -> Array:
    """The sums of products alone. Each tap adds the whole input to a strided part of a canvas."""
    op, shape = cast(ops.TransposeConv2d, node.op), node.output.shape
    full = [size + sum(crop) for size, crop in zip(shape[1:3], op.crops, strict=True)]
    canvas = np.zeros((shape[0], *full, shape[3]), x.dtype)
    for tap in np.ndindex(weights.shape[1:3]):
        targets = tap_slices(tap, op.strides, op.dilations, x.shape[1:3])
        canvas[:, *targets] += _mix_channels(x, weights[:, *tap], op.groups)
    margins = [(max(-before, 0), max(-after, 0)) for before, after in op.crops]
    top, left = (max(before, 0) for before, _ in op.crops)
    canvas = np.pad(canvas, ((0, 0), *margins, (0, 0)))
    return canvas[:, top : top + shape[1], left : left + shape[2]]


@kernel(ops.Conv2d, ops.Conv3d, declines=if_input_quantized)
def convolution(node: Node, x: Array, weights: Array, bias: Array) -> Array:
    sums = convolve(node, x, real_weights(node, weights))
    return clamped(sums + bias, cast("ops.Conv2d | ops.Conv3d", node.op).clamp)


@kernel(ops.TransposeConv2d, declines=if_input_quantized)
def transposed_convolution(node: Node, x: Array, weights: Array, bias: Array) -> Array:
    sums = convolve_transposed(node, x, real_weights(node, weights))
    return clamped(sums + bias, cast(ops.TransposeConv2d, node.op).clamp)

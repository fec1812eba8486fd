"""Convolutions over three axes, and the large depthwise ones over two that share their kernel."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Node
from armnn.sizes import ceil_div, is_known_to_be, is_open, round_up
from armnn_cpuacc.jit.kernel import Call, Range
from armnn_cpuacc.kernels import depthwise, depthwise_rows
from armnn_cpuacc.kernels.copy import copy, pad
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.product import Windows, multiply, tile_shape
from armnn_cpuacc.kernels.view import Rows, View
from armnn_cpuacc.kernels.window import channel_lanes
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.linear import weight_panels
from armnn_cpuacc.lowering.registry import lowers, needs_float32, replaced_by_fusion
from armnn_cpuacc.native.loops import for_each
from armnn_cpuacc.native.program import Address


def has_a_filter_for_each_channel(node: Node) -> bool:
    x, weights, _ = node.inputs
    outputs, *_, inputs = weights.shape
    return not is_open(*weights.shape) and inputs == 1 and outputs == x.shape[-1] and outputs > 1


def padded(layer: Layer, source: View, pads: Sequence[tuple[int, int]]) -> tuple[View, list[Call]]:
    """Return images or volumes with zeros around them, and the calls that make those."""
    if all(is_known_to_be(width, 0) for pair in pads for width in pair):
        return source, []
    batch, *sizes, channels = source.shape
    sizes = [size + sum(pair) for size, pair in zip(sizes, pads, strict=True)]
    framed = layer.scratch((batch, *sizes, channels), source.itemsize)
    starts, zero = [before for before, _ in pads], np.zeros((), f"f{source.itemsize}")
    return framed, pad(source, framed, (0, *starts, 0), zero)


def declines_depthwise(node: Node) -> str:
    return needs_float32(node) or ("" if has_a_filter_for_each_channel(node) else "not depthwise")


def lower_depthwise(layer: Layer) -> Sequence[Call]:
    """An image counts as a volume of one layer."""
    op, (x, weights, _) = layer.op, layer.inputs
    flat = (1,) * (5 - x.rank)
    taps, strides, dilations = (
        (*flat, *n) for n in (weights.shape[1:-1], op.strides, op.dilations)
    )
    source, result = (
        View.dense(view.address, (view.shape[0], *flat, *view.shape[1:]))
        for view in (layer.view(x), layer.result)
    )
    *outer, (left, right) = [(0, 0)] * len(flat) + list(op.pads)
    spare = round_up(result.shape[3], depthwise_rows.tile_width()) - result.shape[3]
    source, padding = padded(layer, source, [*outer, (left, right + spare * strides[2])])
    packed, packing = _depthwise_weights(layer)
    window = taps, strides, dilations
    convolution = depthwise_rows.convolve(source, packed, result, *window, layer.epilogue())
    return [*packing, *padding, convolution]


def _depthwise_weights(layer: Layer) -> tuple[Address, list[Call]]:
    """Lay them out as `depthwise.pack` does: once if they are constant, or else by these calls."""
    _, weights, bias = layer.inputs
    if weights.is_constant and bias.is_constant:
        return layer.packed("depthwise", depthwise.pack, weights, bias), []
    channels, taps = weights.shape[0], math.prod(weights.shape[1:])
    lanes, calls = channel_lanes(channels), []
    packed = layer.scratch((ceil_div(channels, lanes), 1 + taps, lanes))
    whole = channels // lanes
    for tensor, place in ((bias, packed[:, :1]), (weights, packed[:, 1:])):
        rows = View.dense(layer.address(tensor), (channels, place.shape[1]))
        calls += copy(rows[: whole * lanes].split(0, lanes).transposed(0, 2, 1), place[:whole])
        if channels % lanes:
            calls += copy(rows[-lanes:].transposed(1, 0), place[-1])
    return packed.address, calls


replaced_by_fusion(ops.Pool3d, declines=needs_float32)
lowers(ops.Conv3d, priority=1, declines=declines_depthwise, finishes=True)(lower_depthwise)


@lowers(ops.Conv3d, declines=needs_float32, finishes=True)
def _convolution(layer: Layer) -> Sequence[Call]:
    """Each window is a row of a matrix, and each volume has a product of its own."""
    op, (x, weights, bias), result = layer.op, layer.inputs, layer.result
    panels, packing = weight_panels(layer, weights, bias, op.groups)
    source, padding = padded(layer, layer.view(x), op.pads)
    steps, (_, depth, height, width, _) = source.strides[1:4], result.shape
    down, across, along = (stride * step for stride, step in zip(op.strides, steps, strict=True))
    taps, epilogue = _run_offsets(op, weights.shape[1:4], steps), layer.epilogue()
    pixels, group_bytes = depth * height * width, FLOAT * weights.shape[4]
    tile = tile_shape(pixels, panels.packing)

    def volume(number: int) -> list[Call]:
        start, end = (view.narrow(0, number, 1).address for view in (source, result))
        windows = Windows(start, (depth, height, width), (down, across, along), taps, group_bytes)
        target = Rows(end, result.strides[3], FLOAT * panels.columns)
        rows = Range(number * pixels, (number + 1) * pixels)
        return multiply(windows, panels, target, rows, tile, epilogue)

    return [*packing, *padding, *for_each(result.shape[0], volume, in_order=True)]


def _run_offsets(op: ops.Conv3d, window: Sequence[int], steps: Sequence[int]) -> list[int]:
    """Return where each run of a window lies. Pixels that touch are one run."""
    touch = op.groups == op.dilations[2] == 1
    z_step, y_step, x_step = (each * step for each, step in zip(op.dilations, steps, strict=True))
    taps = itertools.product(range(window[0]), range(window[1]), range(1 if touch else window[2]))
    return [z * z_step + y * y_step + x * x_step for z, y, x in taps]

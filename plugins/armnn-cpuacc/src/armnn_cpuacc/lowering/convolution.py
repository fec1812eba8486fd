"""Float convolutions: depthwise, by Winograd's method, or as a matrix product."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import attrs

from armnn import ops
from armnn.graph import Node
from armnn.sizes import is_known_to_be
from armnn_cpuacc.jit.kernel import Call, Range
from armnn_cpuacc.kernels import depthwise
from armnn_cpuacc.kernels.formula import Epilogue
from armnn_cpuacc.kernels.panels import Panels
from armnn_cpuacc.kernels.product import Windows, multiply, tile_shape
from armnn_cpuacc.kernels.view import Rows, View
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.lowering import winograd
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.linear import weight_panels
from armnn_cpuacc.lowering.registry import (
    Reading,
    Stage,
    Strip,
    lowers,
    lowers_in_strips,
    needs_float,
    needs_float32,
)
from armnn_cpuacc.lowering.volumes import (
    declines_depthwise,
    has_a_filter_for_each_channel,
    lower_depthwise,
    padded,
)
from armnn_cpuacc.operators import WithEpilogue


def window_of(node: Node) -> Window:
    """Return the window of a convolution or a pool."""
    if isinstance(node.op, WithEpilogue):
        node = node.op.nodes[0]
    op: Any = node.op
    size = op.window if isinstance(op, ops.Pool2d) else node.inputs[1].shape[1:3]
    return Window(tuple(size), tuple(op.strides), tuple(op.dilations), tuple(map(tuple, op.pads)))


def _has_constant_weights(node: Node) -> bool:
    return all(tensor.is_constant for tensor in node.inputs[1:])


def is_depthwise(node: Node) -> bool:
    """Whether it is so, with constant weights and a window that is small enough to unroll."""
    taps = math.prod(node.inputs[1].shape[1:])
    is_fixed = has_a_filter_for_each_channel(node) and _has_constant_weights(node)
    return is_fixed and taps <= depthwise.MOST_TAPS


def wants_frame(node: Node) -> bool:
    """Whether a convolution's padding is better done as a node of its own."""
    if needs_float32(node) or has_a_filter_for_each_channel(node):
        return False
    return window_of(node).is_padded and not winograd.tile_for(node)


def _declines_depthwise(node: Node) -> str:
    return needs_float(node) or ("" if is_depthwise(node) else "not depthwise")


@lowers_in_strips(
    ops.Conv2d,
    priority=4,
    declines=_declines_depthwise,
    finishes=True,
    strided=True,
    takes_halves=True,
    reads=lambda node: Reading(window_of(node), takes_ring=True),
)
def _depthwise(layer: Layer) -> Stage:
    weights = layer.packed("depthwise", depthwise.pack, *layer.inputs[1:])
    window, epilogue = window_of(layer.node), layer.epilogue()

    def stage(strip: Strip) -> Sequence[Call]:
        source, result = strip.source, strip.result
        zeros = layer.padding(source.shape[2] * source.strides[2])
        calls = depthwise.convolve(source, weights, result, window, epilogue, zeros, strip.ring)
        return [call.part(strip.rows) for call in calls]

    return stage


def _declines_winograd(node: Node) -> str:
    return needs_float(node) or ("" if winograd.tile_for(node) else "no gain")


lowers(ops.Conv2d, priority=3, declines=declines_depthwise, finishes=True)(lower_depthwise)
lowers(
    ops.Conv2d,
    priority=2,
    declines=_declines_winograd,
    finishes=True,
    strided=True,
    takes_halves=True,
)(winograd.lower)


def _declines_strips(node: Node) -> str:
    is_ready = _has_constant_weights(node) and not window_of(node).is_padded
    return needs_float(node) or ("" if is_ready else "needs preparing")


@lowers_in_strips(
    ops.Conv2d,
    priority=1,
    declines=_declines_strips,
    finishes=True,
    strided=True,
    takes_halves=True,
    reads=lambda node: Reading(window_of(node)),
)
def _unpadded(layer: Layer) -> Stage:
    panels, _ = weight_panels(layer, layer.inputs[1], layer.inputs[2], layer.op.groups)
    return Product(layer, panels, window_of(layer.node), layer.epilogue())


@lowers(ops.Conv2d, declines=needs_float32, finishes=True, strided=True)
def _any(layer: Layer) -> Sequence[Call]:
    window, result = window_of(layer.node), layer.result
    panels, packing = weight_panels(layer, layer.inputs[1], layer.inputs[2], layer.op.groups)
    source, padding = padded(layer, layer.view(layer.inputs[0]), window.pads)
    window = attrs.evolve(window, pads=((0, 0), (0, 0)))
    product = Product(layer, panels, window, layer.epilogue())
    return [*packing, *padding, *product(Strip.whole(source, result))]


@attrs.frozen(eq=False)
class Product:
    """The stage of a convolution without padding: each window is a row of a matrix."""

    layer: Layer
    panels: Panels
    window: Window
    epilogue: Epilogue

    def __call__(self, strip: Strip) -> Sequence[Call]:
        panels, source, result = self.panels, strip.source, strip.result
        height, width = result.shape[1:3]
        made = result.image_rows(strip.rows)
        image, y = result.locate(strip.rows.start)
        image_step, row_step, pixel_step = source.image_strides
        down, across = self.window.strides
        start = source.address + image * image_step + y * down * row_step
        group_bytes = source.itemsize * source.shape[3] // panels.groups
        left: Rows | Windows = Rows(start, pixel_step, group_bytes)
        if not self.window.is_pointwise or not is_known_to_be(row_step, width * pixel_step):
            shape = made.shape[0], *made.image_size
            strides = image_step, down * row_step, across * pixel_step
            left = Windows(start, shape, strides, self._taps(source), group_bytes)
        target = Rows(made.address, result.strides[2], result.itemsize * panels.columns)
        pixels = Range(strip.rows.start * width, strip.rows.stop * width)
        # The tile suits one image, or the two rows that are the least strip, whatever the batch.
        tile = tile_shape(width * (height if made is result else 2), panels.packing)
        scratch = None if strip.in_job else self.layer.scratch
        return multiply(left, panels, target, pixels, tile, self.epilogue, scratch=scratch)

    def _taps(self, source: View) -> list[int]:
        """Return the offset of each run of a window. Touching pixels are one run."""
        (rows, columns), dilations = self.window.size, self.window.dilations
        row_step, column_step = dilations[0] * source.strides[1], dilations[1] * source.strides[2]
        if is_known_to_be(column_step * self.panels.groups, source.itemsize * source.shape[3]):
            columns = 1
        taps = itertools.product(range(rows), range(columns))
        return [row * row_step + column * column_step for row, column in taps]

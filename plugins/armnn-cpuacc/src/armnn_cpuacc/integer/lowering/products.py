"""Quantised convolutions and fully connected layers, as matrix products."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.fixed_point import zero_point_of
from armnn.graph import Array, Tensor
from armnn.sizes import ceil_div, is_known_to_be, is_open, minimum, round_up
from armnn_cpuacc.integer.kernels.amx import multiply_in_tiles
from armnn_cpuacc.integer.kernels.gemm import (
    SLACK,
    ByteGemmParameters,
    ByteGemmVariant,
    Form,
    multiply_blocks,
)
from armnn_cpuacc.integer.kernels.rescale import REGISTERS, SumForm
from armnn_cpuacc.integer.kernels.tiles import Broadcasting, choose_amx, choose_tiling
from armnn_cpuacc.integer.kernels.vector import LANE, operand_shift, operand_type
from armnn_cpuacc.integer.lowering.blocks import PatchCutter, PixelCutter, RowCutter, Staging
from armnn_cpuacc.integer.lowering.checks import declines_product
from armnn_cpuacc.integer.weights import BytePanels, rescaling_of, signed_totals
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.lowering.convolution import window_of
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import INTEGER, Reading, Stage, Strip, lowers, lowers_in_strips
from armnn_cpuacc.native.program import CACHE_LINE, Address

POINTWISE = Window((1, 1), (1, 1), (1, 1), ((0, 0), (0, 0)))
_USUAL_ROWS = 120
# A block shares L1 with weights up to this size. Larger ones are read once a block, so it takes a
# share of L2.
_SMALL_WEIGHTS, _BLOCK_IN_L1, _BLOCK_IN_L2 = 32 << 10, 12 << 10, 0.25


def _panel_width(columns: int, uses_amx: bool) -> int:
    """Choose the width that wastes the fewest lanes and loads."""
    lanes, most = target().lanes, REGISTERS if target().registers > 16 else 2
    if columns <= most * lanes and not uses_amx:
        return columns
    widths = range(2 * lanes, min(most * lanes, columns) + 1, 2 * lanes if uses_amx else lanes)
    return min(widths, key=lambda width: ceil_div(columns, width) * (width + lanes / 4))


def _tile_height(rows: int, width: int, tiling: Broadcasting) -> int:
    if rows == 1:
        return 1
    heights = tiling.heights(ceil_div(width, target().lanes))
    # Another height is another kernel to compile, so it must save a good part of the work.
    return min(heights, key=lambda h: round_up(rows, h) * (1 + 0.05 * (h < heights[0])))


class ByteProduct:
    """Makes the calls of a convolution. A fully connected layer is one of a single pixel.

    `source` gives the shape and strides of the input, and `rows` decides the height of a tile.
    """

    def __init__(
        self,
        layer: Layer,
        weights: Tensor,
        source: View,
        rows: int,
        window: Window = POINTWISE,
        groups: int = 1,
    ) -> None:
        pixel, (outputs, *_, channels) = int(source.strides[2]), weights.shape
        depth = weights.size // outputs
        runs_abreast = 1 if window.dilations[1] * pixel == channels else window.size[1]
        runs = window.size[0] * runs_abreast
        line = 0 if window.is_pointwise else layer.outputs[0].shape[2]
        amx = None
        if groups == 1:
            amx = choose_amx(rows, outputs, depth, depth // runs, 0 if is_open(line) else line)
        self._uses_amx, self._gathers = bool(amx), bool(amx and not amx.along_line)
        runs = 1 if self._gathers else runs
        width = _panel_width(outputs // groups, self._uses_amx)
        tiling = amx or choose_tiling(depth // runs, rows == 1)
        self._layer, self._rows = layer, _tile_height(rows, width, tiling)
        self._panels = BytePanels(layer, weights, runs, groups, width, tiling)
        self.columns = self._panels.columns
        self._first_columns = self.columns[:, 0, 0].copy()
        self._row_size = (source.shape[2] + sum(window.pads[1])) * pixel
        self._cutter = self._choose_cutter(window, pixel, depth)
        self._step_rows, self._step_offsets = self._steps(window, pixel, channels, runs_abreast)
        self._offsets, self._starts, self._buffer = _scratch(
            layer,
            LANE * self._panels.steps.shape[1],
            LANE * self._cutter.most_rows,
            operand_type().itemsize * self._cutter.buffer_size,
        )

    def _choose_cutter(self, window: Window, pixel: int, depth: int) -> PixelCutter | RowCutter:
        panels = self._panels
        weight_bytes = LANE * panels.tiling.depth * self.columns.size * panels.steps.shape[1]
        fits_l1 = weight_bytes <= _SMALL_WEIGHTS or len(self.columns) == 1
        # AMX outruns the staging of the rows that small bands share.
        fits_l1 &= self._gathers or not self._uses_amx
        room = _BLOCK_IN_L1 if fits_l1 else int(_BLOCK_IN_L2 * target().cache_bytes)
        budget = room // operand_type().itemsize
        if window.is_pointwise:
            return PixelCutter(pixel, self._rows, budget)
        if self._gathers:
            return PatchCutter(round_up(depth, CACHE_LINE), self._rows, budget, window)
        return RowCutter(window, pixel, self._row_size, self._layer.outputs[0].shape[2], budget)

    def _steps(
        self, window: Window, pixel: int, channels: int, runs_abreast: int
    ) -> tuple[Array | None, Array]:
        """Return the row of the buffer that each step reads, and the offset along it."""
        panels, (down, across) = self._panels, window.dilations
        run, step = np.divmod(panels.steps, panels.run_steps)
        row, column = np.divmod(run % panels.runs, runs_abreast)
        group = np.arange(len(run)) // (len(run) // panels.groups)
        offsets = operand_type().itemsize * (column * across * pixel + channels * group[:, None])
        offsets += LANE * panels.tiling.depth * step
        return _with_slack(row * down) if row.any() else None, _with_slack(offsets)

    def __call__(
        self, strip: Strip, dtype: str, zero_point: Word, form: Form, tables: Word, floats: Word = 0
    ) -> Call:
        """`zero_point` is the address of the input's, and `floats` is for a `FloatForm`."""
        variant = ByteGemmVariant(self._rows, self._panels.width, form, self._panels.tiling)
        result, (panels, steps) = strip.result.image_rows(strip.rows), self._panels.steps.shape
        # Threads share panels too, but each of them then stages the block.
        threads = 1 if strip.in_job else self._layer.threads
        fewest = 1 if threads == 1 else ceil_div(2 * threads, panels)
        blocks = self._cutter.cut(strip, fewest, Staging(dtype, zero_point, self._buffer))
        rows, itemsize = blocks.height * blocks.width, operand_type().itemsize
        tiles = ceil_div(rows, variant.rows)
        if self._uses_amx:  # It makes each step once for each pair of vectors.
            ahead_step = round_up(
                ceil_div(variant.step_bytes, tiles * (variant.vectors // 2)), CACHE_LINE
            )
            multiply, step_cycles = multiply_in_tiles, variant.rows * variant.vectors
        else:
            ahead_step = minimum(ceil_div(variant.step_bytes, tiles), CACHE_LINE)
            multiply = multiply_blocks
            step_cycles = max(variant.rows, 4) * variant.vectors * variant.tiling.depth // 2
        parameters = ByteGemmParameters(
            staging=blocks.staging,
            buffer=self._buffer,
            starts=self._starts,
            bands=blocks.bands,
            image_rows=blocks.image_rows,
            block_rows=rows,
            block_width=blocks.width,
            down=blocks.down * itemsize,
            across=blocks.across * itemsize,
            panels=panels,
            first_columns=self._first_columns,
            steps=steps,
            step_offsets=self._step_offsets,
            step_rows=self._step_rows,
            row_bytes=self._row_size * itemsize,
            offsets=self._offsets,
            weights=self._panels.address,
            ahead_step=ahead_step,
            tables=tables,
            target=result.address,
            target_stride=result.strides[2],
            floats=floats,
        )
        units = blocks.images * blocks.bands * panels
        return multiply(
            variant, parameters, units=units, cycles=units * tiles * (steps + 4) * step_cycles
        )

    def sums(self, dtype: str, zero_point: int, bias: Array | int = 0) -> Stage:
        """Return the stage whose results are the int32 sums themselves."""
        totals = signed_totals(self._layer, self._panels.weights).sum(0)
        starts = (bias - (zero_point + operand_shift(dtype)) * totals).astype(np.int32)
        padding, tables = np.array(zero_point, dtype), starts[self.columns]
        return lambda strip: [self(strip, dtype, padding, SumForm(), tables)]


def _with_slack(table: Array) -> Array:
    return np.pad(table.ravel(), (0, SLACK // LANE)).astype(np.int32)


def _scratch(layer: Layer, *sizes: int) -> list[Address]:
    """Return pieces of each thread's memory, with `SLACK` after each."""
    *starts, size = itertools.accumulate(
        (round_up(n, CACHE_LINE) + SLACK for n in sizes), initial=0
    )
    memory = layer.scratch_per_thread((size,), 1)
    return [memory.address + start for start in starts]


def as_image(rows: View) -> View:
    """Return [..., columns] as an image of one pixel's width."""
    count, stride = math.prod(rows.shape[:-1]), rows.row_stride
    if is_known_to_be(stride, 0):
        stride = rows.shape[-1] * rows.itemsize
    strides = count * stride, stride, stride, rows.itemsize
    return View(rows.address, (1, count, 1, rows.shape[-1]), strides, rows.itemsize)


def product_of(layer: Layer, op: ops.Conv2d | ops.FullyConnected, source: View) -> ByteProduct:
    """Return the product of a layer whose weights are its second input."""
    weights, (*leading, _) = layer.inputs[1], layer.outputs[0].shape
    if isinstance(op, ops.FullyConnected):
        return dense_product(layer, weights, source)
    window = Window(weights.shape[1:3], tuple(op.strides), tuple(op.dilations), tuple(op.pads))
    rows = math.prod(leading[1:])
    return ByteProduct(
        layer, weights, source, _USUAL_ROWS if is_open(rows) else rows, window, op.groups
    )


def dense_product(layer: Layer, weights: Tensor, source: View) -> ByteProduct:
    """Rows that are tokens or a batch choose no tile, so that a new count compiles nothing."""
    return ByteProduct(
        layer, weights, source, 1 if is_known_to_be(source.shape[1], 1) else _USUAL_ROWS
    )


def _requantized(layer: Layer, source: View) -> Stage:
    x = layer.inputs[0]
    product = product_of(layer, layer.op, source)
    rescaling = rescaling_of(layer)
    zero_point, tables = np.array(zero_point_of(x), x.dtype), rescaling.tables(product.columns)
    return lambda strip: [product(strip, x.dtype.name, zero_point, rescaling.form, tables)]


@lowers_in_strips(
    ops.Conv2d,
    priority=INTEGER,
    declines=declines_product,
    strided=True,
    reads=lambda node: Reading(POINTWISE if window_of(node).is_pointwise else None),
)
def _convolution(layer: Layer) -> Stage:
    stage: Stage | None = None

    def first_or_later(strip: Strip) -> Sequence[Call]:
        nonlocal stage
        stage = stage or _requantized(layer, strip.source)  # Only a strip knows its strides.
        return stage(strip)

    return first_or_later


@lowers(ops.FullyConnected, priority=INTEGER, declines=declines_product, strided=True)
def _fully_connected(layer: Layer) -> Sequence[Call]:
    source, result = as_image(layer.view(layer.inputs[0])), as_image(layer.result)
    return _requantized(layer, source)(Strip.whole(source, result))

"""Quantised convolutions and fully connected layers, as matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Array, Tensor
from armnn_cpuacc.integer.kernels.gemm import (
    FloatForm,
    GemmParameters,
    GemmVariant,
    multiply_blocks,
)
from armnn_cpuacc.integer.kernels.rescale import REGISTERS, RescaleForm
from armnn_cpuacc.integer.kernels.staging import StagingParameters, StagingVariant, stage_block
from armnn_cpuacc.integer.kernels.vector import LANE, operand_type
from armnn_cpuacc.integer.lowering.checks import declines_product
from armnn_cpuacc.integer.weights import Panels, rescaling_of
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.lowering.convolution import window_of
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Reading, Stage, Strip, lowers, lowers_in_strips
from armnn_cpuacc.native.program import CACHE_LINE, Address

K = dict(unroll=1, l1=12 << 10, l2=128 << 10, small=32 << 10, rows=None, vectors=None)
POINTWISE = Window((1, 1), (1, 1), (1, 1), ((0, 0), (0, 0)))
_MOST_ROWS = 8  # Each takes a general register.
_USUAL_ROWS = 120


def _panel_width(columns: int) -> int:
    """Choose the width that wastes the fewest lanes and loads."""
    lanes, most = target().lanes, REGISTERS if target().registers > 16 else 2
    if columns <= most * lanes:
        return columns
    widths = range(2 * lanes, most * lanes + 1, lanes)
    return min(widths, key=lambda width: -(-columns // width) * (width + lanes / 4))


def _tile_height(rows: int, width: int) -> int:
    if K["rows"]:
        return K["rows"]
    vectors = -(-width // target().lanes)
    spare = target().registers - vectors - operand_type().itemsize
    most = min(spare // vectors, _MOST_ROWS)
    if rows == 1:
        return 1
    # Another height is another kernel to compile, so it must save a good part of the work.
    return min((most, most - 1), key=lambda h: -(-rows // h) * h * (1 + 0.05 * (h < most)))


class Product:
    """The stage of a convolution. A fully connected layer is one with a window of one pixel."""

    def __init__(
        self, layer: Layer, source: View, weights: Tensor, window: Window, groups: int = 1
    ) -> None:
        self._layer, self._window, self._pixel = layer, window, source.strides[2]
        (rows, columns), channels = window.size, source.shape[3] // groups
        touching = window.dilations[1] * self._pixel == channels
        self._run_columns = 1 if touching else columns
        width = _panel_width(weights.shape[0] // groups)
        self.panels = Panels(layer, weights, rows * self._run_columns, groups, width, K["unroll"])
        self._row_size = (source.shape[2] + sum(window.pads[1])) * self._pixel
        self._offsets = self._step_offsets(channels)
        self._first_columns = self.panels.columns[:, 0, 0].copy()

    def _step_offsets(self, channels: int) -> Array:
        panels, (down, across) = self.panels, self._window.dilations
        run, step = np.divmod(panels.steps, panels.run_steps)
        row, column = np.divmod(run % panels.runs, self._run_columns)
        group = np.arange(len(run)) // (len(run) // panels.groups)
        starts = row * down * self._row_size + column * across * self._pixel
        offsets = operand_type().itemsize * (starts + channels * group[:, None]) + LANE * step
        return np.ascontiguousarray(offsets, np.int32)

    def stage(
        self,
        x: Tensor,
        form: RescaleForm | FloatForm,
        tables: Word,
        image_rows: int,
        **float_parameters: Word,
    ) -> Stage:
        """`image_rows`, of the product for one image, decides the height of a tile."""
        layer, panels, window = self._layer, self.panels, self._window
        height = _tile_height(image_rows, panels.width)
        variant = GemmVariant(height, panels.width, panels.unroll, form)
        zero_point = x.quantization.zero_point if x.quantization else 0
        count, steps = self._offsets.shape
        weight_bytes = self._offsets.size * variant.step_bytes
        budget = K["l1"] if weight_bytes <= K["small"] or count == 1 else K["l2"]
        budget //= operand_type().itemsize
        unit = self._pixel if window.is_pointwise else self._row_size
        least = height if window.is_pointwise else window.span(0)
        room = max(budget // unit, least) + (height if window.is_pointwise else 0)
        size = room * unit * operand_type().itemsize + 2 * CACHE_LINE
        buffer = layer.scratch_per_thread((size,), 1).address

        def run(strip: Strip) -> Sequence[Call]:
            result = strip.result.image_rows(strip.rows)
            # Threads share panels too, but each of them then stages the block.
            wanted = 1 if layer.threads == 1 else -(-2 * layer.threads // count)
            cut = self._cut_pixels if window.is_pointwise else self._cut_rows
            blocks = cut(strip, room, height, wanted, zero_point, buffer)
            tiles = -(-len(blocks.starts) // height)
            starts = np.pad(blocks.starts, (0, -len(blocks.starts) % height))
            parameters = GemmParameters(
                staging=stage_block(
                    StagingVariant(x.dtype.name), blocks.staging, units=1, cycles=0
                ),
                buffer=buffer,
                starts=starts * operand_type().itemsize,
                bands=blocks.staging.bands,
                block_rows=len(blocks.starts),
                image_rows=blocks.image_rows,
                panels=count,
                first_columns=self._first_columns,
                steps=steps,
                step_offsets=self._offsets,
                weights=panels.address,
                ahead_step=min(-(-panels.unroll * variant.step_bytes // tiles), CACHE_LINE),
                tables=tables,
                target=result.address,
                target_stride=result.strides[2],
                **{"input_scale": None, "operands": None} | float_parameters,
            )
            units = math.prod(result.shape[:3]) // blocks.image_rows * parameters.bands * count
            cycles = units * tiles * max(height, 4) * variant.vectors * (steps + 6) / 2
            return [multiply_blocks(variant, parameters, units=units, cycles=cycles)]

        return run

    def _cut_pixels(
        self, strip: Strip, room: int, height: int, wanted: int, zero_point: int, buffer: Word
    ) -> _Blocks:
        """All pixels count as one image, and a block of them as one of its rows."""
        source = strip.source.image_rows(strip.rows)
        pixels = math.prod(source.shape[:3])
        rows = height * _even_share(-(-pixels // height), room // height, wanted)
        bands, size = -(-pixels // rows), rows * self._pixel
        staging = StagingParameters(
            source=source.address,
            source_image=0,
            source_row=size,
            height=bands,
            image_size=(pixels - 1) * self._pixel + source.shape[3],
            bands=bands,
            first_row=0,
            band_step=1,
            rows=1,
            left=0,
            inside=size,
            row_size=size,
            zero_point=zero_point,
            target=buffer,
        )
        return _Blocks(staging, np.arange(rows) * self._pixel, pixels)

    def _cut_rows(
        self, strip: Strip, room: int, height: int, wanted: int, zero_point: int, buffer: Word
    ) -> _Blocks:
        window, source = self._window, strip.source
        image, top = divmod(strip.rows.start, strip.result.shape[1])
        images, rows, width, _ = strip.result.image_rows(strip.rows).shape
        fitting = (room - window.span(0)) // window.strides[0] + 1
        band = _even_share(rows, fitting, -(-wanted // images))
        read = window.rows_read(range(top, top + band))
        inside = (source.shape[2] - 1) * self._pixel + source.shape[3]
        staging = StagingParameters(
            source=source.address + image * source.strides[0],
            source_image=source.strides[0],
            source_row=source.strides[1],
            height=source.shape[1],
            image_size=source.shape[1] * source.strides[1],
            bands=-(-rows // band),
            first_row=read.start,
            band_step=band * window.strides[0],
            rows=len(read),
            left=window.pads[1][0] * self._pixel,
            inside=inside,
            row_size=self._row_size,
            zero_point=zero_point,
            target=buffer,
        )
        down = np.arange(band) * window.strides[0] * self._row_size
        starts = np.add.outer(down, np.arange(width) * window.strides[1] * self._pixel)
        return _Blocks(staging, starts.ravel(), rows * width)


@attrs.frozen(eq=False)
class _Blocks:
    staging: StagingParameters
    starts: Array  # Of a block's rows, in operands.
    image_rows: int


def _even_share(total: int, most: int, parts: int) -> int:
    """Return the size of equal parts of at most `most`, of which there are `parts` or more."""
    return -(-total // max(-(-total // most), parts))


def as_image(rows: View) -> View:
    """Return [..., columns] as an image of one pixel's width."""
    count, stride = rows.size // rows.shape[-1], rows.row_stride or rows.shape[-1]
    strides = count * stride, stride, stride, rows.itemsize
    return View(rows.address, (1, count, 1, rows.shape[-1]), strides, rows.itemsize)


def usual_rows(rows: int) -> int:
    """Rows that are tokens or a batch choose no tile, so that a new count compiles nothing."""
    return 1 if rows == 1 else _USUAL_ROWS


def _requantized(layer: Layer, source: View, window: Window, rows: int, groups: int = 1) -> Stage:
    x, weights, _ = layer.inputs
    product, rescaling = Product(layer, source, weights, window, groups), rescaling_of(layer)
    return product.stage(x, rescaling.form, rescaling.tables(product.panels.columns), rows)


@lowers_in_strips(
    ops.Conv2d,
    declines=declines_product,
    strided=True,
    reads=lambda node: Reading(POINTWISE if window_of(node).is_pointwise else None),
)
def _convolution(layer: Layer) -> Stage:
    x, pixels = layer.inputs[0], math.prod(layer.outputs[0].shape[1:3])
    source = layer.view(x) if x in layer.context.handles else View.dense(Address(None), x.shape, 1)
    return _requantized(layer, source, window_of(layer.node), pixels, layer.op.groups)


@lowers(ops.FullyConnected, declines=declines_product, strided=True)
def _fully_connected(layer: Layer) -> Sequence[Call]:
    source, result = as_image(layer.view(layer.inputs[0])), as_image(layer.result)
    stage = _requantized(layer, source, POINTWISE, usual_rows(result.shape[1]))
    return stage(Strip(source, result, range(result.shape[1])))

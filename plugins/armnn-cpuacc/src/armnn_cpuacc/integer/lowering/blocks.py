"""Cuts the rows of a product into blocks whose inputs fit a buffer."""

from __future__ import annotations

import math
from typing import NamedTuple

import attrs

from armnn.sizes import ceil_div, maximum
from armnn_cpuacc.integer.kernels.staging import (
    PatchParameters,
    StagingParameters,
    StagingVariant,
    stage_block,
    stage_patches,
)
from armnn_cpuacc.jit.kernel import Call, Range
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.kernels.pooling import walk
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.lowering.registry import Strip


class Blocks(NamedTuple):
    """A block's rows are the pixels of a `height` by `width` piece of the result."""

    staging: Call
    images: int
    bands: int  # The blocks in each image.
    image_rows: int
    height: int
    width: int
    down: int  # These two lead from one row's operands to another's in the buffer.
    across: int


class Staging(NamedTuple):
    dtype: str
    zero_point: Word  # Its address.
    buffer: Word


@attrs.frozen(eq=False)
class PixelCutter:
    """For a window of one pixel. All pixels count as one image.

    Here and below, sizes count operands, and `budget` is what a block should not exceed.
    """

    pixel: int  # From one to the next, in the source and in the buffer.
    tile_rows: int
    budget: int

    @property
    def most_rows(self) -> int:
        return self.tile_rows * (self.budget // (self.pixel * self.tile_rows) + 1)

    @property
    def buffer_size(self) -> int:
        return self.most_rows * self.pixel

    def cut(self, strip: Strip, fewest: int, staging: Staging) -> Blocks:
        source = strip.source.image_rows(strip.rows)
        pixels = math.prod(source.shape[:3])
        rows = self._block_rows(pixels, fewest)
        bands, size = ceil_div(pixels, rows), rows * self.pixel
        parameters = StagingParameters(
            source=source.address,
            source_image=0,
            source_row=size,
            height=bands,
            image_size=(pixels - 1) * self.pixel + source.shape[3],
            bands=bands,
            first_row=0,
            band_step=1,
            rows=1,
            left=0,
            inside=size,
            row_size=size,
            zero_point=staging.zero_point,
            target=staging.buffer,
        )
        call = stage_block(StagingVariant(staging.dtype), parameters, units=1, cycles=0)
        return Blocks(call, 1, bands, pixels, 1, rows, 0, self.pixel)

    def _block_rows(self, pixels: int, fewest: int) -> int:
        tile = self.tile_rows
        return tile * _even_share(ceil_div(pixels, tile), self.most_rows // tile, fewest)


@attrs.frozen(eq=False)
class PatchCutter(PixelCutter):
    """For any window, where rows must lie evenly apart. `pixel` has room for a whole window."""

    window: Window

    def cut(self, strip: Strip, fewest: int, staging: Staging) -> Blocks:
        source = strip.source
        image, top = strip.result.locate(strip.rows.start)
        images, height, width, _ = strip.result.image_rows(strip.rows).shape
        rows = self._block_rows(height * width, ceil_div(fewest, images))
        parameters = PatchParameters(
            source.address + image * source.strides[0],
            *source.image_strides,
            source.shape[3],
            walk(self.window, 0, source.shape[1]),
            walk(self.window, 1, source.shape[2]),
            first_row=top,
            width=width,
            image_pixels=height * width,
            block_pixels=rows,
            bands=ceil_div(height * width, rows),
            patch_size=self.pixel,
            zero_point=staging.zero_point,
            target=staging.buffer,
        )
        call = stage_patches(StagingVariant(staging.dtype), parameters, units=1, cycles=0)
        return Blocks(call, images, parameters.bands, height * width, 1, rows, 0, self.pixel)


@attrs.frozen(eq=False)
class RowCutter:
    """For any window. A block is whole rows of the source, with their padding."""

    window: Window
    pixel: int
    row_size: int
    width: int  # Of the result.
    budget: int

    @property
    def most_rows(self) -> int:
        return self._tallest_band * self.width

    @property
    def buffer_size(self) -> int:
        return maximum(self.budget, self.window.span(0) * self.row_size)

    @property
    def _tallest_band(self) -> int:
        spare = maximum(self.budget // self.row_size - self.window.span(0), 0)
        return spare // self.window.strides[0] + 1

    def cut(self, strip: Strip, fewest: int, staging: Staging) -> Blocks:
        window, source = self.window, strip.source
        image, top = strip.result.locate(strip.rows.start)
        images, rows, width, _ = strip.result.image_rows(strip.rows).shape
        band = _even_share(rows, self._tallest_band, ceil_div(fewest, images))
        read = window.rows_read(Range(top, top + band))
        parameters = StagingParameters(
            source=source.address + image * source.strides[0],
            source_image=source.strides[0],
            source_row=source.strides[1],
            height=source.shape[1],
            image_size=source.shape[1] * source.strides[1],
            bands=ceil_div(rows, band),
            first_row=read.start,
            band_step=band * window.strides[0],
            rows=read.count,
            left=window.pads[1][0] * self.pixel,
            inside=(source.shape[2] - 1) * self.pixel + source.shape[3],
            row_size=self.row_size,
            zero_point=staging.zero_point,
            target=staging.buffer,
        )
        call = stage_block(StagingVariant(staging.dtype), parameters, units=1, cycles=0)
        steps = window.strides[0] * self.row_size, window.strides[1] * self.pixel
        return Blocks(call, images, parameters.bands, rows * width, band, width, *steps)


def _even_share(total: int, most: int, parts: int) -> int:
    """Return the size of equal parts of at most `most`, of which there are `parts` or more."""
    return maximum(ceil_div(total, maximum(ceil_div(total, most), parts, 1)), 1)

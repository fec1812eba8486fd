"""Cuts the rows of a product into blocks whose inputs fit a buffer."""

from __future__ import annotations

import math

import attrs
import numpy as np

from armnn.graph import Array
from armnn_cpuacc.integer.kernels.staging import StagingParameters
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.lowering.registry import Strip


@attrs.frozen(eq=False)
class Blocks:
    staging: StagingParameters
    starts: Array  # Of a block's rows in the buffer.
    image_rows: int


@attrs.frozen
class Cutter:
    """Sizes count operands. Pixels lie as far apart in the buffer as in the source."""

    window: Window
    pixel: int
    row_size: int  # Of an image, with its padding.
    tile_rows: int
    budget: int

    @property
    def buffer_size(self) -> int:
        return self._room * (self.pixel if self.window.is_pointwise else self.row_size)

    @property
    def _room(self) -> int:
        """How many pixels a block may read, or for a larger window, rows of them."""
        if self.window.is_pointwise:
            return self.tile_rows * (self.budget // (self.pixel * self.tile_rows) + 1)
        return max(self.budget // self.row_size, self.window.span(0))

    def cut(self, strip: Strip, fewest: int, zero_point: Word, buffer: Word) -> Blocks:
        cut = self._cut_pixels if self.window.is_pointwise else self._cut_rows
        return cut(strip, fewest, zero_point, buffer)

    def _cut_pixels(self, strip: Strip, fewest: int, zero_point: Word, buffer: Word) -> Blocks:
        """All pixels count as one image, and a block of them as one of its rows."""
        source, tile = strip.source.image_rows(strip.rows), self.tile_rows
        pixels = math.prod(source.shape[:3])
        rows = tile * _even_share(-(-pixels // tile), self._room // tile, fewest)
        bands, size = -(-pixels // rows), rows * self.pixel
        staging = StagingParameters(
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
            zero_point=zero_point,
            target=buffer,
        )
        return Blocks(staging, np.arange(rows) * self.pixel, pixels)

    def _cut_rows(self, strip: Strip, fewest: int, zero_point: Word, buffer: Word) -> Blocks:
        window, source = self.window, strip.source
        image, top = divmod(strip.rows.start, strip.result.shape[1])
        images, rows, width, _ = strip.result.image_rows(strip.rows).shape
        fitting = (self._room - window.span(0)) // window.strides[0] + 1
        band = _even_share(rows, fitting, -(-fewest // images))
        read = window.rows_read(range(top, top + band))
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
            left=window.pads[1][0] * self.pixel,
            inside=(source.shape[2] - 1) * self.pixel + source.shape[3],
            row_size=self.row_size,
            zero_point=zero_point,
            target=buffer,
        )
        down = np.arange(band) * window.strides[0] * self.row_size
        starts = np.add.outer(down, np.arange(width) * window.strides[1] * self.pixel)
        return Blocks(staging, starts.ravel(), rows * width)


def _even_share(total: int, most: int, parts: int) -> int:
    """Return the size of equal parts of at most `most`, of which there are `parts` or more."""
    return -(-total // max(-(-total // most), parts))

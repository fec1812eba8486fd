"""Copies the bytes that a block of a product reads, as operands for `dot`, with their padding."""

from __future__ import annotations

from typing import NamedTuple

import attrs

from armnn_cpuacc.integer.kernels.vector import as_operand, operand_type
from armnn_cpuacc.jit.kernel import kernel, staged, subroutine
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import broadcast, entry, load, store
from armnn_cpuacc.kernels.pooling import DILATION, PAD, SIZE, STRIDE, TAPS

_UNROLLED = 4


@attrs.frozen
class StagingVariant:
    dtype: str

    @property
    def itemsize(self) -> int:
        """Of an operand."""
        return operand_type().itemsize

    @property
    def lanes(self) -> int:
        return cpu().vector_bytes // self.itemsize


class StagingParameters(NamedTuple):
    """Sizes count source bytes. The target needs room for a register more than it gets."""

    source: Word
    source_image: Word
    source_row: Word
    height: Word
    image_size: Word  # Up to the last byte of an image, whose last row may be short.
    bands: Word  # The blocks in each image.
    first_row: Word
    band_step: Word
    rows: Word
    left: Word
    inside: Word
    row_size: Word
    zero_point: Word  # Its address.
    target: Word


@kernel
def stage_block(v: StagingVariant, p: StagingParameters, block: int, _end: int) -> None:
    """Rows are written from left to right, so each part covers what the one before overshot."""
    source = p.source + block // p.bands * p.source_image
    top, target = p.first_row + block % p.bands * p.band_step, p.target
    for y in range(top, top + p.rows):
        done = 0
        if 0 <= y < p.height:
            for at in range(0, p.left, v.lanes):
                _pad(v, p, target, at)
            size = min(p.inside, p.image_size - y * p.source_row)
            _convert_run(v, source + y * p.source_row, target + p.left * v.itemsize, size)
            done = p.left + p.inside
        for at in range(done, p.row_size, v.lanes):
            _pad(v, p, target, at)
        target += p.row_size * v.itemsize


class PatchParameters(NamedTuple):
    source: Word
    source_image: Word
    source_row: Word
    source_pixel: Word
    channels: Word
    down: Word  # These two are as `pooling.walk` gives them.
    across: Word
    first_row: Word  # These four are of the result.
    width: Word
    image_pixels: Word
    block_pixels: Word
    bands: Word
    patch_size: Word
    zero_point: Word
    target: Word


@kernel
def stage_patches(v: StagingVariant, p: PatchParameters, block: int, _end: int) -> None:
    """Copy the window of each of a block's pixels to a row of its own."""
    source, first = p.source + block // p.bands * p.source_image, block % p.bands * p.block_pixels
    y, x = p.first_row + first // p.width, first % p.width
    step, taps, size = entry(p.across, DILATION), entry(p.across, TAPS), entry(p.across, SIZE)
    for patch in range(min(p.block_pixels, p.image_pixels - first)):
        target = p.target + patch * p.patch_size
        row = y * entry(p.down, STRIDE) - entry(p.down, PAD)
        left = x * entry(p.across, STRIDE) - entry(p.across, PAD)
        is_one_run = step * p.source_pixel == p.channels and left >= 0 and left + taps <= size
        runs, run = (1, taps * p.channels) if is_one_run else (taps, p.channels)
        for _ in range(entry(p.down, TAPS)):
            for tap in range(runs):
                column = left + tap * step
                if 0 <= row < entry(p.down, SIZE) and 0 <= column < size:
                    _convert_run(
                        v, source + row * p.source_row + column * p.source_pixel, target, run
                    )
                else:
                    for at in range(0, run, v.lanes):
                        _pad(v, p, target, at)
                target += run
            row += entry(p.down, DILATION)
        y, x = (y, x + 1) if x + 1 < p.width else (y + 1, 0)


@subroutine
def _convert_run(v: StagingVariant, source: int, target: int, size: int) -> None:
    if size < v.lanes:
        _convert(v, source, target, 0, size)
    else:
        at, last = 0, size - v.lanes
        while at + _UNROLLED * v.lanes < last:
            _convert_many(v, source, target, at)
            at += _UNROLLED * v.lanes
        while at < last:
            _convert(v, source, target, at, None)
            at += v.lanes
        _convert(v, source, target, last, None)


@staged
def _convert(v: StagingVariant, source: Word, target: Word, at: Word, count: Word) -> None:
    store(target + at * v.itemsize, as_operand(load(source + at, v.lanes, v.dtype, count)))


@staged
def _convert_many(v: StagingVariant, source: Word, target: Word, at: Word) -> None:
    store(target + at * v.itemsize, as_operand(load(source + at, _UNROLLED * v.lanes, v.dtype)))


@staged
def _pad(v: StagingVariant, p: StagingParameters | PatchParameters, target: Word, at: Word) -> None:
    store(target + at * v.itemsize, as_operand(broadcast(p.zero_point, v.lanes, v.dtype)))

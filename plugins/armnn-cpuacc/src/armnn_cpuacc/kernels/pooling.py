"""Maximum and average pooling, over windows of any size."""

from __future__ import annotations

import math
from typing import NamedTuple

import attrs

from armnn.sizes import is_known_to_be
from armnn_cpuacc.jit.kernel import Call, kernel, subroutine
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import entry
from armnn_cpuacc.kernels.formula import Epilogue
from armnn_cpuacc.kernels.reduction import Band, accumulate, finish_band, reciprocal, start_band
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import Window

STRIDE, DILATION, TAPS, PAD, SIZE = range(5)


@attrs.frozen
class PoolingVariant:
    band: Band
    counts_padding: bool


class PoolingParameters(NamedTuple):
    channels: Word
    source: Word
    source_image: Word
    source_row: Word
    source_pixel: Word
    ring_rows: Word
    down: Word  # These two are as `walk` gives them.
    across: Word
    taps: Word
    target: Word
    target_image: Word
    target_row: Word
    target_pixel: Word
    height: Word
    width: Word
    operands: Word


@kernel
def pool_rows(v: PoolingVariant, p: PoolingParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image."""
    for unit in range(begin, end):
        image, y = unit // p.height, unit % p.height
        top, rows = find_taps(p.down, y)
        first_slot, row_step = top % p.ring_rows, entry(p.down, DILATION)
        column_step = entry(p.across, DILATION) * p.source_pixel
        for channel in range(0, p.channels, v.band.columns):
            target = p.target + image * p.target_image + y * p.target_row
            for x in range(p.width):
                column, columns = find_taps(p.across, x)
                left = p.source + image * p.source_image + column * p.source_pixel
                totals, slot = start_band(v.band), first_slot
                for _ in range(rows):
                    source = left + slot * p.source_row
                    for _ in range(columns):
                        totals = accumulate(v.band, totals, source, channel, p.channels)
                        source += column_step
                    slot += row_step if slot + row_step < p.ring_rows else row_step - p.ring_rows
                pixel = unit * p.width + x
                scale = reciprocal(p.taps if v.counts_padding else rows * columns)
                finish_band(v.band, totals, scale, target, channel, p.channels, p.operands, pixel)
                target += p.target_pixel


def walk(window: Window, axis: int, size: int) -> tuple[int, ...]:
    """Return the words that tell `find_taps` how a window moves along an axis of this size."""
    pad, _ = window.pads[axis]
    return window.strides[axis], window.dilations[axis], window.size[axis], pad, size


@subroutine
def find_taps(words: int, output: int) -> tuple[int, int]:
    """Return the first position in the source that an output reads, and how many it reads."""
    start = output * entry(words, STRIDE) - entry(words, PAD)
    step, taps, size = entry(words, DILATION), entry(words, TAPS), entry(words, SIZE)
    if start >= 0 and start + (taps - 1) * step < size:
        return start, taps
    first = max(-(start // step), 0)
    return start + first * step, max(min(-((start - size) // step), taps) - first, 0)


def pool(
    kind: str,
    source: View,
    result: View,
    window: Window,
    counts_padding: bool,
    epilogue: Epilogue,
    ring: int = 0,
) -> Call:
    """Return the call for NHWC views. `kind` is "max", or "sum" for an average.

    With `ring`, source row y lies in row y % ring.
    """
    batch, height, width, channels = result.shape
    source_height, source_width = source.shape[1:3]
    taps = math.prod(window.size)
    variant = PoolingVariant(
        Band.over(channels, taps, kind, epilogue, most_vectors=6), counts_padding
    )
    parameters = PoolingParameters(
        channels,
        source.address,
        *source.image_strides,
        source_height if is_known_to_be(ring, 0) else ring,
        walk(window, 0, source_height),
        walk(window, 1, source_width),
        taps,
        result.address,
        *result.image_strides,
        height,
        width,
        epilogue.table(),
    )
    cycles = result.size * (taps + 4) // 12
    return pool_rows(variant, parameters, units=batch * height, cycles=cycles)

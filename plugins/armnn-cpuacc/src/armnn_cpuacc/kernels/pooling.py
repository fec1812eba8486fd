"""Maximum and average pooling, over windows of any size."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import entry
from armnn_cpuacc.kernels.formula import Epilogue
from armnn_cpuacc.kernels.reduction import Band, accumulate, finish_band, start_band
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import Window


@attrs.frozen
class PoolVariant:
    band: Band
    counts_padding: bool


class PoolParameters(NamedTuple):
    channels: Word
    source: Word
    source_image: Word
    row_offsets: Word  # Where each source row lies.
    rows: Word  # For each output row: the first source row that it reads, and how many.
    columns: Word  # The same, with the column as a byte offset.
    row_step: Word
    column_step: Word
    taps: Word
    target: Word
    target_image: Word
    target_row: Word
    target_pixel: Word
    height: Word
    width: Word
    operands: Word


@kernel
def pool_rows(v: PoolVariant, p: PoolParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image."""
    for unit in range(begin, end):
        image, y = unit // p.height, unit % p.height
        top, rows = entry(p.rows, 2 * y), entry(p.rows, 2 * y + 1)
        for channel in range(0, p.channels, v.band.columns):
            target = p.target + image * p.target_image + y * p.target_row
            for x in range(p.width):
                left = p.source + image * p.source_image + entry(p.columns, 2 * x)
                columns = entry(p.columns, 2 * x + 1)
                totals = start_band(v.band)
                for i in range(rows):
                    source = left + entry(p.row_offsets, top + i * p.row_step)
                    for _ in range(columns):
                        totals = accumulate(v.band, totals, source, channel, p.channels)
                        source += p.column_step
                pixel = unit * p.width + x
                scale = _reciprocal(p.taps if v.counts_padding else rows * columns)
                finish_band(v.band, totals, scale, target, channel, p.channels, p.operands, pixel)
                target += p.target_pixel


@staged
def _reciprocal(count: Value) -> Value:
    return 1.0 / count.astype(np.float32)


@functools.lru_cache(64)
def taps_inside(window: Window, axis: int, size: int, outputs: int, unit: int) -> NDArray[np.int64]:
    step = window.dilations[axis]
    starts = np.arange(outputs) * window.strides[axis] - window.pads[axis][0]
    first = np.maximum(-(starts // step), 0)
    stop = np.minimum(-((starts - size) // step), window.size[axis])
    return np.column_stack([(starts + first * step) * unit, np.maximum(stop - first, 0)])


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
    variant = PoolVariant(Band.over(channels, taps, kind, epilogue, most_vectors=6), counts_padding)
    parameters = PoolParameters(
        channels,
        source.address,
        source.strides[0],
        np.arange(source_height) % (ring or source_height) * source.strides[1],
        taps_inside(window, 0, source_height, height, 1),
        taps_inside(window, 1, source_width, width, source.strides[2]),
        window.dilations[0],
        window.dilations[1] * source.strides[2],
        taps,
        result.address,
        *result.image_strides,
        height,
        width,
        epilogue.table(),
    )
    cycles = result.size * (taps + 4) / 12
    return pool_rows(variant, parameters, units=batch * height, cycles=cycles)

"""Maximum and average pooling, over windows of any size."""

from __future__ import annotations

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
    rows: Word  # For each output row: the offset of its first tap inside the image, and how many.
    columns: Word
    row_step: Word
    column_step: Word
    taps: Word
    target: Word
    target_pixel: Word
    height: Word
    width: Word
    operands: Word


@kernel
def pool_rows(v: PoolVariant, p: PoolParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image."""
    for unit in range(begin, end):
        y = unit % p.height
        top = p.source + unit // p.height * p.source_image + entry(p.rows, 2 * y)
        rows = entry(p.rows, 2 * y + 1)
        for channel in range(0, p.channels, v.band.columns):
            for x in range(p.width):
                corner, columns = top + entry(p.columns, 2 * x), entry(p.columns, 2 * x + 1)
                totals = start_band(v.band)
                for i in range(rows):
                    for j in range(columns):
                        source = corner + i * p.row_step + j * p.column_step
                        totals = accumulate(v.band, totals, source, channel, p.channels)
                pixel = unit * p.width + x
                target = p.target + pixel * p.target_pixel
                scale = _reciprocal(p.taps if v.counts_padding else rows * columns)
                finish_band(v.band, totals, scale, target, channel, p.channels, p.operands, pixel)


@staged
def _reciprocal(count: Value) -> Value:
    return 1.0 / count.astype(np.float32)


def _taps_inside(window: Window, axis: int, source: View, outputs: int) -> NDArray[np.int64]:
    step, size = window.dilations[axis], source.shape[1 + axis]
    starts = np.arange(outputs) * window.strides[axis] - window.pads[axis][0]
    first = np.maximum(-(starts // step), 0)
    stop = np.minimum(-((starts - size) // step), window.size[axis])
    offsets = (starts + first * step) * source.strides[1 + axis]
    return np.column_stack([offsets, np.maximum(stop - first, 0)]).astype(np.int64)


def pool(
    kind: str, source: View, result: View, window: Window, counts_padding: bool, epilogue: Epilogue
) -> Call:
    """Return the call for NHWC views. `kind` is "max" or "mean"."""
    batch, height, width, channels = result.shape
    variant = PoolVariant(Band.over(channels, kind, epilogue, most_vectors=4), counts_padding)
    parameters = PoolParameters(
        channels,
        source.address,
        source.strides[0],
        _taps_inside(window, 0, source, height),
        _taps_inside(window, 1, source, width),
        window.dilations[0] * source.strides[1],
        window.dilations[1] * source.strides[2],
        math.prod(window.size),
        result.address,
        result.strides[2],
        height,
        width,
        epilogue.table(),
    )
    cycles = result.size * (parameters.taps + 4) / 12
    return pool_rows(variant, parameters, units=batch * height, cycles=cycles)

"""Resampling NHWC images from tables of source positions: nearest for any element, and bilinear."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import entry, fma, load, read, store
from armnn_cpuacc.kernels.copy import RunVariant, copy_run
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import channel_lanes

Taps = Sequence[NDArray[Any]]  # As `Resize.taps` returns them.

_TAP_WORDS = 3  # Two byte offsets, and the bits of the second's weight.


class ResizeParameters(NamedTuple):
    channels: Word
    source: Word
    source_image: Word
    rows: Word
    columns: Word
    target: Word
    target_pixel: Word
    height: Word
    width: Word
    pixel_bytes: Word


@kernel
def resize_nearest(v: RunVariant, p: ResizeParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image."""
    for unit in range(begin, end):
        row = p.source + unit // p.height * p.source_image
        row += entry(p.rows, _TAP_WORDS * (unit % p.height))
        for x in range(p.width):
            target = p.target + (unit * p.width + x) * p.target_pixel
            copy_run(v, row + entry(p.columns, _TAP_WORDS * x), target, p.pixel_bytes)


@attrs.frozen
class BilinearVariant:
    lanes: int
    ragged: bool


@kernel
def resize_bilinear(v: BilinearVariant, p: ResizeParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image."""
    for unit in range(begin, end):
        image = p.source + unit // p.height * p.source_image
        rows = _taps(p.rows, unit % p.height)
        for x in range(p.width):
            target = p.target + (unit * p.width + x) * p.target_pixel
            columns = _taps(p.columns, x)
            for channel in range(0, p.channels, v.lanes):
                _interpolate(v, p, image, rows, columns, target, channel)


@staged
def _taps(table: Word, index: Word) -> list[Value]:
    taps = table + 8 * _TAP_WORDS * index
    return [entry(taps, 0), entry(taps, 1), read(taps + 16, np.float32)]


@staged
def _interpolate(
    v: BilinearVariant,
    p: ResizeParameters,
    image: Word,
    rows: list[Value],
    columns: list[Value],
    target: Word,
    channel: Word,
) -> None:
    count = p.channels - channel if v.ragged else None

    def blend(first: Value, second: Value, weight: Value) -> Value:
        return fma(second, weight, first * (1.0 - weight))

    def along_row(row: Value) -> Value:
        start = image + row + FLOAT * channel
        left, right = (load(start + offset, v.lanes, count=count) for offset in columns[:2])
        return blend(left, right, columns[2])

    store(target + FLOAT * channel, blend(along_row(rows[0]), along_row(rows[1]), rows[2]), count)


def resize(source: View, result: View, rows: Taps, columns: Taps, bilinear: bool) -> Call:
    def table(taps: Taps, stride: int) -> NDArray[np.int64]:
        first, second, weight = taps
        return np.column_stack([first * stride, second * stride, weight.view(np.int32)])

    batch, height, width, channels = result.shape
    parameters = ResizeParameters(
        channels,
        source.address,
        source.strides[0],
        table(rows, source.strides[1]),
        table(columns, source.strides[2]),
        result.address,
        result.strides[2],
        height,
        width,
        channels * result.itemsize,
    )
    units, cycles = batch * height, batch * height * width * (4 + parameters.pixel_bytes / 10)
    if not bilinear:
        variant = RunVariant.of(parameters.pixel_bytes)
        return resize_nearest(variant, parameters, units=units, cycles=cycles)
    lanes = channel_lanes(channels)
    form = BilinearVariant(lanes, channels % lanes != 0)
    return resize_bilinear(form, parameters, units=units, cycles=cycles)

"""Resampling NHWC images from tables of source positions: nearest for any element, and bilinear."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import entry, fma, load, minimum, read, store
from armnn_cpuacc.kernels.copy import RunVariant, copy_run
from armnn_cpuacc.kernels.formula import FLOAT, Epilogue, EpilogueForm, Finisher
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
    target_image: Word
    target_row: Word
    target_pixel: Word
    height: Word
    width: Word
    pixel_bytes: Word
    operands: Word


@kernel
def repeat_pixels(v: RunVariant, p: ResizeParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image."""
    for unit in range(begin, end):
        image, y = unit // p.height, unit % p.height
        row = p.source + image * p.source_image + entry(p.rows, _TAP_WORDS * y)
        target = p.target + image * p.target_image + y * p.target_row
        for x in range(p.width):
            copy_run(v, row + entry(p.columns, _TAP_WORDS * x), target, p.pixel_bytes)
            target += p.target_pixel


@attrs.frozen
class ResampleVariant:
    bilinear: bool
    lanes: int
    vectors: int  # That a pixel has, if they are few enough to unroll. Otherwise 1.
    epilogue: EpilogueForm


@kernel
def resample(v: ResampleVariant, p: ResizeParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image."""
    for unit in range(begin, end):
        image, y = unit // p.height, unit % p.height
        source, rows = p.source + image * p.source_image, _taps(p.rows, y)
        target = p.target + image * p.target_image + y * p.target_row
        for x in range(p.width):
            columns, pixel = _taps(p.columns, x), unit * p.width + x
            for channel in range(0, p.channels if v.vectors == 1 else 1, v.lanes):
                _interpolate(v, p, source, rows, columns, target, pixel, channel)
            target += p.target_pixel


@staged
def _taps(table: Word, index: Word) -> list[Value]:
    taps = table + 8 * _TAP_WORDS * index
    return [entry(taps, 0), entry(taps, 1), read(taps + 16, np.float32)]


@staged
def _interpolate(
    v: ResampleVariant,
    p: ResizeParameters,
    image: Word,
    rows: list[Value],
    columns: list[Value],
    target: Word,
    pixel: Word,
    first: Word,
) -> None:
    def between(taps: list[Value], sample: Callable[[Word], Value], start: Word) -> Value:
        if not v.bilinear:
            return sample(start + taps[0])
        return fma(sample(start + taps[1]), taps[2], sample(start + taps[0]) * (1.0 - taps[2]))

    def along_row(row: Word) -> Value:
        return between(columns, lambda address: load(address, v.lanes), row)

    for vector in range(v.vectors):
        channel = minimum(first + vector * v.lanes, p.channels - v.lanes)
        finish = Finisher(v.epilogue, p.operands, channel, v.lanes)
        value = between(rows, along_row, image + FLOAT * channel)
        store(target + FLOAT * channel, finish(value, pixel))


def tap_table(taps: Taps, stride: int) -> NDArray[np.int64]:
    """Lay out one axis of `Resize.taps` for a source with this stride along it."""
    first, second, weight = taps
    return np.column_stack([first * stride, second * stride, weight.view(np.int32)])


def resize(
    source: View,
    result: View,
    tables: Sequence[NDArray[np.int64]],
    bilinear: bool,
    epilogue: Epilogue,
) -> Call:
    """Return the call for NHWC views, given the `tap_table` of rows and of columns."""
    batch, height, width, channels = result.shape
    parameters = ResizeParameters(
        channels,
        source.address,
        source.strides[0],
        tables[0],
        tables[1],
        result.address,
        *result.image_strides,
        height,
        width,
        channels * result.itemsize,
        epilogue.table(),
    )
    units, cycles = batch * height, batch * height * width * (4 + parameters.pixel_bytes / 16)
    if not bilinear and not epilogue.formula.steps:
        variant = RunVariant.of(parameters.pixel_bytes)
        return repeat_pixels(variant, parameters, units=units, cycles=cycles)
    lanes = channel_lanes(channels)
    vectors = -(-channels // lanes)
    form = ResampleVariant(bilinear, lanes, vectors if vectors <= 4 else 1, epilogue.form)
    return resample(form, parameters, units=units, cycles=cycles)

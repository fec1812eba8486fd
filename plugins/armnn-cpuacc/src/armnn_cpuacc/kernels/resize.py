"""Resampling NHWC images from tables of source positions: nearest for any element, and bilinear."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from armnn import ops
from armnn.sizes import at_least, ceil_div
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.value import Value, Word, as_value
from armnn_cpuacc.jit.vector import entry, fma, lanewise, load, maximum, minimum, read, store, where
from armnn_cpuacc.kernels.copy import RunVariant, copy_run
from armnn_cpuacc.kernels.formula import Epilogue, EpilogueForm, Finisher
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import channel_lanes

TAP_WORDS = 3  # Two byte offsets, and the bits of the second's weight.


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
        row = p.source + image * p.source_image + entry(p.rows, TAP_WORDS * y)
        target = p.target + image * p.target_image + y * p.target_row
        for x in range(p.width):
            copy_run(v, row + entry(p.columns, TAP_WORDS * x), target, p.pixel_bytes)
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
    taps = table + 8 * TAP_WORDS * index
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
        return between(columns, lambda address: load(address, v.lanes, v.epilogue.dtype), row)

    for vector in range(v.vectors):
        channel = minimum(first + vector * v.lanes, p.channels - v.lanes)
        finish = Finisher(v.epilogue, p.operands, channel, v.lanes)
        value = between(rows, along_row, image + v.epilogue.itemsize * channel)
        store(target + v.epilogue.itemsize * channel, finish(value, pixel))


class TapParameters(NamedTuple):
    table: Word
    stride: Word
    size: Word
    old_span: Word
    new_span: Word
    centre: float
    nudge: float  # Added before rounding down to the nearest pixel.
    is_bilinear: Word


@kernel
def _work_out_taps(_: None, p: TapParameters, begin: int, end: int) -> None:
    for index in range(begin, end):
        _store_taps(p, index)


@staged
def _store_taps(p: TapParameters, index: Word) -> None:
    """The arithmetic of `ops.Resize.taps`, rounding for rounding."""
    scale = p.old_span.astype(np.float32) / p.new_span.astype(np.float32)
    source = (index.astype(np.float32) + p.centre) * scale
    nearest = lanewise("floor", source.astype(np.float64) + as_value(p.nudge).astype(np.float64))
    source = where(p.is_bilinear > 0, source - p.centre, nearest.astype(np.float32))
    source = minimum(maximum(source, 0.0), (p.size - 1).astype(np.float32))
    lower, upper = lanewise("floor", source), lanewise("ceil", source)
    taps = p.table + 8 * TAP_WORDS * index
    for word, position in enumerate((lower, upper)):
        store(taps + 8 * word, minimum(position.astype(np.int64), p.size - 1) * p.stride)
    store(taps + 16, source - lower)


def tap_table(op: ops.Resize, old_size: int, stride: int, table: View) -> Call:
    """Return the call that fills [new size, TAP_WORDS] for one axis of a source."""
    new_size = table.shape[0]
    ends = at_least(new_size, 2) if op.align_corners else 0
    parameters = TapParameters(
        table.address,
        stride,
        old_size,
        old_size - ends,
        new_size - ends,
        0.5 * op.half_pixel_centers,
        0.5 * op.align_corners,
        op.method is ops.ResizeMethod.BILINEAR,
    )
    return _work_out_taps(None, parameters, units=new_size, cycles=10 * new_size)


def resize(
    source: View,
    result: View,
    tables: Sequence[View],
    bilinear: bool,
    epilogue: Epilogue,
) -> Call:
    """Return the call for NHWC views, given the `tap_table` of rows and of columns."""
    batch, height, width, channels = result.shape
    parameters = ResizeParameters(
        channels,
        source.address,
        source.strides[0],
        tables[0].address,
        tables[1].address,
        result.address,
        *result.image_strides,
        height,
        width,
        channels * result.itemsize,
        epilogue.table(),
    )
    units, cycles = batch * height, batch * height * width * (4 + parameters.pixel_bytes // 16)
    if not bilinear and not epilogue.formula.steps:
        variant = RunVariant.of(parameters.pixel_bytes)
        return repeat_pixels(variant, parameters, units=units, cycles=cycles)
    lanes = channel_lanes(channels, result.itemsize)
    vectors = ceil_div(channels, lanes)
    form = ResampleVariant(bilinear, lanes, vectors if vectors <= 4 else 1, epilogue.form)
    return resample(form, parameters, units=units, cycles=cycles)

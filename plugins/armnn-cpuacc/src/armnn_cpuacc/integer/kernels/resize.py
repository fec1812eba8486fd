"""Bilinear resizing of 8-bit and 16-bit images."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import clamp, entry, lanewise, load, read, store

WEIGHT_BITS = 10
_ONE = 1 << WEIGHT_BITS

# The words of an output's taps: the offsets of its two sources, the 32 bits of the second's weight,
# and the next output that has other sources.
_LOWER, _UPPER, _WEIGHT, _STOP = range(4)
TAP_BYTES = 32


@attrs.frozen
class BilinearVariant:
    dtype: str
    lanes: int
    in_floats: bool  # Whether the weights are float32, and not integers of `WEIGHT_BITS`.

    @property
    def weight_type(self) -> str:
        return "float32" if self.in_floats else "int32"

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize


class BilinearParameters(NamedTuple):
    channels: Word
    source: Word
    source_image: Word
    rows: Word  # These two are the taps of each output.
    columns: Word
    target: Word
    target_image: Word
    target_row: Word
    target_pixel: Word
    height: Word
    width: Word


class AxisParameters(NamedTuple):
    taps: Word
    stride: Word
    old_size: Word
    new_size: Word
    ends: Word  # 1 if the corners are aligned.
    half_pixels: Word


@kernel
def work_out_taps(v: BilinearVariant, p: AxisParameters, _begin: int, _end: int) -> None:
    following, stop = (-1, -1), p.new_size
    for index in range(p.new_size - 1, -1, -1):
        taps = p.taps + TAP_BYTES * index
        lower, upper = _store_taps(v, p, index, taps)
        if (lower, upper) != following:
            following, stop = (lower, upper), index + 1
        store(taps + 8 * _STOP, stop)


@staged
def _store_taps(
    v: BilinearVariant, p: AxisParameters, index: Word, taps: Word
) -> tuple[Word, Word]:
    """The arithmetic of `fixed_point.bilinear_taps`, rounding for rounding."""
    old, new = p.old_size - p.ends, p.new_size - p.ends
    if v.dtype == "uint8":
        centre = p.half_pixels.astype(np.float32) * 0.5
        scale = old.astype(np.float32) / new.astype(np.float32)
        source = (index.astype(np.float32) + centre) * scale - centre
        edges = [lanewise(way, source).astype(np.int64) for way in ("floor", "ceil")]
    else:
        step = (_ONE * old + new // 2) // new
        source = index * step + (step // 2 - _ONE // 2) * p.half_pixels
        edges = [source >> WEIGHT_BITS, (source + _ONE - 1) >> WEIGHT_BITS]
    lower, upper = (clamp(edge, 0, p.old_size - 1) for edge in edges)
    if v.dtype == "uint8":
        weight = source - lower.astype(np.float32)
        weight = weight if v.in_floats else lanewise("roundeven", weight * _ONE)
    else:
        weight = source - lower * _ONE
    store(taps + 8 * _LOWER, lower * p.stride)
    store(taps + 8 * _UPPER, upper * p.stride)
    store(taps + 8 * _WEIGHT, weight.astype(v.weight_type))
    return lower, upper


@kernel
def resize_rows(v: BilinearVariant, p: BilinearParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image. A pixel's last vector overlaps its neighbour."""
    for unit in range(begin, end):
        image, y = unit // p.height, unit % p.height
        target, first = p.target + image * p.target_image + y * p.target_row, 0
        while first < p.width:
            taps = p.rows + TAP_BYTES * y, p.columns + TAP_BYTES * first
            stop = entry(taps[1], _STOP)
            for start in range(0, p.channels, v.lanes):
                channel = min(start, p.channels - v.lanes) * v.itemsize
                terms = _blend_rows(v, p.source + image * p.source_image + channel, taps)
                for x in range(first, stop):
                    store(target + x * p.target_pixel + channel, _blend_columns(v, p, terms, x))
            first = stop


@staged
def _blend_rows(v: BilinearVariant, source: Word, taps: Word) -> list[Value]:
    """Do the part that pixels with the same sources share.

    Float32 sums must keep their order, so they wait.
    """
    row, column = taps
    down = read(row + 8 * _WEIGHT, v.weight_type)
    weights = (1 if v.in_floats else _ONE) - down, down
    terms = [
        load(source + entry(row, i) + entry(column, j), v.lanes, v.dtype)
        .astype(v.weight_type) * weight
        for j in (_LOWER, _UPPER)
        for i, weight in enumerate(weights)
    ]  # fmt: skip
    if v.in_floats:
        return terms
    left, right = terms[0] + terms[1], terms[2] + terms[3]
    if v.itemsize > 1:
        left, right = left.astype(np.int64), right.astype(np.int64)
    return [left * _ONE, right - left]


@staged
def _blend_columns(v: BilinearVariant, p: BilinearParameters, terms: list[Value], x: Word) -> Value:
    across: Value = read(p.columns + TAP_BYTES * x + 8 * _WEIGHT, v.weight_type)
    if v.in_floats:
        total = terms[0] * (1 - across) + terms[1] * (1 - across)
        total = total + terms[2] * across + terms[3] * across
        return (total + 0.5).astype(np.int32).astype(v.dtype)
    total = terms[0] + terms[1] * across.astype(terms[1].dtype)
    if v.dtype != "uint8":
        total += total >> (8 * total.dtype.itemsize - 1)  # Halves go away from zero.
    return ((total + _ONE * _ONE // 2) >> 2 * WEIGHT_BITS).astype(v.dtype)

"""Bilinear resizing of 8-bit images."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import entry, load, read, store

WEIGHT_BITS = 10
_ONE = 1 << WEIGHT_BITS


@attrs.frozen
class ResizeVariant:
    dtype: str
    lanes: int
    in_floats: bool  # Whether the weights are float32, and not integers of `WEIGHT_BITS`.

    @property
    def weight_type(self) -> str:
        return "float32" if self.in_floats else "int32"


class ResizeParameters(NamedTuple):
    channels: Word
    source: Word
    source_image: Word
    rows: Word  # For each output row, the offsets of its two source rows.
    row_weights: Word  # Of the second.
    run_count: Word
    runs: Word  # Output columns with the same sources: the offsets of those, and where it ends.
    column_weights: Word
    target: Word
    target_image: Word
    target_row: Word
    target_pixel: Word
    height: Word


@kernel
def resize_rows(v: ResizeVariant, p: ResizeParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image. A pixel's last vector overlaps its neighbour."""
    for unit in range(begin, end):
        image, y = unit // p.height, unit % p.height
        target, first = p.target + image * p.target_image + y * p.target_row, 0
        for run in range(0, 3 * p.run_count, 3):
            stop = entry(p.runs, run + 2)
            for start in range(0, p.channels, v.lanes):
                channel = min(start, p.channels - v.lanes)
                terms = _blend_rows(v, p, p.source + image * p.source_image + channel, y, run)
                for x in range(first, stop):
                    store(target + x * p.target_pixel + channel, _blend_columns(v, p, terms, x))
            first = stop


@staged
def _blend_rows(
    v: ResizeVariant, p: ResizeParameters, source: Word, y: Word, run: Word
) -> list[Value]:
    """Do the part that a run's pixels share. Float32 sums must keep their order, so they wait."""
    down = read(p.row_weights + 4 * y, v.weight_type)
    weights = (1 if v.in_floats else _ONE) - down, down
    terms = [
        load(source + entry(p.rows, 2 * y + i) + entry(p.runs, run + j), v.lanes, v.dtype)
        .astype(v.weight_type) * weight
        for j in (0, 1)
        for i, weight in enumerate(weights)
    ]  # fmt: skip
    if v.in_floats:
        return terms
    left, right = terms[0] + terms[1], terms[2] + terms[3]
    return [left * _ONE, right - left]


@staged
def _blend_columns(v: ResizeVariant, p: ResizeParameters, terms: list[Value], x: Word) -> Value:
    across: Value = read(p.column_weights + 4 * x, v.weight_type)
    if v.in_floats:
        total = terms[0] * (1 - across) + terms[1] * (1 - across)
        total = total + terms[2] * across + terms[3] * across
        return (total + 0.5).astype(np.int32).astype(v.dtype)
    total = terms[0] + terms[1] * across
    if v.dtype == "int8":
        total += total >> 31  # Halves go away from zero.
    return ((total + _ONE * _ONE // 2) >> 2 * WEIGHT_BITS).astype(v.dtype)

"""Pooling of 8-bit images, and reductions, which are pools with a long window."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.integer.kernels.rescale import RescaleForm, enter, leave
from armnn_cpuacc.integer.kernels.vector import part, registers
from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import clamp, entry, join, load, maximum, minimum, store, where


@attrs.frozen
class PoolVariant:
    kind: str  # "max", "min", "average", or "sum" for a sum that `form` rescales.
    dtype: str
    lanes: int
    form: RescaleForm | None = None


class PoolParameters(NamedTuple):
    channels: Word
    vectors: Word
    source: Word
    source_image: Word
    source_row: Word
    rows: Word  # For each output row: the first source row that it reads, and how many.
    columns: Word  # The same, with the column as a byte offset.
    row_step: Word
    column_step: Word
    target: Word
    target_image: Word
    target_row: Word
    target_pixel: Word
    height: Word
    width: Word
    low: Word
    high: Word
    table: Word


@kernel
def pool_rows(v: PoolVariant, p: PoolParameters, begin: int, end: int) -> None:
    """Units are the vectors of channels of each output row. The last overlaps its neighbour."""
    enter(v.form)
    for unit in range(begin, end):
        row, channel = unit // p.vectors, min(unit % p.vectors * v.lanes, p.channels - v.lanes)
        image, y = row // p.height, row % p.height
        top = p.source + image * p.source_image + entry(p.rows, 2 * y) * p.source_row + channel
        rows = entry(p.rows, 2 * y + 1)
        target = p.target + image * p.target_image + y * p.target_row + channel
        for x in range(p.width):
            totals, columns = _start(v, p), entry(p.columns, 2 * x + 1)
            for i in range(rows):
                source = top + i * p.row_step + entry(p.columns, 2 * x)
                for j in range(columns):
                    totals = _accumulate(v, totals, source + j * p.column_step)
            _finish(v, p, totals, max(rows * columns, 1), target + x * p.target_pixel)
    leave(v.form)


@staged
def _start(v: PoolVariant, p: PoolParameters) -> list[Value]:
    if v.kind in ("max", "min"):
        limits = np.iinfo(v.dtype)
        return [constant(limits.min if v.kind == "max" else limits.max, v.dtype, v.lanes)]
    start = v.form.start(p.table) if v.form else constant(0, np.int32, cpu().lanes)
    return [start] * -(-v.lanes // cpu().lanes)


@staged
def _accumulate(v: PoolVariant, totals: list[Value], source: Word) -> list[Value]:
    pixel = load(source, v.lanes, v.dtype)
    if v.kind in ("max", "min"):
        return [(maximum if v.kind == "max" else minimum)(totals[0], pixel)]
    return [total + each for total, each in zip(totals, registers(pixel), strict=True)]


@staged
def _finish(v: PoolVariant, p: PoolParameters, totals: list[Value], count: Word, at: Word) -> None:
    if v.form:
        result = next(v.form.finish([totals], [p.table] * len(totals)))
    else:
        if v.kind == "average":
            totals = [_divide_away(total, count).astype(v.dtype) for total in totals]
        result = clamp(join(totals), p.low, p.high)
    store(at, part(result, 0, v.lanes))


def _divide_away(totals: Value, count: Word) -> Value:
    """The extra half keeps an exact quotient above the error of the reciprocal."""
    nudge = (count // 2).astype(np.float64) + 0.5
    real = totals.astype(np.float64)
    nudged = where(real < 0.0, real - nudge, real + nudge)
    quotient: Value = nudged * (1.0 / count.astype(np.float64))
    return quotient.astype(np.int32)

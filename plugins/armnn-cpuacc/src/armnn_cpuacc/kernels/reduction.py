"""Sums, means, products and extremes along one axis."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import ceil_div, estimate, is_known_to_be, is_open
from armnn_cpuacc.jit.branches import any_lane
from armnn_cpuacc.jit.kernel import Call, kernel, staged, subroutine
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import across_lanes, first_lanes, load, maximum, minimum, store, where
from armnn_cpuacc.kernels.formula import FLOAT, Epilogue, EpilogueForm, Finisher
from armnn_cpuacc.kernels.functions import larger, smaller
from armnn_cpuacc.kernels.view import Rows
from armnn_cpuacc.kernels.window import channel_lanes, widths_for

MOST_TERMS = 512  # That one lane adds up in float32. Longer sums drift, so they go on in float64.


class Fold(NamedTuple):
    identity: float
    combine: Callable[[Value, Value], Value]


# Keyed as `ReduceKind` is. A mean is a scaled sum.
FOLDS = {
    "sum": Fold(0.0, operator.add),
    "prod": Fold(1.0, operator.mul),
    "max": Fold(-math.inf, larger),
    "min": Fold(math.inf, smaller),
}


@attrs.frozen
class Band:
    """Several vectors side by side, each of whose lanes is folded on its own."""

    kind: str
    vectors: int
    lanes: int
    epilogue: EpilogueForm
    dtype: str  # Of the totals.

    @classmethod
    def over(
        cls, columns: int, terms: int, kind: str, epilogue: Epilogue, most_vectors: int
    ) -> Band:
        form = epilogue.form
        lanes = channel_lanes(columns, form.itemsize)
        needed = ceil_div(columns, lanes)
        vectors = ceil_div(needed, ceil_div(needed, most_vectors))
        if kind != "sum":
            return cls(kind, vectors, lanes, form, form.dtype)
        drifts = is_open(terms) or terms > MOST_TERMS
        return cls(kind, vectors, lanes, form, "float64" if drifts else "float32")

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes

    def starts(self, column: Word, columns: Word) -> list[Word]:
        """Return each vector's first column. None passes the end, so the last ones may overlap."""
        last = columns - self.lanes
        return [minimum(column + index * self.lanes, last) for index in range(self.vectors)]


@staged
def start_band(band: Band) -> list[Value]:
    return [constant(FOLDS[band.kind].identity, band.dtype, band.lanes)] * band.vectors


@staged
def accumulate(
    band: Band, totals: list[Value], source: Word, column: Word, columns: Word
) -> list[Value]:
    form, combine = band.epilogue, FOLDS[band.kind].combine
    terms = (
        load(source + form.itemsize * start, band.lanes, form.dtype)
        for start in band.starts(column, columns)
    )
    return [
        combine(total, term.astype(band.dtype)) for total, term in zip(totals, terms, strict=True)
    ]


@staged
def finish_band(
    band: Band,
    totals: list[Value],
    scale: Word,
    target: Word,
    column: Word,
    columns: Word,
    operands: Word,
    row: Word,
) -> None:
    for total, start in zip(totals, band.starts(column, columns), strict=True):
        finish = Finisher(band.epilogue, operands, start, band.lanes)
        value = total.astype(np.float32) * scale if band.kind == "sum" else total
        result = finish(value.astype(band.epilogue.dtype), row)
        store(target + band.epilogue.itemsize * start, result)


class ReduceParameters(NamedTuple):
    source: Word
    source_stride: Word
    target: Word
    target_stride: Word
    length: Word
    columns: Word
    parts: Word
    part_length: Word
    divisor: Word


@kernel
def reduce_columns(v: Band, p: ReduceParameters, begin: int, end: int) -> None:
    """[outer, length, columns] -> [outer, parts, columns]. Units are bands of columns."""
    bands = (p.columns + v.columns - 1) // v.columns
    row_bytes, scale = FLOAT * p.columns, reciprocal(p.divisor)
    for unit in range(begin, end):
        line, column = unit // bands, unit % bands * v.columns
        outer, part = line // p.parts, line % p.parts
        source, totals = p.source + outer * p.source_stride, start_band(v)
        for row in range(part * p.part_length, min((part + 1) * p.part_length, p.length)):
            totals = accumulate(v, totals, source + row * row_bytes, column, p.columns)
        target = p.target + outer * p.target_stride + part * row_bytes
        finish_band(v, totals, scale, target, column, p.columns, 0, 0)


@staged
def reciprocal(count: Word) -> Word:
    return 1.0 / count.astype(np.float32)


@attrs.frozen
class RowFold:
    kind: str
    lanes: int

    @classmethod
    def over(cls, length: int, kind: str) -> RowFold:
        """A long row is folded four registers at a time, to hide the latency."""
        if not is_open(length) and length <= 4:
            return cls(kind, 4)
        return cls(kind, cpu().lanes * (4 if estimate(length) >= 256 else 1))


@kernel
def reduce_rows(v: RowFold, p: ReduceParameters, begin: int, end: int) -> None:
    """[outer, length] -> [outer]. Units are rows."""
    for row in range(begin, end):
        total = fold_row(v, p.source + row * p.source_stride, p.length)
        store(p.target + row * p.target_stride, total * reciprocal(p.divisor))


@subroutine
def fold_row(v: RowFold, source: int, length: int) -> float:
    total, column = _start_total(v), 0
    while column < length:
        part, stop = _start_row(v), min(column + MOST_TERMS * v.lanes, length)
        while column + v.lanes <= stop:
            part = _fold_vector(v, part, source + FLOAT * column, None)
            column += v.lanes
        if column < stop:
            part = _fold_vector(v, part, source + FLOAT * column, stop - column)
        total, column = _fold_lanes(v, total, part), stop
    return np.float32(total)  # type: ignore[return-value]


@staged
def _start_total(v: RowFold) -> Word:
    return constant(FOLDS[v.kind].identity, np.float64)


@staged
def _start_row(v: RowFold) -> Value:
    return constant(FOLDS[v.kind].identity, np.float32, v.lanes)


@staged
def _fold_vector(v: RowFold, total: Value, source: Word, count: Word) -> Value:
    combined = FOLDS[v.kind].combine(total, load(source, v.lanes, count=count))
    return combined if count is None else where(first_lanes(count, v.lanes), combined, total)


@staged
def _fold_lanes(v: RowFold, total: Word, part: Value) -> Word:
    combine = FOLDS[v.kind].combine
    if v.kind in ("max", "min"):  # One test for NaN is quicker than one at each halving.
        extreme = across_lanes(maximum if v.kind == "max" else minimum, part)
        folded = where(any_lane(part.differs(part)), np.nan, extreme)
    else:
        folded = across_lanes(combine, part)
    return combine(total, folded.astype(np.float64))


def reduce(
    kind: str,
    source: Rows,
    target: Rows,
    shape: tuple[int, int, int],
    *,
    divisor: int = 1,
    part_length: int | None = None,
) -> list[Call]:
    """Return the calls that fold [outer, length, inner] to [outer, inner], and divide a sum.

    The rows are along `outer`. With `part_length`, at most `MOST_TERMS`, each part of the length
    is folded on its own, to [outer, parts, inner].
    """
    outer, length, inner = shape
    parts = 1 if part_length is None else ceil_div(length, part_length)
    parameters = ReduceParameters(
        source.address,
        source.stride,
        target.address,
        target.stride,
        length,
        inner,
        parts,
        length if part_length is None else part_length,
        divisor,
    )
    cycles = outer * length * inner // 8
    if is_known_to_be(inner, 1) and part_length is None:
        return [reduce_rows(RowFold.over(length, kind), parameters, units=outer, cycles=cycles)]
    calls = []
    for columns, condition in widths_for(inner):
        terms = length if part_length is None else MOST_TERMS
        band = Band.over(columns, terms, kind, Epilogue(), most_vectors=8)
        units = outer * parts * ceil_div(inner, band.columns)
        calls.append(
            reduce_columns(band, parameters, units=units, cycles=cycles).only_if(condition)
        )
    return calls

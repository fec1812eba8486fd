"""Sums, products and extremes of plain integers or booleans along one axis. Totals wrap."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import ceil_div, is_known_to_be
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import across_lanes, first_lanes, load, store, where
from armnn_cpuacc.kernels.reduction import FOLDS
from armnn_cpuacc.native.program import Address


@attrs.frozen
class IntegerFold:
    kind: str
    dtype: str
    total_type: str
    lanes: int

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def total_size(self) -> int:
        return np.dtype(self.total_type).itemsize


class IntegerFoldParameters(NamedTuple):
    source: Word
    target: Word
    length: Word
    columns: Word


@kernel
def fold_rows(v: IntegerFold, p: IntegerFoldParameters, begin: int, end: int) -> None:
    """[outer, length] -> [outer]. Units are rows."""
    whole = p.length - p.length % v.lanes
    for row in range(begin, end):
        source, totals = p.source + row * p.length * v.itemsize, _identities(v)
        for column in range(0, whole, v.lanes):
            totals = _fold(v, totals, source + column * v.itemsize, None)
        totals = _fold(v, totals, source + whole * v.itemsize, p.length - whole)
        store(p.target + row * v.total_size, _fold_lanes(v, totals))


@kernel
def fold_columns(v: IntegerFold, p: IntegerFoldParameters, begin: int, end: int) -> None:
    """[outer, length, columns] -> [outer, columns]. Units are vectors of columns."""
    vectors = (p.columns + v.lanes - 1) // v.lanes
    for unit in range(begin, end):
        outer, column = unit // vectors, unit % vectors * v.lanes
        totals, count = _identities(v), p.columns - column
        for row in range(outer * p.length, (outer + 1) * p.length):
            totals = _fold(v, totals, p.source + (row * p.columns + column) * v.itemsize, count)
        store(p.target + (outer * p.columns + column) * v.total_size, totals, count)


@staged
def _identities(v: IntegerFold) -> Value:
    limits = np.iinfo(v.total_type)
    identity = {"sum": 0, "prod": 1, "max": limits.min, "min": limits.max}[v.kind]
    return constant(identity, v.total_type, v.lanes)


@staged
def _fold(v: IntegerFold, totals: Value, source: Word, count: Word) -> Value:
    terms = load(source, v.lanes, v.dtype, count).astype(v.total_type)
    combined = FOLDS[v.kind].combine(totals, terms)
    return combined if count is None else where(first_lanes(count, v.lanes), combined, totals)


@staged
def _fold_lanes(v: IntegerFold, totals: Value) -> Value:
    return across_lanes(FOLDS[v.kind].combine, totals)


def fold(
    kind: str,
    source: Address,
    target: Address,
    dtype: str,
    shape: tuple[int, int, int],
    *,
    total_type: str = "",
) -> Call:
    """Return the call that folds dense [outer, length, inner] to [outer, inner]."""
    outer, length, inner = shape
    variant = IntegerFold(
        kind, dtype, total_type or dtype, cpu().vector_bytes // np.dtype(dtype).itemsize
    )
    parameters = IntegerFoldParameters(source, target, length, inner)
    cycles = outer * length * inner // variant.lanes
    if is_known_to_be(inner, 1):
        return fold_rows(variant, parameters, units=outer, cycles=cycles)
    units = outer * ceil_div(inner, variant.lanes)
    return fold_columns(variant, parameters, units=units, cycles=cycles)

"""Cumulative sums along one axis."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import ceil_div, is_known_to_be
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import load, store
from armnn_cpuacc.native.program import Address


@attrs.frozen
class ScanVariant:
    dtype: str
    exclusive: bool
    lanes: int

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize


class ScanParameters(NamedTuple):
    source: Word
    target: Word
    length: Word
    columns: Word
    reverse: Word


@kernel
def scan_columns(v: ScanVariant, p: ScanParameters, begin: int, end: int) -> None:
    """[outer, length, columns]. Units are vectors of columns. It may work in place."""
    vectors, row_bytes = (p.columns + v.lanes - 1) // v.lanes, p.columns * v.itemsize
    step = -row_bytes if p.reverse else row_bytes
    for unit in range(begin, end):
        outer, column = unit // vectors, unit % vectors * v.lanes
        offset = (outer * p.length + p.reverse * (p.length - 1)) * row_bytes + column * v.itemsize
        totals = _zeros(v)
        for _ in range(p.length):
            totals = _add_row(v, totals, p.source + offset, p.target + offset, p.columns - column)
            offset += step


@staged
def _zeros(v: ScanVariant) -> Value:
    """Floats are added in float64, so that a long sum does not drift."""
    return constant(0, np.float64 if v.dtype == "float32" else v.dtype, v.lanes)


@staged
def _add_row(v: ScanVariant, totals: Value, source: Word, target: Word, left: Word) -> Value:
    count = left if v.lanes > 1 else None
    sums = totals + load(source, v.lanes, v.dtype, count).astype(totals.dtype)
    store(target, (totals if v.exclusive else sums).astype(v.dtype), count)
    return sums


def cumulative_sum(
    source: Address,
    target: Address,
    dtype: str,
    shape: tuple[int, int, int],
    *,
    exclusive: bool,
    reverse: bool,
) -> Call:
    """Return the call for dense [outer, length, inner]."""
    outer, length, inner = shape
    lanes = 1 if is_known_to_be(inner, 1) else 4 * cpu().lanes
    parameters = ScanParameters(source, target, length, inner, reverse)
    units = outer * ceil_div(inner, lanes)
    variant = ScanVariant(dtype, exclusive, lanes)
    return scan_columns(variant, parameters, units=units, cycles=4 * units * length)

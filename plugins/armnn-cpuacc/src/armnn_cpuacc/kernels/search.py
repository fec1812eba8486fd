"""Finding the first largest or smallest value along an axis. A NaN is passed over."""

from __future__ import annotations

import math
from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import ceil_div, is_known_to_be
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import across_lanes, load, maximum, minimum, store, where
from armnn_cpuacc.kernels.window import widths_for
from armnn_cpuacc.native.program import Address

_NOWHERE = 2**31 - 1


@attrs.frozen
class SearchVariant:
    dtype: str
    largest: bool
    lanes: int

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize


class SearchParameters(NamedTuple):
    source: Word
    target: Word
    length: Word
    columns: Word


@kernel
def search_rows(v: SearchVariant, p: SearchParameters, begin: int, end: int) -> None:
    """[outer, length] -> [outer]. Units are rows. A row's last vector overlaps its neighbour."""
    last = p.length - v.lanes
    for row in range(begin, end):
        source = p.source + row * p.length * v.itemsize
        bests = _read(v, source, last)
        for column in range(0, last, v.lanes):
            bests = _better(v, bests, _read(v, source, column))
        best = _best_lane(v, bests)
        column, found = 0, _NOWHERE
        while found == _NOWHERE:
            column = min(column, last)
            found = _first_match(v, _read(v, source, column), best)
            column += v.lanes
        store(p.target + 8 * row, column - v.lanes + found)


@kernel
def search_columns(v: SearchVariant, p: SearchParameters, begin: int, end: int) -> None:
    """[outer, length, columns] -> [outer, columns]. Units are vectors of columns."""
    vectors = (p.columns + v.lanes - 1) // v.lanes
    for unit in range(begin, end):
        outer, column = unit // vectors, min(unit % vectors * v.lanes, p.columns - v.lanes)
        first = outer * p.length * p.columns + column
        bests, places = _read(v, p.source, first), _zeros(v)
        for row in range(1, p.length):
            values = _read(v, p.source, first + row * p.columns)
            bests, places = _keep_better(v, bests, places, values, row)
        store(p.target + 8 * (outer * p.columns + column), places)


@staged
def _read(v: SearchVariant, source: Word, index: Word) -> Value:
    values = load(source + index * v.itemsize, v.lanes, v.dtype)
    if values.dtype.kind != "f":
        return values
    worst = -math.inf if v.largest else math.inf
    return where(values > worst if v.largest else values < worst, values, worst)


@staged
def _zeros(v: SearchVariant) -> Value:
    return constant(0, np.int64, v.lanes)


@staged
def _better(v: SearchVariant, first: Value, second: Value) -> Value:
    return (maximum if v.largest else minimum)(first, second)


@staged
def _best_lane(v: SearchVariant, values: Value) -> Value:
    return across_lanes(maximum if v.largest else minimum, values)


@staged
def _first_match(v: SearchVariant, values: Value, best: Value) -> Word:
    lanes = constant(range(v.lanes), np.int32, v.lanes)
    return across_lanes(minimum, where(values.equals(best), lanes, _NOWHERE)).astype(np.int64)


@staged
def _keep_better(
    v: SearchVariant, bests: Value, places: Value, values: Value, row: Word
) -> tuple[Value, Value]:
    holds = bests >= values if v.largest else bests <= values
    return where(holds, bests, values), where(holds, places, row)


def search(
    source: Address, target: Address, dtype: str, largest: bool, outer: int, length: int, inner: int
) -> list[Call]:
    """Return the calls that find int64 [outer, inner] positions in dense [outer, length, inner]."""
    parameters, calls = SearchParameters(source, target, length, inner), []
    by_rows = is_known_to_be(inner, 1)
    for across, condition in widths_for(length if by_rows else inner):
        variant = SearchVariant(dtype, largest, min(cpu().lanes, 1 << (across.bit_length() - 1)))
        cycles = outer * (20 + 2 * length * inner // variant.lanes)
        units = outer if by_rows else outer * ceil_div(inner, variant.lanes)
        find = search_rows if by_rows else search_columns
        calls.append(find(variant, parameters, units=units, cycles=cycles).only_if(condition))
    return calls

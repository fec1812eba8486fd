"""The largest or smallest values along an axis. Those so far are in a heap, the worst first."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import is_known_to_be
from armnn_cpuacc.jit.branches import any_lane
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import load, read, store
from armnn_cpuacc.kernels.heap import RANK, heapify, index_of, key_of, pop, rank_of, sink
from armnn_cpuacc.native.program import Address

DTYPES = ("float32", "int32", "int16", "uint16", "int8", "uint8")


@attrs.frozen
class TopKVariant:
    dtype: str
    largest: bool
    lanes: int  # This many neighbours are dismissed at once.

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize


class TopKParameters(NamedTuple):
    source: Word
    values: Word
    indices: Word
    heap: Word
    length: Word
    columns: Word
    count: Word


@kernel
def select_best(v: TopKVariant, p: TopKParameters, begin: int, end: int) -> None:
    """[outer, length, columns] -> [outer, count, columns]. Units are lines along the length."""
    step = p.columns * v.itemsize
    for line in range(begin, end):
        outer, column = line // p.columns, line % p.columns
        source = p.source + outer * p.length * step + column * v.itemsize
        for index in range(p.count):
            store(p.heap + RANK * index, _badness(v, source + index * step, index))
        heapify(p.heap, p.count)
        for first in range(p.count, p.length, v.lanes):
            stop = min(first + v.lanes, p.length)
            if stop - first < v.lanes or _has_better(v, source + first * step, read(p.heap)):
                for index in range(first, stop):
                    badness = _badness(v, source + index * step, index)
                    if badness < read(p.heap):
                        sink(p.heap, p.count, 0, badness)
        for place in range(p.count - 1, -1, -1):
            index = index_of(~pop(p.heap, place + 1))
            at = (outer * p.count + place) * p.columns + column
            store(p.indices + 8 * at, index)
            store(p.values + v.itemsize * at, _value(v, source + index * step))


@staged
def _value(v: TopKVariant, address: Word) -> Word:
    return read(address, v.dtype)


@staged
def _badness(v: TopKVariant, address: Word, index: Word) -> Word:
    """A rank, inverted."""
    key = key_of(read(address, v.dtype))
    return ~rank_of(key if v.largest else ~key, index)


@staged
def _has_better(v: TopKVariant, address: Word, badness: Word) -> Word:
    keys = key_of(load(address, v.lanes, v.dtype))
    return any_lane((keys if v.largest else ~keys) > ~badness >> 32)


def top_k(
    source: Address,
    values: Address,
    indices: Address,
    heap: Address,
    dtype: str,
    shape: tuple[int, int, int],
    *,
    count: int,
    largest: bool,
) -> Call:
    """Return the call for dense [outer, length, inner]. Each thread's `heap` has `count` ranks."""
    outer, length, inner = shape
    variant = TopKVariant(dtype, largest, cpu().lanes if is_known_to_be(inner, 1) else 1)
    parameters = TopKParameters(source, values, indices, heap, length, inner, count)
    lines = outer * inner
    return select_best(variant, parameters, units=lines, cycles=lines * (length + 100 * count))

"""Consecutive integers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from armnn.sizes import ceil_div
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.value import Word, constant
from armnn_cpuacc.jit.vector import read, store
from armnn_cpuacc.native.program import Address

_LANES = 8  # A cache line of int64.


class ArangeParameters(NamedTuple):
    first: Word
    target: Word
    size: Word


@kernel
def count_up(_: None, p: ArangeParameters, begin: int, end: int) -> None:
    """Units are vectors. The last may be short."""
    first, stop = read(p.first), min(end * _LANES, p.size)
    whole = stop - stop % _LANES
    for index in range(begin * _LANES, whole, _LANES):
        _store_from(p.target + 8 * index, first + index)
    for index in range(whole, stop):
        store(p.target + 8 * index, first + index)


@staged
def _store_from(target: Word, first: Word) -> None:
    store(target, first + constant(range(_LANES), np.int64, _LANES))


def arange(first: Address, target: Address, size: int) -> Call:
    """Return the call that writes `size` int64s, from the one that lies at `first` on."""
    parameters = ArangeParameters(first, target, size)
    return count_up(None, parameters, units=ceil_div(size, _LANES), cycles=size // 4)

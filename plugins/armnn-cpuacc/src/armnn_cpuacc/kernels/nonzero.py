"""Listing the elements that are not zero."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import entry, read, store
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.native.program import Address


@attrs.frozen
class NonZeroVariant:
    dtype: str
    rank: int


class NonZeroParameters(NamedTuple):
    source: Word
    size: Word
    shape: Word
    target: Word
    count: Word


@kernel
def list_coordinates(v: NonZeroVariant, p: NonZeroParameters, _begin: int, _end: int) -> None:
    """Every element's coordinates are written, and a zero's are then overwritten: no branch."""
    columns, count = entry(p.shape, v.rank - 1), 0
    for row in range(p.size // max(columns, 1)):
        outer = _outer_coordinates(v, p, row)
        for column in range(columns):
            _write(p.target + 8 * v.rank * count, outer, column)
            count += _is_set(v, p, row * columns + column)
    store(p.count, count)
    for word in range(v.rank * count, v.rank * p.size):
        store(p.target + 8 * word, 0)


@staged
def _outer_coordinates(v: NonZeroVariant, p: NonZeroParameters, row: Word) -> list[Word]:
    coordinates: list[Word] = []
    for axis in reversed(range(v.rank - 1)):
        coordinates.insert(0, row % entry(p.shape, axis))
        row //= entry(p.shape, axis)
    return coordinates


@staged
def _write(target: Word, outer: list[Word], column: Word) -> None:
    for axis, coordinate in enumerate([*outer, column]):
        store(target + 8 * axis, coordinate)


@staged
def _is_set(v: NonZeroVariant, p: NonZeroParameters, index: Word) -> Word:
    return read(p.source + index * np.dtype(v.dtype).itemsize, v.dtype).differs(0).astype(np.int64)


def non_zero(source: View, is_float: bool, target: Address, count: Address) -> Call:
    """Return the call for a dense tensor of one axis or more."""
    variant = NonZeroVariant(f"{'f' if is_float else 'u'}{source.itemsize}", len(source.shape))
    parameters = NonZeroParameters(source.address, source.size, source.shape, target, count)
    return list_coordinates(variant, parameters, units=1, cycles=0)

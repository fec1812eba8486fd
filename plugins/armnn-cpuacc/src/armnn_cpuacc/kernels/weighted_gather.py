"""Sums of gathered runs of floats, each times a weight: resampling along one axis."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import ceil_div, estimate, is_known_to_be
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import broadcast, fma, load, minimum, store
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.gather import locate
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.native.program import Address


@attrs.frozen
class BlendVariant:
    """A tile has `vectors` of each of several outer `rows`, which share an index and a weight."""

    index_type: str
    rows: int
    vectors: int
    lanes: int  # 1 only where a run is one element.
    axes: int = 1


class BlendParameters(NamedTuple):
    source: Word
    target: Word
    indices: Word
    weights: Word
    taps: Word
    lookups: Word
    outer: Word
    length: Word
    inner: Word
    sizes: Word
    wraps: Word
    fault: Word


@kernel
def blend_runs(v: BlendVariant, p: BlendParameters, begin: int, end: int) -> None:
    """[outer, length, inner] -> [outer, lookups, inner]. Units are each tile's lookups."""
    inner = 1 if v.lanes == 1 else p.inner
    while begin < end:
        row, first = begin // p.lookups * v.rows, begin % p.lookups
        last = min(p.lookups, first + end - begin)
        begin += last - first
        sources = _row_starts(v, p, p.source, row, p.length * inner)
        targets = _row_starts(v, p, p.target, row, p.lookups * inner)
        for lookup in range(first, last):
            for column in range(0, inner, v.vectors * v.lanes):
                sums, tap = _no_sums(v), lookup
                for _ in range(p.taps):
                    start = locate(v, p, 0, tap) * inner + column
                    sums = _add_tap(
                        v, sums, sources, start, p.weights + FLOAT * tap, inner - column
                    )
                    tap += p.lookups
                _store_sums(v, sums, targets, lookup * inner + column, inner - column)


@staged
def _row_starts(
    v: BlendVariant, p: BlendParameters, address: Word, row: Word, size: Word
) -> list[Word]:
    """The last row stands in for those past it."""
    return [address + FLOAT * size * minimum(row + i, p.outer - 1) for i in range(v.rows)]


@staged
def _no_sums(v: BlendVariant) -> list[Value]:
    return [constant(0, np.float32, v.lanes)] * (v.rows * v.vectors)


def _places(v: BlendVariant, rows: list[Word], start: Word, left: Word) -> list[tuple[Word, Word]]:
    """Each vector's address, and how many lanes the run has from there on."""
    return [
        (row + FLOAT * (start + offset), left - offset if v.lanes > 1 else None)
        for row in rows
        for offset in range(0, v.vectors * v.lanes, v.lanes)
    ]


@staged
def _add_tap(
    v: BlendVariant, sums: list[Value], rows: list[Word], start: Word, weight: Word, left: Word
) -> list[Value]:
    factor, places = broadcast(weight, v.lanes), _places(v, rows, start, left)
    return [
        fma(load(address, v.lanes, count=count), factor, total)
        for total, (address, count) in zip(sums, places, strict=True)
    ]


@staged
def _store_sums(
    v: BlendVariant, sums: list[Value], rows: list[Word], start: Word, left: Word
) -> None:
    for total, (address, count) in zip(sums, _places(v, rows, start, left), strict=True):
        store(address, total, count)


def weighted_gather(
    source: View, indices: View, weights: Address, target: Address, wraps: bool, fault: Word
) -> Call:
    """Return the call for dense [outer, length, inner]. Indices and weights are [taps, lookups]."""
    (outer, length, inner), (taps, lookups) = source.shape, indices.shape
    if is_known_to_be(inner, 1):
        tile = 8, 1, 1
    elif estimate(inner) <= cpu().lanes:
        tile = 4, 1, 4 if estimate(inner) <= 4 else cpu().lanes
    else:
        tile = 1, 4, cpu().lanes
    variant = BlendVariant(f"i{indices.itemsize}", *tile)
    addresses = source.address, target, indices.address, weights
    sizes = taps, lookups, outer, length, inner
    parameters = BlendParameters(*addresses, *sizes, (length,), wraps, fault)
    units = ceil_div(outer, variant.rows) * lookups
    cycles = outer * lookups * taps * ceil_div(inner, 4)
    return blend_runs(variant, parameters, units=units, cycles=cycles)

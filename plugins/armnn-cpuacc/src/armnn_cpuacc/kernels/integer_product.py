"""Products of matrices of plain integers, which wrap."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import ceil_div
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import broadcast, load, minimum, store
from armnn_cpuacc.kernels.view import View

_ROWS = 4


@attrs.frozen
class IntegerTile:
    itemsize: int
    lanes: int
    vectors: int


class IntegerProductParameters(NamedTuple):
    left: Word
    right: Word
    target: Word
    rows: Word
    depth: Word
    columns: Word


@kernel
def multiply_tiles(v: IntegerTile, p: IntegerProductParameters, begin: int, end: int) -> None:
    """Units are bands of rows. In the last, the last row stands in for those past it."""
    for column in range(0, p.columns, v.vectors * v.lanes):
        for band in range(begin, end):
            sums, left = _no_sums(v), _band(v, p, p.left, band, p.depth)
            for step in range(p.depth):
                sums = _add_products(v, p, sums, left, step, column)
            _store_sums(v, p, sums, _band(v, p, p.target, band, p.columns), column)


@staged
def _band(
    v: IntegerTile, p: IntegerProductParameters, matrix: Word, band: Word, width: Word
) -> list[Word]:
    rows = (minimum(_ROWS * band + row, p.rows - 1) for row in range(_ROWS))
    return [matrix + v.itemsize * width * row for row in rows]


@staged
def _no_sums(v: IntegerTile) -> list[list[Value]]:
    return [[constant(0, f"i{v.itemsize}", v.lanes)] * v.vectors] * _ROWS


@staged
def _add_products(
    v: IntegerTile,
    p: IntegerProductParameters,
    sums: list[list[Value]],
    left: list[Word],
    step: Word,
    column: Word,
) -> list[list[Value]]:
    dtype, row = np.dtype(f"i{v.itemsize}"), p.right + v.itemsize * step * p.columns
    starts = (column + v.lanes * vector for vector in range(v.vectors))
    right = [load(row + v.itemsize * at, v.lanes, dtype, p.columns - at) for at in starts]
    factors = (broadcast(start + v.itemsize * step, v.lanes, dtype) for start in left)
    return [
        [total + factor * vector for total, vector in zip(totals, right, strict=True)]
        for totals, factor in zip(sums, factors, strict=True)
    ]


@staged
def _store_sums(
    v: IntegerTile,
    p: IntegerProductParameters,
    sums: list[list[Value]],
    rows: list[Word],
    column: Word,
) -> None:
    for row, totals in zip(rows, sums, strict=True):
        for vector, total in enumerate(totals):
            at = column + v.lanes * vector
            store(row + v.itemsize * at, total, p.columns - at)


def multiply_integers(left: View, right: View, result: View) -> Call:
    """Return the call for dense matrices of one integer type."""
    (rows, columns), depth, itemsize = result.shape, left.shape[1], result.itemsize
    tile = IntegerTile(itemsize, cpu().vector_bytes // itemsize, cpu().registers // 8)
    addresses = left.address, right.address, result.address
    parameters = IntegerProductParameters(*addresses, rows, depth, columns)
    cycles = 2 * result.size * depth // tile.lanes
    return multiply_tiles(tile, parameters, units=ceil_div(rows, _ROWS), cycles=cycles)

"""A formula over whole tensors that broadcast, in one pass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from armnn.sizes import ceil_div, is_known_to_be
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import broadcast, entry, load, store
from armnn_cpuacc.kernels.formula import Formula
from armnn_cpuacc.kernels.view import Loop, View, merged_loops

_ROW = 512  # A flat tensor is cut into rows of this many elements, for threads to share.


@attrs.frozen
class ElementwiseVariant:
    formula: Formula
    along_row: tuple[bool, ...]  # For each input: whether it changes along a row.
    dtypes: tuple[str, ...]  # Of each input.
    lanes: int


class ElementwiseParameters(NamedTuple):
    rows: Word  # In a plane.
    columns: Word
    size: Word  # Of all planes. The last row may be short.
    addresses: Word  # These two have an entry for each input, and then the output.
    row_strides: Word
    outer_count: Word
    outer: Word  # For each loop around the planes, innermost first: its size, and such strides.


@kernel
def evaluate_rows(v: ElementwiseVariant, p: ElementwiseParameters, begin: int, end: int) -> None:
    """Units are rows. The output may be one of the inputs."""
    while begin < end:
        first = begin % p.rows
        starts, plane = _advance(_entries(v, p.addresses), p.row_strides, first), begin // p.rows
        for number in range(p.outer_count):
            loop = entry(p.outer, number)
            starts = _advance(starts, loop + 8, plane % entry(loop, 0))
            plane //= entry(loop, 0)
        for _ in range(min(p.rows - first, end - begin)):
            fixed = _load_fixed(v, starts)
            column, columns = 0, min(p.columns, p.size - begin * p.columns)
            while column + v.lanes <= columns:
                _evaluate(v, starts, fixed, column, None)
                column += v.lanes
            if column < columns:
                _evaluate(v, starts, fixed, column, columns - column)
            starts = _advance(starts, p.row_strides, 1)
            begin += 1


@staged
def _entries(v: ElementwiseVariant, table: Word) -> list[Word]:
    return [entry(table, index) for index in range(len(v.along_row) + 1)]


@staged
def _advance(starts: list[Word], strides: Word, count: Word) -> list[Word]:
    return [start + count * entry(strides, index) for index, start in enumerate(starts)]


@staged
def _load_fixed(v: ElementwiseVariant, starts: list[Word]) -> list[Value | None]:
    return [
        None if along else _from_memory(broadcast(start, v.lanes, _stored(dtype)), dtype)
        for start, along, dtype in zip(starts, v.along_row, v.dtypes, strict=False)
    ]


def _stored(dtype: str) -> np.dtype[Any]:
    """A boolean is a byte in memory, and a bit in a register."""
    return np.dtype("uint8" if dtype == "bool" else dtype)


def _from_memory(value: Value, dtype: str) -> Value:
    return value.differs(0) if dtype == "bool" else value


@staged
def _evaluate(
    v: ElementwiseVariant, starts: list[Word], fixed: list[Value | None], column: Word, count: Word
) -> None:
    def along_row(start: Word, dtype: str) -> Value:
        address = start + _stored(dtype).itemsize * column
        return _from_memory(load(address, v.lanes, _stored(dtype), count), dtype)

    inputs = [
        along_row(start, dtype) if value is None else value
        for start, value, dtype in zip(starts, fixed, v.dtypes, strict=False)
    ]
    result = v.formula.evaluate(inputs)
    stored = _stored(result.dtype.name)
    store(starts[-1] + stored.itemsize * column, result.astype(stored), count)


def _is_fixed_or_dense(stride: int, itemsize: int) -> bool:
    return is_known_to_be(stride, 0) or is_known_to_be(stride, itemsize)


def evaluate(
    formula: Formula, inputs: Sequence[View], result: View, dtypes: Sequence[str] = ()
) -> Call:
    """Return the call that computes `formula`. The inputs (float32 by default) broadcast."""
    views = [*(view.broadcast(result.shape) for view in inputs), result]
    loops = merged_loops(*views)
    items = tuple(view.itemsize for view in views)
    if not loops or not all(map(_is_fixed_or_dense, loops[-1].strides, items)):
        loops.append(Loop(1, items))
    columns = loops.pop()
    if not loops:
        strides = tuple(_ROW * stride for stride in columns.strides)
        loops, columns = [Loop(ceil_div(columns.size, _ROW), strides)], columns._replace(size=_ROW)
    *planes, rows = loops
    outer = tuple((loop.size, *loop.strides) for loop in reversed(planes))
    addresses = tuple(view.address for view in views)
    parameters = ElementwiseParameters(
        rows.size, columns.size, result.size, addresses, rows.strides, len(outer), outer
    )
    along_row = tuple(map(bool, columns.strides[:-1]))
    dtypes = tuple(dtypes) or ("float32",) * len(inputs)
    variant = ElementwiseVariant(formula, along_row, dtypes, cpu().lanes)
    cycles = result.size * (len(views) + len(formula.steps)) // 8
    return evaluate_rows(variant, parameters, units=math.prod(n for n, _ in loops), cycles=cycles)

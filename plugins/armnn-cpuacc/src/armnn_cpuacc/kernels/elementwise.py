"""A formula over whole tensors that broadcast, in one pass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import broadcast, entry, load, store
from armnn_cpuacc.kernels.formula import FLOAT, Formula
from armnn_cpuacc.kernels.view import Loop, View, merged_loops

_ROW = 512  # A flat tensor is cut into rows of this many elements, for threads to share.


@attrs.frozen
class ElementwiseVariant:
    formula: Formula
    along_row: tuple[bool, ...]  # For each input: whether it changes along a row.
    lanes: int


class ElementwiseParameters(NamedTuple):
    rows: Word  # In a plane.
    columns: Word
    size: Word  # Of all planes. The last row may be short.
    addresses: Word  # These three have an entry for each input, and then the output.
    row_strides: Word
    plane_offsets: Word


@kernel
def evaluate_rows(v: ElementwiseVariant, p: ElementwiseParameters, begin: int, end: int) -> None:
    """Units are rows. The output may be one of the inputs."""
    while begin < end:
        first = begin % p.rows
        starts = _row_starts(v, p, begin // p.rows, first)
        for _ in range(min(p.rows - first, end - begin)):
            fixed = _load_fixed(v, starts)
            column, columns = 0, min(p.columns, p.size - begin * p.columns)
            while column + v.lanes <= columns:
                _evaluate(v, starts, fixed, column, None)
                column += v.lanes
            if column < columns:
                _evaluate(v, starts, fixed, column, columns - column)
            starts = _next_row(p, starts)
            begin += 1


@staged
def _row_starts(
    v: ElementwiseVariant, p: ElementwiseParameters, plane: Word, row: Word
) -> list[Word]:
    count = len(v.along_row) + 1
    return [
        entry(p.addresses, index)
        + entry(p.plane_offsets, plane * count + index)
        + row * entry(p.row_strides, index)
        for index in range(count)
    ]


@staged
def _next_row(p: ElementwiseParameters, starts: list[Word]) -> list[Word]:
    return [start + entry(p.row_strides, index) for index, start in enumerate(starts)]


@staged
def _load_fixed(v: ElementwiseVariant, starts: list[Word]) -> list[Value | None]:
    pairs = zip(starts, v.along_row, strict=False)
    return [None if along else broadcast(start, v.lanes) for start, along in pairs]


@staged
def _evaluate(
    v: ElementwiseVariant, starts: list[Word], fixed: list[Value | None], column: Word, count: Word
) -> None:
    inputs = [
        load(start + FLOAT * column, v.lanes, count=count) if value is None else value
        for start, value in zip(starts, fixed, strict=False)
    ]
    store(starts[-1] + FLOAT * column, v.formula.evaluate(inputs), count)


def evaluate(formula: Formula, inputs: Sequence[View], result: View) -> Call:
    """Return the call that computes `formula`. The inputs broadcast to the result's shape."""
    views = [*(view.broadcast(result.shape) for view in inputs), result]
    loops = merged_loops(*views)
    if not loops or not set(loops[-1].strides) <= {0, FLOAT}:
        loops.append(Loop(1, (FLOAT,) * len(views)))
    columns = loops.pop()
    if not loops:
        strides = tuple(_ROW * stride for stride in columns.strides)
        loops, columns = [Loop(-(-columns.size // _ROW), strides)], columns._replace(size=_ROW)
    *planes, rows = loops
    offsets = np.zeros((1, len(views)), np.int64)
    for loop in planes:
        offsets = offsets.reshape(-1, 1, len(views)) + np.outer(range(loop.size), loop.strides)

    addresses = tuple(view.address for view in views)
    parameters = ElementwiseParameters(
        rows.size, columns.size, result.size, addresses, rows.strides, offsets
    )
    variant = ElementwiseVariant(formula, tuple(map(bool, columns.strides[:-1])), cpu().lanes)
    cycles = result.size * (len(views) + len(formula.steps)) / 8
    return evaluate_rows(variant, parameters, units=math.prod(n for n, _ in loops), cycles=cycles)

"""A formula over whole tensors that broadcast, in one pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import broadcast, load, store
from armnn_cpuacc.kernels.formula import Formula
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.walk import WalkParameters, advance, plan_walk, row_starts

_ROW = 512


@attrs.frozen
class ElementwiseVariant:
    formula: Formula
    along_row: tuple[bool, ...]  # For each input: whether it changes along a row.
    dtypes: tuple[str, ...]  # Of each input.
    lanes: int


@kernel
def evaluate_rows(v: ElementwiseVariant, p: WalkParameters, begin: int, end: int) -> None:
    """Units are rows. The output may be one of the inputs."""
    while begin < end:
        starts = row_starts(v, p, begin)
        for _ in range(min(p.rows - begin % p.rows, end - begin)):
            fixed = _load_fixed(v, starts)
            column, columns = 0, min(p.columns, p.size - begin * p.columns)
            while column + v.lanes <= columns:
                _evaluate(v, starts, fixed, column, None)
                column += v.lanes
            if column < columns:
                _evaluate(v, starts, fixed, column, columns - column)
            starts = advance(starts, p.row_strides, 1)
            begin += 1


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


def evaluate(
    formula: Formula, inputs: Sequence[View], result: View, dtypes: Sequence[str] = ()
) -> Call:
    """Return the call that computes `formula`. The inputs (float32 by default) broadcast."""
    walk = plan_walk(inputs, result, _ROW)
    dtypes = tuple(dtypes) or ("float32",) * len(inputs)
    lanes = cpu().lanes
    if all(view.itemsize == 1 for view in (*inputs, result)):
        lanes = cpu().vector_bytes
    elif "float16" in (*dtypes, *(step.function for step in formula.steps)):
        lanes = cpu().vector_bytes // 2
    variant = ElementwiseVariant(formula, walk.along_row, dtypes, lanes)
    cycles = result.size * (len(inputs) + 1 + len(formula.steps)) // 8
    return evaluate_rows(variant, walk.parameters, units=walk.rows, cycles=cycles)

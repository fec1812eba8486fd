"""Functions of one or two bytes, over whole tensors that broadcast."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Protocol

import attrs
import numpy as np

from armnn.graph import Array
from armnn_cpuacc.integer.kernels.rescale import RescaleForm, enter, leave
from armnn_cpuacc.integer.kernels.vector import (
    load_fixed,
    look_up,
    narrow,
    part,
    registers,
    rounded,
)
from armnn_cpuacc.integer.kernels.widths import by_width
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, builder, constant
from armnn_cpuacc.jit.vector import broadcast, clamp, lane, load, read, store, where
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.walk import WalkParameters, advance, plan_walk, row_starts

_ROW = 2048


class ByteFunction(Protocol):
    """Staged code. `table` is the address of its constants. The result may have spare lanes."""

    def __call__(self, inputs: Sequence[Value], table: Word) -> Value: ...


def _constants(table: Word, count: int) -> list[Value]:
    return [load_fixed(table + index * cpu().vector_bytes) for index in range(count)]


@attrs.frozen
class LookUp:
    """The table has the result for each input, seen as unsigned."""

    def __call__(self, inputs: Sequence[Value], table: Word) -> Value:
        return look_up(table, part(inputs[0], 0, cpu().vector_bytes))


@attrs.frozen
class Offset:
    """A `LookUp` whose table counts up from its first entry, and wraps."""

    def __call__(self, inputs: Sequence[Value], table: Word) -> Value:
        return inputs[0] + broadcast(table, inputs[0].lanes, inputs[0].dtype)


@attrs.frozen
class LookUpPairs:
    """The table is [first, second], both seen as unsigned. It is read a byte at a time."""

    def __call__(self, inputs: Sequence[Value], table: Word) -> Value:
        first, second = (each.view(np.uint8).astype(np.uint16) for each in inputs)
        indices, result = first << 8 | second, first.astype(np.uint8).ir
        for index in range(indices.lanes):
            found = read(table + lane(indices, index).astype(np.int64), np.uint8)
            result = builder().insert_element(result, found.ir, constant(index, np.int32).ir)
        return Value(result, np.uint8)


@attrs.frozen
class Linear:
    """`a * first + b * second + start`, shifted, lifted and clamped."""

    dtype: str
    by_sign: bool  # Whether it is nudged by its sign before the shift.

    def __call__(self, inputs: Sequence[Value], table: Word) -> Value:
        first, second, start, above, below, shift, lift, low, high = _constants(table, 9)
        totals = (a * first + b * second + start for a, b in _register_pairs(inputs))
        if self.by_sign:
            totals = (total + where(total < 0, below, above) for total in totals)
        levels = [total >> shift for total in totals]
        packed = narrow(levels, [lift] * len(levels), self.dtype)
        return clamp(packed, low.view(self.dtype), high.view(self.dtype))


@attrs.frozen
class ThroughFloats:
    """Dequantises both inputs, applies `operation` in float32, and quantises the result."""

    operation: str
    dtype: str

    def __call__(self, inputs: Sequence[Value], table: Word) -> Value:
        zero_a, zero_b, lift, *floats = _constants(table, 8)
        scale_a, scale_b, scale, low, high = (each.view(np.float32) for each in floats)
        combine, levels = getattr(operator, self.operation), []
        for a, b in _register_pairs(inputs):
            left, right = (a - zero_a).astype(np.float32), (b - zero_b).astype(np.float32)
            real = combine(left * scale_a, right * scale_b)
            levels.append(rounded(clamp(real / scale, low, high)))
        return narrow(levels, [lift] * len(levels), self.dtype)


@attrs.frozen
class Multiply:
    """The table has the two zero points, and then the constants of `form`."""

    form: RescaleForm

    def __call__(self, inputs: Sequence[Value], table: Word) -> Value:
        zero_a, zero_b = _constants(table, 2)
        table += 2 * cpu().vector_bytes
        start = self.form.start(table)
        sums = [(a - zero_a) * (b - zero_b) + start for a, b in _register_pairs(inputs)]
        return next(self.form.finish([sums], [table] * len(sums)))


def _register_pairs(inputs: Sequence[Value]) -> list[tuple[Value, Value]]:
    return list(zip(registers(inputs[0]), registers(inputs[1]), strict=True))


@attrs.frozen
class ByteVariant:
    function: ByteFunction
    along_row: tuple[bool, ...]  # For each input: whether it changes along a row.
    dtypes: tuple[str, ...]  # Of each input.
    lanes: int

    @property
    def form(self) -> RescaleForm | None:
        return getattr(self.function, "form", None)


@kernel
def map_rows(v: ByteVariant, p: WalkParameters, begin: int, end: int) -> None:
    """Units are rows. A row's last vector overlaps what comes before it."""
    enter(v.form)
    while begin < end:
        starts = row_starts(v, p, begin)
        for _ in range(min(p.rows - begin % p.rows, end - begin)):
            columns = min(p.columns, p.size - begin * p.columns)
            for column in range(0, columns, v.lanes):
                _map_vector(v, p, starts, min(column, columns - v.lanes))
            starts = advance(starts, p.row_strides, 1)
            begin += 1
    leave(v.form)


@staged
def _map_vector(v: ByteVariant, p: WalkParameters, starts: list[Word], column: Word) -> None:
    inputs = [
        load(start + column, v.lanes, dtype) if along else broadcast(start, v.lanes, dtype)
        for start, along, dtype in zip(starts, v.along_row, v.dtypes, strict=False)
    ]
    store(starts[-1] + column, part(v.function(inputs, p.table), 0, v.lanes))


def map_bytes(
    function: ByteFunction,
    table: Array,
    inputs: Sequence[View],
    dtypes: Sequence[str],
    result: View,
) -> list[Call]:
    """Return the calls that compute `function`. The result may not lie on an input."""
    walk = plan_walk(inputs, result, _ROW)
    parameters = walk.parameters._replace(table=table)

    def call(lanes: int) -> Call:
        variant = ByteVariant(function, walk.along_row, tuple(dtypes), lanes)
        return map_rows(variant, parameters, units=walk.rows, cycles=result.size // 2)

    widest = 16 if isinstance(function, LookUpPairs) else cpu().vector_bytes
    return by_width(parameters.columns, widest, call)

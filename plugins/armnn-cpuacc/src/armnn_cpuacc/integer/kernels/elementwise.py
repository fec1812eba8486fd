"""Functions of one or two bytes, over whole tensors that broadcast."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple, Protocol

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
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, builder, constant
from armnn_cpuacc.jit.vector import broadcast, clamp, entry, lane, load, read, store, where
from armnn_cpuacc.kernels.view import Loop, View, merged_loops

_ROW = 2048  # A flat tensor is cut into rows of this many bytes, for threads to share.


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
    """`total = a * first + b * second + start`, nudged by its sign, shifted, lifted and clamped."""

    dtype: str

    def __call__(self, inputs: Sequence[Value], table: Word) -> Value:
        first, second, start, above, below, shift, lift, low, high = _constants(table, 9)
        totals = (a * first + b * second + start for a, b in _register_pairs(inputs))
        levels = [(total + where(total < 0, below, above)) >> shift for total in totals]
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


class ByteParameters(NamedTuple):
    columns: Word
    addresses: Word  # Of each input, and then the output.
    row_offsets: Word  # [rows, addresses]
    table: Word


@kernel
def map_rows(v: ByteVariant, p: ByteParameters, begin: int, end: int) -> None:
    """Units are rows. A row's last vector overlaps its neighbour."""
    enter(v.form)
    last = p.columns - v.lanes
    for row in range(begin, end):
        starts = _row_starts(v, p, row)
        for column in range(0, p.columns, v.lanes):
            _map_vector(v, p, starts, min(column, last))
    leave(v.form)


@staged
def _row_starts(v: ByteVariant, p: ByteParameters, row: Word) -> list[Word]:
    count = len(v.dtypes) + 1
    return [entry(p.addresses, i) + entry(p.row_offsets, row * count + i) for i in range(count)]


@staged
def _map_vector(v: ByteVariant, p: ByteParameters, starts: list[Word], column: Word) -> None:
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
) -> Call:
    """Return the call that computes `function`. The result may not lie on an input."""
    views = [*(view.broadcast(result.shape) for view in inputs), result]
    loops = merged_loops(*views)
    columns = loops.pop() if loops and max(loops[-1].strides) == 1 else Loop(1, (1,) * len(views))
    offsets = np.zeros((1, len(views)), np.int64)
    for loop in loops:
        offsets = offsets.reshape(-1, 1, len(views)) + np.outer(range(loop.size), loop.strides)
    if not loops and columns.size > _ROW:
        firsts = np.minimum(range(0, columns.size, _ROW), columns.size - _ROW)
        offsets, columns = np.outer(firsts, columns.strides), columns._replace(size=_ROW)
    widest = 16 if isinstance(function, LookUpPairs) else cpu().vector_bytes
    lanes = min(widest, 1 << (columns.size.bit_length() - 1))
    variant = ByteVariant(function, tuple(map(bool, columns.strides[:-1])), tuple(dtypes), lanes)
    parameters = ByteParameters(columns.size, tuple(view.address for view in views), offsets, table)
    return map_rows(
        variant, parameters, units=math.prod(offsets.shape[:-1]), cycles=result.size / 2
    )

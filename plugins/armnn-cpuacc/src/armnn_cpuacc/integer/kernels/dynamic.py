"""Quantising float32 to uint8 on scales found at run time, and scaling a product's sums back."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.integer.kernels.rescale import REGISTERS
from armnn_cpuacc.integer.kernels.vector import load_fixed, narrow, operand_shift, part, rounded
from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant, splat
from armnn_cpuacc.jit.vector import (
    across_lanes,
    clamp,
    entry,
    fma,
    lanewise,
    load,
    maximum,
    minimum,
    read,
    store,
    where,
)
from armnn_cpuacc.kernels.formula import FLOAT, EpilogueForm, Finisher

RANGE_BYTES = 2 * FLOAT  # The least and the greatest value.
SCALE_BYTES = 2 * FLOAT  # The scale, and the zero point as an int32.


class Scheme(Enum):
    ONNX = auto()  # That of `DynamicFullyConnected`.
    SYMMETRIC = auto()  # These two are those of `RoundToBytes`.
    ASYMMETRIC = auto()


@attrs.frozen
class DynamicVariant:
    lanes: int
    scheme: Scheme


class DynamicParameters(NamedTuple):
    """Units are the parts of each group that has a scale. A last vector overlaps its neighbour."""

    source: Word
    size: Word  # Of a group.
    part_size: Word
    parts: Word
    ranges: Word  # Of each unit.
    target: Word
    scales: Word  # Of each group.
    least_range: float


@kernel
def find_ranges(v: DynamicVariant, p: DynamicParameters, begin: int, end: int) -> None:
    for unit in range(begin, end):
        source, first = p.source + FLOAT * (unit // p.parts * p.size), unit % p.parts * p.part_size
        extremes = _no_extremes(v)
        for at in range(first, min(first + p.part_size, p.size), v.lanes):
            extremes = _widen(v, extremes, source + FLOAT * min(at, p.size - v.lanes))
        _store_range(extremes, p.ranges + unit * RANGE_BYTES)


@staged
def _no_extremes(v: DynamicVariant) -> list[Value]:
    return [constant(0, np.float32, v.lanes)] * 3


@staged
def _widen(v: DynamicVariant, extremes: list[Value], source: Word) -> list[Value]:
    """The third is 0, until a number that is not finite makes it NaN, and so every result."""
    (low, high, poison), x = extremes, load(source, v.lanes)
    return [minimum(low, x), maximum(high, x), fma(x, 0.0, poison)]


@staged
def _store_range(extremes: list[Value], address: Word) -> None:
    low, high, poison = extremes
    store(address, across_lanes(minimum, low))
    store(address + FLOAT, across_lanes(maximum, high) + across_lanes(Value.__add__, poison))


@kernel
def quantize_parts(v: DynamicVariant, p: DynamicParameters, begin: int, end: int) -> None:
    while begin < end:
        group, first = begin // p.parts, begin % p.parts
        parts, ranges = min(p.parts - first, end - begin), p.ranges + group * p.parts * RANGE_BYTES
        low, high = _merge_range(0.0, 0.0, ranges)
        for other in range(1, p.parts):
            low, high = _merge_range(low, high, ranges + other * RANGE_BYTES)
        grid = _choose_grid(v, p, low, high)
        if first == 0:
            _store_scale(grid, p.scales + group * SCALE_BYTES)
        for at in range(first * p.part_size, min((first + parts) * p.part_size, p.size), v.lanes):
            _quantize(v, p, grid, group * p.size + min(at, p.size - v.lanes))
        begin += parts


@staged
def _merge_range(low: Word, high: Word, address: Word) -> tuple[Value, Value]:
    ends = read(address, np.float32), read(address + FLOAT, np.float32)
    low, high = low.astype(np.float32), high.astype(np.float32)
    return minimum(low, ends[0]), lanewise("maximum", high, ends[1])


@staged
def _choose_grid(v: DynamicVariant, p: DynamicParameters, low: Value, high: Value) -> list[Value]:
    """Return the scale, its reciprocal and the zero point."""
    if v.scheme is Scheme.SYMMETRIC:
        largest = maximum(maximum(high, -low), p.least_range)
        return [largest / 127.0, 127.0 / largest, constant(128, np.int32)]
    if v.scheme is Scheme.ASYMMETRIC:
        scale = (maximum(high, p.least_range) - low) / 255.0
        zero_point = lanewise("round", -128.0 - low / scale) + 128.0
    else:
        scale = where(high.differs(low), (high - low) / 255.0, 1.0)
        zero_point = clamp(lanewise("roundeven", -low / scale), 0.0, 255.0)
    return [scale, 1.0 / scale, where(scale > 0.0, zero_point, 0.0).astype(np.int32)]


@staged
def _store_scale(grid: list[Value], address: Word) -> None:
    store(address, grid[0])
    store(address + FLOAT, grid[2])


@staged
def _quantize(v: DynamicVariant, p: DynamicParameters, grid: list[Value], at: Word) -> None:
    scale, reciprocal, zero_point = grid
    lanes, levels = cpu().lanes, []
    values = load(p.source + FLOAT * at, v.lanes)
    for first in range(0, v.lanes, lanes):
        x = part(values, first, lanes)
        near = x * reciprocal
        if v.scheme is Scheme.ONNX:
            # One step of correction gives the product with the reciprocal the quotient's bits.
            levels.append(rounded(fma(fma(near, -scale, x), reciprocal, near)))
        else:
            signed = near + (zero_point - 128).astype(np.float32)
            levels.append(rounded(lanewise("round", signed)))
    lift = splat(zero_point if v.scheme is Scheme.ONNX else constant(128, np.int32), lanes)
    store(p.target + at, part(narrow(levels, [lift] * REGISTERS, np.uint8), 0, v.lanes))


class FloatWords(NamedTuple):
    scales: Word
    operands: Word  # Of the epilogue.


@attrs.frozen
class FloatForm:
    """The float32 result of a product whose input has one scale, or else one for each row.

    The table of a register of columns holds the sums of their weights, their scales, and the bias.
    """

    epilogue: EpilogueForm
    by_row: bool
    itemsize: ClassVar[int] = FLOAT

    @property
    def table_bytes(self) -> int:
        return 3 * cpu().vector_bytes

    def start(self, table: Word, words: Word) -> Word:
        if self.by_row:
            return constant(0, np.int32, cpu().lanes)
        return _correction(table, entry(words, 0))

    def store(
        self,
        sums: Sequence[Sequence[Value]],
        table: Word,
        addresses: Sequence[Word],
        columns: int,
        words: Word,
        rows: Sequence[Word],
        column: Word,
    ) -> None:
        size, scales = cpu().vector_bytes, entry(words, 0)
        for vector, at in enumerate(range(0, columns, cpu().lanes)):
            fields, lanes = table + vector * self.table_bytes, min(cpu().lanes, columns - at)
            scale, bias = (load_fixed(fields + n * size, np.float32) for n in (1, 2))
            factor = scale * read(scales, np.float32)
            finish = Finisher(self.epilogue, entry(words, 1), column + at, lanes)
            for index in reversed(range(len(rows))):
                total = sums[index][vector]
                if self.by_row:
                    own = scales + rows[index] * SCALE_BYTES
                    total, factor = total + _correction(fields, own), scale * read(own, np.float32)
                real = part(total.astype(np.float32) * factor + bias, 0, lanes)
                store(addresses[index] + FLOAT * at, finish(real, rows[index]))


def _correction(table: Word, scale: Word) -> Word:
    """Return what takes the input's zero point out of a sum."""
    return load_fixed(table) * -(read(scale + FLOAT, np.int32) + operand_shift(np.uint8))

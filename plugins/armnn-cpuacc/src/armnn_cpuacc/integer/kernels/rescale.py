"""Staged code that brings sums in int32 to the scale of an 8-bit output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import ClassVar

import attrs
import numpy as np

from armnn.graph import Array
from armnn_cpuacc.integer.kernels import neon
from armnn_cpuacc.integer.kernels.vector import (
    LANE,
    load_fixed,
    narrow,
    part,
    round_down,
    rounded,
    rounded_by_mode,
)
from armnn_cpuacc.jit.kernel import staged
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import clamp, fma, lanewise, store, where
from armnn_cpuacc.native.program import aligned_zeros

REGISTERS = 4  # Of sums, which make one register of bytes.
_FAR = 1024  # Saturates any output.


class Method(Enum):
    """How a sum is rescaled. Each value names the constants that it needs for a column."""

    FLOAT = ("factor",)
    # As FLOAT, where the product may not fit in 32 bits.
    LARGE_FLOAT = ("large_factor",)
    # `floor(sum * (coarse + fine) + offset)`. `integer.rescaling` explains why it is exact.
    SPLIT = ("coarse", "fine", "offset")
    SIGNED_SPLIT = (*SPLIT, "negative_offset")
    # NEON has TFLite's two roundings as instructions. The first is for an output whose zero point
    # is its least number, as after a ReLU.
    RECTIFIED = ("multiplier", "rectified_shift")
    FRACTIONS = ("multiplier", "fraction_shift")
    # These two follow `fixed_point.Rescale` literally. A number of 64 bits comes in halves.
    FLOAT64 = ("factor", "factor_top")
    INT64 = ("multiplier", "shift", "nudge", "nudge_top", "negative_nudge", "negative_nudge_top")


@attrs.frozen
class RescaleForm:
    """What a kernel must know of its rescaling to be compiled."""

    method: Method
    dtype: str
    clamps: bool  # To less than the range of `dtype`.
    itemsize: ClassVar[int] = 1

    @property
    def fields(self) -> tuple[str, ...]:
        """A sum begins at `start`, and `lift` is added after rounding."""
        return ("start", "lift", *self.method.value, *(("low", "high") if self.clamps else ()))

    @property
    def table_bytes(self) -> int:
        """Of the constants for a register of columns."""
        return len(self.fields) * target().vector_bytes

    def start(self, table: Word) -> Value:
        return load_fixed(table)

    def finish(self, sums: Sequence[Sequence[Value]], tables: Sequence[Word]) -> Iterator[Value]:
        """Yield the bytes of each row of a tile, whose registers have a table each."""
        rescalers = [_Rescaler(self, table) for table in tables]
        # Column by column, so that few constants are in registers at once.
        columns = [[each(row[i]) for row in sums] for i, each in enumerate(rescalers)]
        lanes, together = len(tables) * target().lanes, REGISTERS // len(tables)
        lifts, bounds = [each["lift"] for each in rescalers], rescalers[0]
        for first in range(0, len(sums), together):
            rows = range(first, min(first + together, len(sums)))
            values = [column[row] for row in rows for column in columns]
            packed = self._narrow(values, lifts * len(rows))
            if self.clamps:
                packed = clamp(packed, *(bounds[end].view(self.dtype) for end in ("low", "high")))
            yield from (part(packed, index * lanes, lanes) for index in range(len(rows)))

    def _narrow(self, values: Sequence[Value], lifts: Sequence[Value]) -> Value:
        if self.method is Method.RECTIFIED:
            return neon.narrow_fractions(values, None, self.dtype)
        if self.method is Method.FRACTIONS:
            return neon.narrow_fractions(values, lifts[0], self.dtype)
        return narrow(values, lifts, self.dtype)

    def store(
        self, sums: Sequence[Sequence[Value]], table: Word, addresses: Sequence[Word], columns: int
    ) -> None:
        """Store a tile's rows. Where two have one address, the earlier row stays."""
        tables = [table + index * self.table_bytes for index in range(len(sums[0]))]
        for address, row in zip(addresses[::-1], self.finish(sums[::-1], tables), strict=True):
            store(address, part(row, 0, columns))


@attrs.frozen
class SumForm:
    """The sums as they are, in int32. A register of columns has only their `start` in its table."""

    itemsize: ClassVar[int] = LANE

    @property
    def table_bytes(self) -> int:
        return target().vector_bytes

    def start(self, table: Word) -> Value:
        return load_fixed(table)

    def store(
        self, sums: Sequence[Sequence[Value]], table: Word, addresses: Sequence[Word], columns: int
    ) -> None:
        lanes = target().lanes
        for address, row in zip(addresses[::-1], sums[::-1], strict=True):
            for at, total in zip(range(0, columns, lanes), row, strict=True):
                store(address + LANE * at, part(total, 0, min(lanes, columns - at)))


@staged
def enter(form: object) -> None:
    """A kernel calls this before it rescales, and `leave` before it returns."""
    if _is_split(form):
        round_down(True)


@staged
def leave(form: object) -> None:
    if _is_split(form):
        round_down(False)


def _is_split(form: object) -> bool:
    return isinstance(form, RescaleForm) and form.method in (Method.SPLIT, Method.SIGNED_SPLIT)


class _Rescaler:
    """Rescales registers that share their columns."""

    def __init__(self, form: RescaleForm, table: Word) -> None:
        self._form, self._table = form, table

    def __getitem__(self, field: str) -> Value:
        return load_fixed(self._table + self._form.fields.index(field) * target().vector_bytes)

    def __call__(self, sums: Value) -> Value:
        real = sums.astype(np.float32)
        match self._form.method:
            case Method.FLOAT:
                return rounded(real * self._float("factor"))
            case Method.LARGE_FLOAT:
                return rounded(clamp(real * self._float("large_factor"), -_FAR, _FAR))
            case Method.SPLIT | Method.SIGNED_SPLIT:
                offset = self._float("offset")
                if self._form.method is Method.SIGNED_SPLIT:
                    offset = where(sums < 0, self._float("negative_offset"), offset)
                rest = fma(real, self._float("fine"), offset)
                return rounded_by_mode(fma(real, self._float("coarse"), rest))
            case Method.RECTIFIED | Method.FRACTIONS as method:
                multiplier, shift = (self[field] for field in method.value)
                return neon.rescale(sums, multiplier, shift, signed=method is Method.FRACTIONS)
            case Method.FLOAT64:
                product = sums.astype(np.float64) * self._long("factor").view(np.float64)
                return lanewise("round", clamp(product, -_FAR, _FAR)).astype(np.int32)
            case Method.INT64:
                product = sums.astype(np.int64) * self["multiplier"].astype(np.int64)
                product += where(product < 0, self._long("negative_nudge"), self._long("nudge"))
                shifted = product >> self["shift"].astype(np.int64)
                return clamp(shifted, -_FAR, _FAR).astype(np.int32)

    def _float(self, field: str) -> Value:
        return self[field].view(np.float32)

    def _long(self, field: str) -> Value:
        top = self[f"{field}_top"].astype(np.int64)
        return (top << 32) | self[field].view(np.uint32).astype(np.int64)


@attrs.frozen(eq=False)
class Rescaling:
    """A form, and the 32 bits of each of its fields for each column."""

    form: RescaleForm
    constants: Array

    def tables(self, columns: Array) -> Array:
        """Lay out the constants of [..., lanes] columns as [..., field, lane]."""
        picked = np.moveaxis(self.constants[:, columns], 0, -2)
        tables = aligned_zeros(picked.shape, f"i{LANE}")
        tables[...] = picked
        return tables

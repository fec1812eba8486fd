"""Staged code for NEON's integer instructions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from armnn_cpuacc.jit.value import Value, Word, builder, constant, llvm_type
from armnn_cpuacc.jit.vector import call_llvm, join, lanewise, load, opaque, pinned, read, shuffle

FRACTION_BITS = 7  # Of the 16-bit numbers that `narrow_fractions` rounds.


def _call(name: str, dtype: DTypeLike, lanes: int, *operands: Value) -> Value:
    arguments = (operand.ir for operand in operands)
    return Value(call_llvm(f"llvm.aarch64.neon.{name}", llvm_type(dtype, lanes), *arguments), dtype)


def halves(vector: Value) -> list[Value]:
    half = vector.lanes // 2
    return [shuffle(vector, vector, range(start, start + half)) for start in (0, half)]


def whole(vector: Value) -> Value:
    """Return the register that a short vector lies in, as it is."""
    kind = llvm_type(vector.dtype, 16 // vector.dtype.itemsize)
    anything = Value(ir.Constant(vector.ir.type, ir.Undefined), vector.dtype)
    wide = shuffle(vector, anything, [min(index, vector.lanes) for index in range(kind.count)])
    return pinned(wide)


def load_halves(lower: Word, upper: Word) -> Value:
    """Fill a register from two addresses, with no instruction but the loads."""
    first, second = whole(load(lower, 1, np.int64)), read(opaque(upper))
    return Value(builder().insert_element(first.ir, second.ir, ir.IntType(32)(1)), np.int64)


def zipped(first: Value, second: Value) -> Value:
    """Alternate the lanes of two vectors."""
    lanes = first.lanes
    return shuffle(first, second, [index + side for index in range(lanes) for side in (0, lanes)])


def sdot(sums: Value, left: Value, right: Value) -> Value:
    """Add to each lane the products of its four bytes. If `right` repeats a lane, that is free."""
    return _call("sdot.v4i32.v16i8", np.int32, 4, sums, left.view(np.int8), right.view(np.int8))


def smmla(sums: Value, rows: Value, columns: Value) -> Value:
    """Add to a 2 x 2 matrix the products of two rows and two columns of eight bytes."""
    return _call("smmla.v4i32.v16i8", np.int32, 4, sums, rows.view(np.int8), columns.view(np.int8))


def widening_dot(sums: Value, lefts: Sequence[Value], rights: Sequence[Value]) -> Value:
    """As `sdot` in three instructions. Each side is two halves, with two bytes for each lane.

    Two products share 16 bits, so `rights` may not hold -128.
    """
    first, second = (
        _call("smull.v8i16", np.int16, 8, left.view(np.int8), right.view(np.int8))
        for left, right in zip(lefts, rights, strict=True)
    )
    return sums + _call("saddlp.v4i32.v8i16", np.int32, 4, first + second)


def nearest(real: Value) -> Value:
    """Convert float32 to int32, with ties going to even."""
    if real.lanes > 4:
        return join(list(map(nearest, halves(real))))
    return _call("fcvtns.v4i32.v4f32", np.int32, 4, real)


def saturate(first: Value, second: Value, dtype: DTypeLike) -> Value:
    """Narrow two registers of signed numbers into one."""
    dtype = np.dtype(dtype)
    name = f"{'sqxtun' if dtype.kind == 'u' else 'sqxtn'}.v{first.lanes}i{8 * dtype.itemsize}"
    return join([_call(name, dtype, first.lanes, each) for each in (first, second)])


def rescale(sums: Value, multiplier: Value, shift: Value, signed: bool) -> Value:
    """Do TFLite's rescaling up to its second rounding, which `narrow_fractions` does.

    The shift saturates, and leaves the number in the upper half of each lane. That rounding takes
    ties upwards, so where the result is `signed`, a negative number is first made one less.
    """
    high = _call("sqrdmulh.v4i32", np.int32, 4, sums, multiplier)
    if signed:
        high += high >> 31
    return _call("sqshl.v4i32", np.int32, 4, high, shift)


def narrow_fractions(values: Sequence[Value], lift: Value | None, dtype: DTypeLike) -> Value:
    """Round up to four results of `rescale` to one register of bytes.

    `lift` is the zero point, as such a fraction. Without one, it is the least number of `dtype`.
    """
    is_signed = np.dtype(dtype).kind == "i"
    name = "sqrshrn.v8i8" if is_signed and lift is not None else "sqrshrun.v8i8"
    rounded = []
    for at in range(0, len(values), 2):
        first, second = values[at], values[min(at + 1, len(values) - 1)]
        fractions = shuffle(first.view(np.int16), second.view(np.int16), range(1, 16, 2))
        if lift is not None:
            fractions = lanewise("sadd.sat", fractions, lift.view(np.int16))
        rounded.append(_call(name, dtype, 8, fractions, constant(FRACTION_BITS, np.int32)))
    packed = join([rounded[0], rounded[-1]])
    return packed ^ -128 if is_signed and lift is None else packed

"""Staged code for the integer instructions that LLVM does not find by itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from armnn_cpuacc.integer.kernels import neon
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, Word, builder, llvm_type
from armnn_cpuacc.jit.vector import call_llvm, join, lanewise, load, pinned, shuffle, where

LANE = 4  # Bytes.
_BLOCK = 16  # The x86 instructions that pack and shuffle treat each 16 bytes alone.
_INT32 = ir.IntType(32)


def operand_type() -> np.dtype[Any]:
    """Return the type of the activations that `dot` takes. Its weights are as wide, and signed.

    AVX2 can multiply bytes, but the sum of two such products saturates, so it gets 16 bits.
    """
    cpu = target()
    if cpu.has("avx512vnni" if cpu.isa == "avx512" else "avxvnni"):
        return np.dtype(np.uint8)
    return np.dtype(np.int8 if cpu.isa == "neon" else np.int16)


def weight_type() -> np.dtype[Any]:
    return np.dtype(f"i{operand_type().itemsize}")


def weight_limits() -> tuple[int, int]:
    """Return the least and the greatest weight that `dot` takes."""
    limits = np.iinfo(weight_type())
    return -limits.max if is_widening() else limits.min, limits.max


def is_widening() -> bool:
    """Whether this is NEON without dot products."""
    return target().isa == "neon" and not target().has("dotprod")


def lane_terms() -> int:
    """Return how many products `dot` adds to each lane."""
    return LANE // operand_type().itemsize


def operand_shift(stored: DTypeLike) -> int:
    """Return what `as_operand` adds to each number."""
    operand = operand_type()
    return int(np.iinfo(operand).min - np.iinfo(stored).min) if operand.itemsize == 1 else 0


def as_operand(stored: Value) -> Value:
    operand = operand_type()
    return stored.view(operand) ^ 128 if operand_shift(stored.dtype) else stored.astype(operand)


def dot(sums: Value, operands: Value, weights: Value) -> Value:
    """Add to each lane of `sums` the products of the elements in that lane of the other two.

    On NEON, each is two registers. If it `is_widening`, the first holds the first two elements of
    every lane, and the second the others.
    """
    cpu, operand, kind = target(), operand_type(), sums.ir.type
    if operand == np.uint8:
        name = f"llvm.x86.avx512.vpdpbusd.{8 * cpu.vector_bytes}"
        arguments = (value.view(np.int32).ir for value in (sums, operands, weights))
        return Value(call_llvm(name, kind, *arguments), np.int32)
    left, right = operands.view(operand), weights.view(operand)
    if is_widening():
        sides = map(neon.halves, (left, right))
        lefts, rights = (zip(*map(neon.halves, side), strict=True) for side in sides)
        return join(list(map(neon.widening_dot, neon.halves(sums), lefts, rights)))
    if cpu.isa == "neon":
        return join(list(map(neon.sdot, *map(neon.halves, (sums, left, right)))))
    name = "llvm.x86.avx2.pmadd.wd" if cpu.isa == "avx2" else "llvm.x86.avx512.pmaddw.d.512"
    # Left free, LLVM would regroup a chain of these additions, and spill the sums.
    return pinned(sums + Value(call_llvm(name, kind, left.ir, right.ir), np.int32))


def load_fixed(address: Word, dtype: DTypeLike = np.int32, count: int = 1) -> Value:
    """Load whole registers that no kernel changes, so that loops need not load it again."""
    value = load(address, count * target().vector_bytes // np.dtype(dtype).itemsize, dtype)
    value.ir.set_metadata("invariant.load", builder().module.add_metadata([]))
    return value


def part(vector: Value, start: int, lanes: int) -> Value:
    """Return some neighbouring lanes. Those past the end hold anything."""
    anything = Value(ir.Constant(vector.ir.type, ir.Undefined), vector.dtype)
    indices = [min(index, vector.lanes) for index in range(start, start + lanes)]
    return shuffle(vector, anything, indices)


def registers(narrow: Value) -> list[Value]:
    """Widen a vector of any length to registers of int32."""
    lanes = target().lanes
    return [part(narrow, at, lanes).astype(np.int32) for at in range(0, narrow.lanes, lanes)]


def interleave(rows: Sequence[Value]) -> Value:
    """Make the operands for `dot` whose lane `i` holds byte `i` of each row."""
    lanes, terms = target().lanes, lane_terms()
    if target().isa == "neon":
        upper, lower = (
            neon.zipped(rows[at % len(rows)], rows[(at + 1) % len(rows)]) for at in (0, 2)
        )
        if is_widening():
            return as_operand(join([upper, lower])).view(np.int32)
        upper, lower = (pinned(each).view(np.int16) for each in (upper, lower))
        return as_operand(neon.zipped(upper, lower).view(rows[0].dtype)).view(np.int32)
    if len(rows) == 1:
        return as_operand(rows[0]).astype(np.int32)
    rows = [*rows, rows[0]][:terms] if len(rows) > 2 else rows
    if len(rows) == 2:
        pairs = as_operand(shuffle(rows[0], rows[1], _transposed(2, lanes)))
        return pairs.view(np.int32) if terms == 2 else pairs.view(np.uint16).astype(np.int32)
    # Whole words cross between blocks, and then bytes move inside each.
    upper, lower = (join(pair).view(np.int32) for pair in (rows[:2], rows[2:]))
    blocks = shuffle(upper, lower, _transposed(4, lanes // 4)).view(rows[0].dtype)
    order = [at + i for at in range(0, blocks.lanes, _BLOCK) for i in _transposed(4, 4)]
    return as_operand(shuffle(blocks, blocks, order)).view(np.int32)


def _transposed(rows: int, columns: int) -> list[int]:
    return [row * columns + column for column in range(columns) for row in range(rows)]


def narrow(values: Sequence[Value], lifts: Sequence[Value], dtype: DTypeLike) -> Value:
    """Add small `lifts` to up to four registers of int32, and saturate them to one of bytes."""
    pairs = [(min(at, len(values) - 1), min(at + 1, len(values) - 1)) for at in (0, 2)]
    halves = [
        lanewise("sadd.sat", *(_pack(each[i], each[j], np.int16) for each in (values, lifts)))
        for i, j in pairs[: (len(values) + 1) // 2]
    ]
    words = _pack(halves[0], halves[-1], dtype).view(np.int32)
    return shuffle(words, words, _transposed(words.lanes // 4, 4)).view(dtype)


def _pack(first: Value, second: Value, dtype: DTypeLike) -> Value:
    """Saturate to half the width. Each block of the result comes from that block of both."""
    isa, limits = target().isa, np.iinfo(dtype)
    if isa == "neon":
        return neon.saturate(first, second, dtype)
    name = {"int16": "packssdw", "int8": "packsswb", "uint8": "packuswb"}[limits.dtype.name]
    name = f"llvm.x86.avx2.{name}" if isa == "avx2" else f"llvm.x86.avx512.{name}.512"
    return Value(call_llvm(name, llvm_type(dtype, 2 * first.lanes), first.ir, second.ir), dtype)


def rounded(real: Value) -> Value:
    """Convert registers of float32 to the nearest int32, ties to even. It must fit."""
    return neon.nearest(real) if target().isa == "neon" else rounded_by_mode(real)


def rounded_by_mode(real: Value) -> Value:
    """As `rounded`, in the mode that `round_down` set."""
    name = f"llvm.lrint.v{real.lanes}i32.v{real.lanes}f32"
    return Value(call_llvm(name, llvm_type(np.int32, real.lanes), real.ir), np.int32)


def round_down(wanted: bool) -> None:
    """Make this thread's float arithmetic round down, or else to the nearest as it must later."""
    call_llvm("llvm.set.rounding", ir.VoidType(), _INT32(3 if wanted else 1))


def look_up(table: Word, indices: Value) -> Value:
    """Map a register of bytes through the 256 at `table`.

    One instruction reads only a piece of the table, and the upper bits choose among the pieces.
    """
    size, pick = _table_instruction()
    indices = indices.view(np.uint8)
    low_bits = indices & (size - 1)

    def from_pieces(start: int, bit: int) -> Value:
        if bit < size:
            return pick(table + start, low_bits)
        lower, upper = (from_pieces(at, bit // 2) for at in (start, start + bit))
        moved = indices.view(np.uint16) << (8 - bit.bit_length())
        return where(moved.view(np.int8) < 0, upper, lower)

    return from_pieces(0, 128)


def _table_instruction() -> tuple[int, Callable[[Word, Value], Value]]:
    cpu = target()

    def call(name: str, *arguments: Value) -> Value:
        return Value(call_llvm(name, arguments[0].ir.type, *(a.ir for a in arguments)), np.uint8)

    def pieces(table: Word, count: int) -> list[Value]:
        return [load_fixed(table + index * cpu.vector_bytes, np.uint8) for index in range(count)]

    def from_two(table: Word, indices: Value) -> Value:
        first, second = pieces(table, 2)
        return call("llvm.x86.avx512.vpermi2var.qi.512", first, indices, second)

    def from_block(table: Word, indices: Value) -> Value:
        block = load(table, _BLOCK, np.uint8)
        repeated = shuffle(block, block, [*range(_BLOCK)] * (cpu.vector_bytes // _BLOCK))
        name = "avx2.pshuf.b" if cpu.isa == "avx2" else "avx512.pshuf.b.512"
        return call(f"llvm.x86.{name}", repeated, indices)

    if cpu.isa == "neon":
        return 64, lambda table, at: call("llvm.aarch64.neon.tbl4.v16i8", *pieces(table, 4), at)
    return (128, from_two) if cpu.has("avx512vbmi") else (_BLOCK, from_block)

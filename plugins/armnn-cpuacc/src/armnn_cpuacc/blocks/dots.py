"""Staged code for sums of products of unsigned codes and signed bytes, four to a lane."""

from __future__ import annotations

import numpy as np

from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, constant, llvm_type
from armnn_cpuacc.jit.vector import call_llvm, in_order, join, shuffle


def _has_dot_product() -> bool:
    return any(map(target().has, ("avx512vnni", "avxvnni", "dotprod")))


def can_multiply(bits: int) -> bool:
    """Without a dot product instruction, sums have 16 bits, which only 4-bit codes cannot fill."""
    return bits <= 4 or _has_dot_product()


def lift(bits: int) -> int:
    """Return what must be taken from each code first. Arm's dot product is of signed bytes."""
    return 128 if bits == 8 and target().isa == "neon" else 0


def start(initial: Value) -> Value:
    """Return the sums to which `add` may add up to 32 products in each lane of `initial`."""
    if _has_dot_product():
        return initial
    return constant(0, np.int16, initial.lanes * (4 if target().isa == "neon" else 2))


def add(sums: Value, codes: Value, operands: Value) -> Value:
    total, size = _add(sums, codes, operands), target().vector_bytes // sums.dtype.itemsize
    registers = (shuffle(total, total, range(at, at + size)) for at in range(0, total.lanes, size))
    return join(list(map(in_order, registers)))


def _add(sums: Value, codes: Value, operands: Value) -> Value:
    cpu, kind = target(), sums.ir.type
    left, right = codes.view(np.int8), operands.view(np.int8)
    if cpu.has("dotprod"):
        name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
        return Value(call_llvm(name, kind, sums.ir, left.ir, right.ir), np.int32)
    if _has_dot_product():
        name = f"llvm.x86.avx512.vpdpbusd.{8 * cpu.vector_bytes}"
        return Value(call_llvm(name, kind, sums.ir, codes.ir, operands.ir), np.int32)
    if cpu.isa == "neon":
        return sums + left.astype(np.int16) * right.astype(np.int16)
    name = "llvm.x86.avx2.pmadd.ub.sw" if cpu.isa == "avx2" else "llvm.x86.avx512.pmaddubs.w.512"
    return sums + Value(call_llvm(name, kind, left.ir, right.ir), np.int16)


def finish(sums: Value, initial: Value) -> Value:
    """Return `initial` and all that was added, as int32."""
    if _has_dot_product():
        return sums
    isa = target().isa
    if isa == "neon":
        return initial + _add_pairs(_add_pairs(sums).astype(np.int32))
    name = "llvm.x86.avx2.pmadd.wd" if isa == "avx2" else "llvm.x86.avx512.pmaddw.d.512"
    ones, kind = constant(1, np.int16, sums.lanes), llvm_type(np.int32, initial.lanes)
    return initial + Value(call_llvm(name, kind, sums.ir, ones.ir), np.int32)


def _add_pairs(vector: Value) -> Value:
    even, odd = (shuffle(vector, vector, range(first, vector.lanes, 2)) for first in (0, 1))
    return even + odd

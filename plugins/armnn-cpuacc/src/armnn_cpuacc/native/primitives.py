"""Staged code that only the runner needs: atomics, indirect calls and the float mode."""

from __future__ import annotations

import numpy as np
from llvmlite import ir

from armnn_cpuacc.jit.kernel import staged
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, Word, as_value, builder
from armnn_cpuacc.jit.vector import call_llvm, pointer

_WORD, _INT32 = ir.IntType(64), ir.IntType(32)
_FLUSH_DENORMALS = 0x8040  # MXCSR's flush-to-zero and denormals-are-zero bits.


@staged
def atomic_read(address: Word) -> Word:
    return Value(builder().load_atomic(pointer(address), "seq_cst", 8, typ=_WORD), np.int64)


@staged
def atomic_add(address: Word, amount: Word) -> Word:
    """Add to a word, and return what it held before."""
    return _atomic("add", address, amount)


@staged
def atomic_swap(address: Word, value: Word) -> Word:
    return _atomic("xchg", address, value)


def _atomic(operation: str, address: Word, operand: Word) -> Value:
    before = builder().atomic_rmw(operation, pointer(address), as_value(operand).ir, "seq_cst")
    return Value(before, np.int64)


@staged
def invoke(function: Word, *arguments: Word) -> None:
    """Call the C function at an address."""
    signature = ir.FunctionType(ir.VoidType(), [_WORD] * len(arguments))
    callee = builder().inttoptr(function.ir, signature.as_pointer())
    builder().call(callee, [as_value(argument).ir for argument in arguments])


@staged
def pause() -> None:
    """Tell the core that this is a spin loop."""
    if target().isa == "neon":
        call_llvm("llvm.aarch64.hint", ir.VoidType(), _INT32(1))
    else:
        call_llvm("llvm.x86.sse2.pause", ir.VoidType())


@staged
def flush_denormals() -> Word:
    """Treat denormals as zero, and return the mode to restore. They cost Intel 100 cycles each."""
    if target().isa == "neon":
        return 0
    with builder().goto_entry_block():
        slot = builder().alloca(_INT32)
    call_llvm("llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
    mode = Value(builder().load(slot), np.int32).astype(np.int64)
    set_float_mode(mode | _FLUSH_DENORMALS)
    return mode


@staged
def set_float_mode(mode: Word) -> None:
    if target().isa != "neon":
        with builder().goto_entry_block():
            slot = builder().alloca(_INT32)
        builder().store(mode.astype(np.int32).ir, slot)
        call_llvm("llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)

"""The vector layer: memory access and lane-wise operations, the same on every instruction set.

Everything here is staged code, callable from a kernel or from another staged function. Addresses
are plain integers and need no alignment. A `count` limits an access to the first lanes, and
memory past them is not touched.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from armnn_cpuacc.jit.kernel import staged
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import (
    Value,
    Word,
    as_value,
    builder,
    constant,
    emitting_to,
    llvm_type,
    splat,
    unify,
)

_POINTER = ir.PointerType()
_INT32 = ir.IntType(32)


def pointer(address: Word) -> ir.Value:
    return builder().inttoptr(as_value(address).ir, _POINTER)


def call_llvm(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic by its full name."""
    module = builder().module
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = module.globals.get(name) or ir.Function(module, signature, name)
    return builder().call(function, arguments)


def lanewise(name: str, *operands: Any) -> Value:
    """Apply an overloaded LLVM intrinsic, such as "sqrt", whose result is like its operands."""
    values = unify(*operands)
    first = values[0]
    arguments = [value.ir for value in values]
    return Value(call_llvm(f"llvm.{name}.{_suffix(first)}", first.ir.type, *arguments), first.dtype)


def _suffix(value: Value) -> str:
    element = f"{'f' if value.dtype.kind == 'f' else 'i'}{8 * value.dtype.itemsize}"
    return f"v{value.lanes}{element}" if value.is_vector else element


@staged
def read(address: Word, dtype: DTypeLike = np.int64) -> Word:
    """Load one scalar."""
    return Value(builder().load(pointer(address), typ=llvm_type(dtype), align=1), dtype)


@staged
def entry(table: Word, index: Word) -> Word:
    """Load one word of an int64 table that no kernel changes."""
    word = read(table + 8 * index)
    word.ir.set_metadata("invariant.load", builder().module.add_metadata([]))
    return word


@staged
def on_stack(size: int) -> Word:
    """Return the address of `size` bytes, which last until the function that asks returns.

    So a staged function may not return them. A kernel may ask, if `size` is a plain constant.
    """
    with builder().goto_entry_block():
        slot = builder().alloca(ir.ArrayType(ir.IntType(8), size))
    slot.align = target().vector_bytes
    return Value(builder().ptrtoint(slot, ir.IntType(64)), np.int64)


def broadcast(address: Word, lanes: int, dtype: DTypeLike = np.float32) -> Value:
    """Load one scalar into every lane."""
    return splat(read(address, dtype), lanes)


def load(
    address: Word, lanes: int, dtype: DTypeLike = np.float32, count: Word | None = None
) -> Value:
    """Load a vector. Lanes from `count` on are zero; `count` may be negative or past `lanes`."""
    kind = llvm_type(dtype, lanes)
    if count is None:
        return Value(builder().load(pointer(address), typ=kind, align=1), dtype)

    def masked(address: Value, count: Value) -> Value:
        zeros = constant(0, dtype, lanes)
        name = f"llvm.masked.load.{_suffix(zeros)}.p0"
        mask = first_lanes(count, lanes).ir
        return Value(call_llvm(name, kind, pointer(address), _INT32(1), mask, zeros.ir), dtype)

    if _has_masks(dtype):
        return masked(address, count)
    name = f"load.{lanes}.{np.dtype(dtype)}"
    with builder().goto_entry_block():
        slot = builder().alloca(kind)
    with builder().if_else((as_value(count) >= lanes).ir, likely=True) as (whole, part):
        with whole:
            builder().store(load(address, lanes, dtype).ir, slot)
        with part:
            builder().store(_out_of_line(name, kind, masked, address, count), slot)
    return Value(builder().load(slot), dtype)


@staged
def store(address: Word, value: Word, count: Word | None = None) -> None:
    """Store a scalar, a vector, or a vector's first `count` lanes."""

    def masked(address: Value, value: Value, count: Value) -> None:
        name = f"llvm.masked.store.{_suffix(value)}.p0"
        mask = first_lanes(count, value.lanes).ir
        call_llvm(name, ir.VoidType(), value.ir, pointer(address), _INT32(1), mask)

    if count is None:
        builder().store(as_value(value).ir, pointer(address), align=1)
    elif _has_masks(value.dtype):
        masked(address, value, count)
    else:
        name = f"store.{value.lanes}.{value.dtype}"
        is_whole = as_value(count) >= value.lanes
        with builder().if_else(is_whole.ir, likely=True) as (whole, part):
            with whole:
                store(address, value)
            with part:
                _out_of_line(name, ir.VoidType(), masked, address, value, count)


def first_lanes(count: Word, lanes: int) -> Value:
    """Return a mask that is true in the first `count` lanes."""
    bounded = minimum(count, lanes).astype(np.int32)
    return constant(range(lanes), np.int32, lanes) < bounded


def _has_masks(dtype: DTypeLike) -> bool:
    return target().isa == "avx512" or (target().isa == "avx2" and np.dtype(dtype).itemsize >= 4)


def _out_of_line(name: str, result: ir.Type, body: Callable[..., Any], *operands: Any) -> ir.Value:
    """Call `body` as a real function: without masks it is a branch per lane, too long to repeat."""
    module = builder().module
    values = [as_value(operand) for operand in operands]
    if name not in module.globals:
        function = ir.Function(module, ir.FunctionType(result, [v.ir.type for v in values]), name)
        function.linkage = "internal"
        function.attributes.add("noinline")
        function.attributes.add("cold")
        with emitting_to(ir.IRBuilder(function.append_basic_block())):
            answer = body(*(Value(a, v.dtype) for a, v in zip(function.args, values, strict=True)))
            if answer is None:
                builder().ret_void()
            else:
                builder().ret(answer.ir)
    return builder().call(module.globals[name], [value.ir for value in values])


@staged
def prefetch(address: Word, level: int = 2) -> None:
    """Start fetching a line into the cache of that level. Any address is safe."""
    read_data = [_INT32(0), _INT32(4 - level), _INT32(1)]
    call_llvm("llvm.prefetch.p0", ir.VoidType(), pointer(address), *read_data)


@staged
def fma(left: Any, right: Any, addend: Any) -> Value:
    return lanewise("fma", left, right, addend)


@staged
def where(condition: Value, if_true: Any, if_false: Any) -> Value:
    if_true, if_false = unify(if_true, if_false)
    if condition.is_vector and not if_true.is_vector:
        if_true, if_false = splat(if_true, condition.lanes), splat(if_false, condition.lanes)
    return Value(builder().select(condition.ir, if_true.ir, if_false.ir), if_true.dtype)


@staged
def maximum(value: Any, bound: Any) -> Value:
    """Return the larger, in one instruction. A NaN in `value` stays; one in `bound` may not."""
    value, bound = unify(value, bound)
    if value.dtype.kind == "f" and target().isa == "neon":
        return lanewise("maximum", value, bound)
    return where(bound > value, bound, value)


@staged
def minimum(value: Any, bound: Any) -> Value:
    """Return the smaller, treating NaN as `maximum` does."""
    value, bound = unify(value, bound)
    if value.dtype.kind == "f" and target().isa == "neon":
        return lanewise("minimum", value, bound)
    return where(bound < value, bound, value)


def clamp(value: Any, low: Any, high: Any) -> Value:
    return minimum(maximum(value, low), high)


def shuffle(first: Value, second: Value, indices: Sequence[int]) -> Value:
    """Pick lanes of the two vectors laid end to end."""
    mask = constant(list(indices), np.int32, len(indices))
    return Value(builder().shuffle_vector(first.ir, second.ir, mask.ir), first.dtype)


def join(vectors: Sequence[Value]) -> Value:
    """Lay vectors of one size end to end, repeating the last until they number a power of two."""
    while len(vectors) > 1:
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [shuffle(first, second, range(2 * first.lanes)) for first, second in pairs]
    return vectors[0]


def lane(vector: Value, index: int) -> Value:
    return Value(builder().extract_element(vector.ir, _INT32(index)), vector.dtype)


def across_lanes(combine: Callable[[Value, Value], Value], vector: Value) -> Value:
    """Fold a vector to a scalar, half against half."""
    while vector.lanes > 1:
        half = vector.lanes // 2
        low, high = (shuffle(vector, vector, range(start, start + half)) for start in (0, half))
        vector = combine(low, high)
    return lane(vector, 0)


def transpose(rows: Sequence[Value]) -> list[Value]:
    """Transpose a square of vectors, by interleaving its halves log2(lanes) times."""
    size = len(rows)
    half = size // 2
    low = [index for position in range(half) for index in (position, size + position)]
    high = [index + half for index in low]
    for _ in range(size.bit_length() - 1):
        rows = [shuffle(rows[i], rows[half + i], part) for i in range(half) for part in (low, high)]
    return list(rows)


def when(condition: Value) -> AbstractContextManager[None]:
    """Make the block's stores conditional. Values made inside may not be used after it."""
    return builder().if_then(condition.ir, likely=True)  # type: ignore[no-any-return]


def in_order(vector: Value) -> Value:
    """Have a vector computed here, after the last one so marked and before any later load.

    Left alone, LLVM may start all of an unrolled tile's loads at once, and spill them.
    """
    if vector.lanes * vector.dtype.itemsize < 16:
        return vector
    return _through_register(vector, side_effect=True)


def pinned(vector: Value) -> Value:
    """Keep LLVM from merging the instructions that make a vector with those that use it."""
    return _through_register(vector, side_effect=False)


def opaque(word: Value) -> Value:
    """Hide where a word came from, so that LLVM keeps it in a register as it is.

    Otherwise it derives every address of an unrolled tile ahead of the loop, and spills them.
    """
    return _through_register(word, side_effect=False)


def _through_register(value: Value, *, side_effect: bool) -> Value:
    """Pass a value through inline assembly that is empty, which LLVM cannot see into."""
    vector_register = "w" if target().isa == "neon" else "v"
    constraint = f"={vector_register if value.is_vector else 'r'},0"
    signature = ir.FunctionType(value.ir.type, [value.ir.type])
    return Value(builder().asm(signature, "", constraint, [value.ir], side_effect), value.dtype)

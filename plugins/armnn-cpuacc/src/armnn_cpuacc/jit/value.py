"""`Value`: a scalar or vector in a register, whose operators emit LLVM instructions."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

Word: TypeAlias = Any
"""A number or address: an `int` or `Address` in a table, a `Value` in staged code, and a plain
number in a kernel."""

_builder: ContextVar[ir.IRBuilder] = ContextVar("builder")


def builder() -> ir.IRBuilder:
    """Return the LLVM builder that staged code is writing to."""
    return _builder.get()


@contextlib.contextmanager
def emitting_to(destination: ir.IRBuilder) -> Iterator[None]:
    token = _builder.set(destination)
    try:
        yield
    finally:
        _builder.reset(token)


def llvm_type(dtype: DTypeLike, lanes: int | None = None) -> ir.Type:
    return _llvm_type(np.dtype(dtype), lanes)


@functools.cache
def _llvm_type(dtype: np.dtype[Any], lanes: int | None) -> ir.Type:
    if dtype.kind == "f":
        element = {2: ir.HalfType, 4: ir.FloatType, 8: ir.DoubleType}[dtype.itemsize]()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return element if lanes is None else ir.VectorType(element, lanes)


def _arithmetic(floating: str, signed: str, unsigned: str = "") -> Callable[[Any, Any], Value]:
    def operator(left: Any, right: Any) -> Value:
        left, right = unify(left, right)
        name = {"f": floating, "i": signed}.get(left.dtype.kind, unsigned or signed)
        return Value(getattr(builder(), name)(left.ir, right.ir), left.dtype)

    return operator


def _reflected(operator: Callable[[Any, Any], Value]) -> Callable[[Any, Any], Value]:
    return lambda right, left: operator(left, right)


def _comparison(symbol: str) -> Callable[[Any, Any], Value]:
    def operator(left: Any, right: Any) -> Value:
        left, right = unify(left, right)
        floating = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        name = {"f": floating, "i": "icmp_signed"}.get(left.dtype.kind, "icmp_unsigned")
        return Value(getattr(builder(), name)(symbol, left.ir, right.ir), np.bool_)

    return operator


class Value:
    """A number or vector known only at run time. Operators work lane by lane.

    A Python number or a scalar `Value` beside a vector is repeated in every lane. Integer
    arithmetic wraps, and `//` and `%` truncate as in C.
    """

    __array_ufunc__ = None  # A NumPy scalar on the left must defer to our operators.

    def __init__(self, value: ir.Value, dtype: DTypeLike) -> None:
        self.ir = value
        self.dtype = np.dtype(dtype)
        self.lanes: int = getattr(value.type, "count", 1)
        self.is_vector = isinstance(value.type, ir.VectorType)

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __and__ = __rand__ = _arithmetic("", "and_")
    __or__ = __ror__ = _arithmetic("", "or_")
    __xor__ = __rxor__ = _arithmetic("", "xor")
    __sub__ = _arithmetic("fsub", "sub")
    __truediv__ = _arithmetic("fdiv", "")
    __floordiv__ = _arithmetic("", "sdiv", "udiv")
    __mod__ = _arithmetic("frem", "srem", "urem")
    __lshift__ = _arithmetic("", "shl")
    __rshift__ = _arithmetic("", "ashr", "lshr")
    __rsub__ = _reflected(__sub__)
    __rtruediv__ = _reflected(__truediv__)
    __rlshift__ = _reflected(__lshift__)
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")
    differs = _comparison("!=")

    def __neg__(self) -> Value:
        negate = builder().fneg if self.dtype.kind == "f" else builder().neg
        return Value(negate(self.ir), self.dtype)

    def __invert__(self) -> Value:
        return Value(builder().not_(self.ir), self.dtype)

    def __bool__(self) -> bool:
        raise TypeError("a Value is unknown while compiling: use where(), or branch in the kernel")

    def astype(self, dtype: DTypeLike) -> Value:
        """Convert each lane as C does: floats truncate, and narrowed integers wrap."""
        old, new = self.dtype, np.dtype(dtype)
        wanted = llvm_type(new, self.lanes if self.is_vector else None)
        if old.kind == new.kind == "f":
            name = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        elif old.kind == "f":
            name = "fptosi" if new.kind == "i" else "fptoui"
        elif new.kind == "f":
            name = "sitofp" if old.kind == "i" else "uitofp"
        elif new.itemsize < old.itemsize:
            name = "trunc"
        else:
            name = "sext" if old.kind == "i" else "zext"
        return Value(getattr(builder(), name)(self.ir, wanted), new)

    def view(self, dtype: DTypeLike) -> Value:
        """Reinterpret the bits; the number of lanes follows the element size."""
        lanes = self.lanes * self.dtype.itemsize // np.dtype(dtype).itemsize
        wanted = llvm_type(dtype, lanes if self.is_vector or lanes > 1 else None)
        return Value(builder().bitcast(self.ir, wanted), dtype)


def constant(number: Any, dtype: DTypeLike, lanes: int | None = None) -> Value:
    """Return a scalar, or a vector of one repeated number or of a sequence of `lanes` numbers."""
    numbers = np.asarray(number).astype(dtype)
    return Value(_constant(numbers.tobytes(), numbers.dtype, lanes), dtype)


@functools.lru_cache(4096)  # llvmlite is slow to make a constant, and slower to print it.
def _constant(data: bytes, dtype: np.dtype[Any], lanes: int | None) -> ir.Constant:
    numbers = np.broadcast_to(np.frombuffer(data, dtype), lanes or 1).tolist()
    return ir.Constant(llvm_type(dtype, lanes), numbers if lanes else numbers[0])


def splat(scalar: Value, lanes: int) -> Value:
    """Repeat a scalar in every lane."""
    empty = ir.Constant(llvm_type(scalar.dtype, lanes), ir.Undefined)
    first = builder().insert_element(empty, scalar.ir, ir.IntType(32)(0))
    zeros = ir.Constant(llvm_type(np.int32, lanes), None)
    return Value(builder().shuffle_vector(first, empty, zeros), scalar.dtype)


def as_value(operand: Any) -> Value:
    """Make a Python number a scalar: a bool, an int64 or a float32."""
    if isinstance(operand, Value):
        return operand
    dtypes = {bool: np.bool_, int: np.int64, float: np.float32}
    return constant(operand, dtypes.get(type(operand), type(operand)))


def unify(*operands: Any) -> list[Value]:
    """Bring Python numbers and scalars to the dtype and width of the widest operand."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    model = max(values or [as_value(operands[0])], key=lambda value: value.is_vector)
    lanes = model.lanes if model.is_vector else None

    def widen(operand: Any) -> Value:
        if not isinstance(operand, Value):
            return constant(operand, model.dtype, lanes)
        if lanes and not operand.is_vector:
            return splat(operand.astype(model.dtype), lanes)
        return operand

    return [widen(operand) for operand in operands]

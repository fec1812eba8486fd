"""Operators that treat each element alone. Their inputs broadcast as NumPy's do."""

import math
from enum import auto
from typing import Any

import attrs
import numpy as np

from armnn.graph import Builder, Operator, Tensor, broadcast, refuse_if
from armnn.graph.tensor import as_dtype
from armnn.ops._checks import (
    UNBOUNDED,
    Bounds,
    Choice,
    require_range,
    require_real,
    require_same_dtype,
)
from armnn.ops.quantization import Rounding


class _Kind(Choice):
    @property
    def label(self) -> str:
        return self.title().replace("_", "")


class UnaryKind(_Kind):
    ABS = auto()
    NEG = auto()
    SIGN = auto()
    NOT = auto()  # Logical for booleans, bitwise for integers.
    FLOOR = auto()
    CEIL = auto()
    ROUND = auto()  # Halves go to the even neighbour.
    SQRT = auto()
    RSQRT = auto()
    RECIPROCAL = auto()
    EXP = auto()
    EXPM1 = auto()
    LOG = auto()
    LOG1P = auto()
    ERF = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    ASIN = auto()
    ACOS = auto()
    ATAN = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ASINH = auto()
    ACOSH = auto()
    ATANH = auto()
    SIGMOID = auto()
    SOFTPLUS = auto()
    HARD_SIGMOID = auto()  # clip(alpha * x + beta, 0, 1)
    HARD_SWISH = auto()  # x * clip(x / 6 + 1 / 2, 0, 1)
    LEAKY_RELU = auto()  # alpha * x below zero
    ELU = auto()  # alpha * (exp(x) - 1) below zero
    GELU = auto()
    GELU_TANH = auto()


class BinaryKind(_Kind):
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()  # Integers are truncated towards zero.
    FLOOR_DIV = auto()
    FLOOR_MOD = auto()  # The divisor's sign.
    TRUNCATED_MOD = auto()  # The dividend's sign.
    POW = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    SQUARED_DIFFERENCE = auto()
    PRELU = auto()  # a * b where a is below zero
    ATAN2 = auto()
    AND = auto()  # These three are logical for booleans, bitwise for integers.
    OR = auto()
    XOR = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()


class CompareKind(_Kind):
    EQUAL = auto()
    NOT_EQUAL = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    GREATER = auto()
    GREATER_EQUAL = auto()


_EXACT_ON_INTEGERS = frozenset({"abs", "neg", "sign", "floor", "ceil", "round"})
_BITWISE = frozenset({"not", "and", "or", "xor", "shift_left", "shift_right"})


def _require_bits(*tensors: Tensor) -> None:
    is_real = any(x.dtype.kind == "f" or x.quantization for x in tensors)
    refuse_if(is_real, "it takes booleans or plain integers, not float or quantised numbers")


@attrs.frozen
class Unary(Operator):
    kind: UnaryKind = attrs.field(converter=UnaryKind)
    alpha: float = 0.0
    beta: float = 0.0

    @property
    def label(self) -> str:
        return self.kind.label

    def infer(self, x: Tensor) -> Tensor:
        if self.kind in _BITWISE:
            _require_bits(x)
        elif self.kind not in _EXACT_ON_INTEGERS or x.dtype.kind == "b":
            require_real(x)
        return x.like()

    def decompose(self, builder: Builder, x: Tensor) -> Tensor | None:
        if self.kind is not UnaryKind.GELU or x.quantization:
            return None
        multiply, add = Binary(BinaryKind.MUL), Binary(BinaryKind.ADD)
        half, one, root_half = (builder.constant(c, x.dtype) for c in (0.5, 1, math.sqrt(0.5)))
        erf = builder.apply(Unary(UnaryKind.ERF), builder.apply(multiply, x, root_half))
        gate = builder.apply(multiply, builder.apply(add, erf, one), half)
        return builder.apply(multiply, x, gate)


@attrs.frozen
class Binary(Operator):
    kind: BinaryKind = attrs.field(converter=BinaryKind)
    clamp: Bounds = UNBOUNDED
    rounding: Rounding = attrs.field(default=Rounding.DOUBLE, converter=Rounding)

    @property
    def label(self) -> str:
        return self.kind.label

    def infer(self, a: Tensor, b: Tensor) -> Tensor:
        require_same_dtype(a, b)
        require_range(*self.clamp)
        if self.kind in _BITWISE:
            _require_bits(a, b)
        return a.like(broadcast(a.shape, b.shape))


@attrs.frozen
class Compare(Operator):
    kind: CompareKind = attrs.field(converter=CompareKind)

    @property
    def label(self) -> str:
        return self.kind.label

    def infer(self, a: Tensor, b: Tensor) -> Tensor:
        require_same_dtype(a, b)
        return Tensor(broadcast(a.shape, b.shape), np.bool_)


@attrs.frozen
class Clamp(Operator):
    """Limits each value to [low, high]. The default is ReLU."""

    low: float = 0.0
    high: float = math.inf

    def infer(self, x: Tensor) -> Tensor:
        require_range(self.low, self.high)
        return x.like()


@attrs.frozen
class Select(Operator):
    """`a` where `condition` holds, else `b`."""

    def infer(self, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
        refuse_if(condition.dtype != np.bool_, "the condition must be boolean")
        require_same_dtype(a, b)
        return a.like(broadcast(condition.shape, a.shape, b.shape))


@attrs.frozen
class Cast(Operator):
    """Converts the stored numbers, whatever their quantisation. Floats are truncated."""

    dtype: np.dtype[Any] = attrs.field(converter=as_dtype)

    def infer(self, x: Tensor) -> Tensor:
        return Tensor(x.shape, self.dtype)


@attrs.frozen
class Bitcast(Operator):
    """The same bytes, read as `dtype`. A narrower one adds a last axis; a wider one uses it up."""

    dtype: np.dtype[Any] = attrs.field(converter=as_dtype)

    def infer(self, x: Tensor) -> Tensor:
        old, new = x.dtype.itemsize, self.dtype.itemsize
        refuse_if("b" in (x.dtype.kind, self.dtype.kind), "booleans have no fixed bits")
        if new <= old:
            return Tensor((*x.shape, old // new) if new < old else x.shape, self.dtype)
        refuse_if(x.rank < 1 or x.shape[-1] != new // old, f"the last size must be {new // old}")
        return Tensor(x.shape[:-1], self.dtype)

"""Operators that treat each element alone."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from armnn import ops
from armnn.errors import InvalidArgumentError
from armnn.graph import Array, Node
from armnn.ops import BinaryKind, CompareKind, UnaryKind
from armnn_cpuref.registry import if_rescaled, kernel, never


def clamped(x: Array, bounds: ops.Bounds) -> Array:
    """`x` limited to real bounds. NaN stays NaN."""
    if bounds == ops.UNBOUNDED:
        return x
    low, high = bounds
    if x.dtype.kind in "iu":  # Float bounds would take 64-bit integers through floats.
        least, most = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
        low, high = (int(min(max(bound, least), most)) for bound in bounds)
    return np.asarray(np.clip(x, low, high))


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def erf(x: Array) -> Array:
    """NumPy has none. Doubles go through `math`, one at a time; singles through a table."""
    if x.dtype == np.float64:
        return np.asarray(np.vectorize(math.erf, otypes=[np.float64])(x))
    places = np.minimum(np.abs(x, dtype=np.float64), _ERF_END) * _ERF_STEPS
    below = np.nan_to_num(places).astype(np.int32)
    values = _ERF[below] + (places - below) * _ERF_SLOPES[below]
    return np.asarray(np.copysign(values, x), x.dtype)


# Straight lines between points this close are off by less than float32 can tell.
_ERF_END, _ERF_STEPS = 4, 4096
_ERF = np.array([math.erf(step / _ERF_STEPS) for step in range(_ERF_END * _ERF_STEPS + 2)])
_ERF_SLOPES = np.diff(_ERF)


def _gelu_tanh(x: Array) -> Array:
    return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))))


def _keeping_integers(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    return lambda x: function(x) if x.dtype.kind == "f" else x


_UNARY: dict[UnaryKind, Callable[[Array], Any]] = {
    UnaryKind.ABS: np.abs,
    UnaryKind.NEG: np.negative,
    UnaryKind.SIGN: np.sign,
    UnaryKind.NOT: np.invert,
    UnaryKind.FLOOR: _keeping_integers(np.floor),
    UnaryKind.CEIL: _keeping_integers(np.ceil),
    UnaryKind.ROUND: _keeping_integers(np.rint),
    UnaryKind.SQRT: np.sqrt,
    UnaryKind.RSQRT: lambda x: 1 / np.sqrt(x),
    UnaryKind.RECIPROCAL: np.reciprocal,
    UnaryKind.EXP: np.exp,
    UnaryKind.EXPM1: np.expm1,
    UnaryKind.LOG: np.log,
    UnaryKind.LOG1P: np.log1p,
    UnaryKind.ERF: erf,
    UnaryKind.SIN: np.sin,
    UnaryKind.COS: np.cos,
    UnaryKind.TAN: np.tan,
    UnaryKind.ASIN: np.arcsin,
    UnaryKind.ACOS: np.arccos,
    UnaryKind.ATAN: np.arctan,
    UnaryKind.SINH: np.sinh,
    UnaryKind.COSH: np.cosh,
    UnaryKind.TANH: np.tanh,
    UnaryKind.ASINH: np.arcsinh,
    UnaryKind.ACOSH: np.arccosh,
    UnaryKind.ATANH: np.arctanh,
    UnaryKind.SIGMOID: sigmoid,
    UnaryKind.SOFTPLUS: lambda x: np.logaddexp(x, 0),
    UnaryKind.HARD_SWISH: lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    UnaryKind.GELU: lambda x: x / 2 * (1 + erf(x * math.sqrt(0.5))),
    UnaryKind.GELU_TANH: _gelu_tanh,
}


def unary_function(op: ops.Unary, x: Array) -> Array:
    match op.kind:
        case UnaryKind.HARD_SIGMOID:
            return np.asarray(np.clip(op.alpha * x + op.beta, 0, 1))
        case UnaryKind.LEAKY_RELU:
            return np.where(x < 0, op.alpha * x, x)
        case UnaryKind.ELU:
            return np.where(x < 0, op.alpha * np.expm1(x), x)
    return np.asarray(_UNARY[op.kind](x))


@kernel(ops.Unary)
def unary(node: Node, x: Array) -> Array:
    return unary_function(cast(ops.Unary, node.op), x)


def divide(a: Array, b: Array) -> Any:
    """Integers are truncated."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _floor_divide(a: Array, b: Array) -> Any:
    """In float32, a quotient just short of a whole number would round up to it."""
    return np.floor(np.divide(a, b, dtype=np.float64)) if a.dtype.kind == "f" else a // b


def _power(base: Array, exponent: Array) -> Any:
    if base.dtype.kind != "i":
        return np.power(base, exponent)
    # NumPy refuses negative powers of integers. Truncated, they are 0 but for 1 and -1.
    power = np.power(base, np.where(exponent < 0, exponent % 2, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, power)


_BINARY: dict[BinaryKind, Callable[[Array, Array], Any]] = {
    BinaryKind.ADD: np.add,
    BinaryKind.SUB: np.subtract,
    BinaryKind.MUL: np.multiply,
    BinaryKind.DIV: divide,
    BinaryKind.FLOOR_DIV: _floor_divide,
    BinaryKind.FLOOR_MOD: np.mod,
    BinaryKind.TRUNCATED_MOD: np.fmod,
    BinaryKind.POW: _power,
    BinaryKind.MAXIMUM: np.maximum,
    BinaryKind.MINIMUM: np.minimum,
    BinaryKind.SQUARED_DIFFERENCE: lambda a, b: np.square(a - b),
    BinaryKind.PRELU: lambda a, b: np.where(a < 0, a * b, a),
    BinaryKind.ATAN2: np.arctan2,
    BinaryKind.AND: np.bitwise_and,
    BinaryKind.OR: np.bitwise_or,
    BinaryKind.XOR: np.bitwise_xor,
    BinaryKind.SHIFT_LEFT: np.left_shift,
    BinaryKind.SHIFT_RIGHT: np.right_shift,
}
_DIVISIONS = {BinaryKind.DIV, BinaryKind.FLOOR_DIV, BinaryKind.FLOOR_MOD, BinaryKind.TRUNCATED_MOD}


def binary_function(op: ops.Binary, a: Array, b: Array) -> Array:
    if a.dtype == np.bool_:
        a, b = a.view(np.int8), b.view(np.int8)
    if op.kind in _DIVISIONS and a.dtype.kind != "f" and a.size and not b.all():
        raise InvalidArgumentError("an integer is divided by zero")
    return clamped(np.asarray(_BINARY[op.kind](a, b)), op.clamp)


@kernel(ops.Binary)
def binary(node: Node, a: Array, b: Array) -> Array:
    return binary_function(cast(ops.Binary, node.op), a, b)


COMPARISONS: dict[CompareKind, Callable[[Array, Array], Any]] = {
    CompareKind.EQUAL: np.equal,
    CompareKind.NOT_EQUAL: np.not_equal,
    CompareKind.LESS: np.less,
    CompareKind.LESS_EQUAL: np.less_equal,
    CompareKind.GREATER: np.greater,
    CompareKind.GREATER_EQUAL: np.greater_equal,
}


@kernel(ops.Compare)
def compare(node: Node, a: Array, b: Array) -> Array:
    return np.asarray(COMPARISONS[cast(ops.Compare, node.op).kind](a, b))


@kernel(ops.Clamp)
def clamp(node: Node, x: Array) -> Array:
    op = cast(ops.Clamp, node.op)
    return clamped(x, (op.low, op.high))


@kernel(ops.Select, declines=if_rescaled)
def select(node: Node, condition: Array, a: Array, b: Array) -> Array:
    return np.where(condition, a, b)


@kernel(ops.Cast, declines=never)
def convert(node: Node, x: Array) -> Array:
    if x.dtype.kind == "f" and node.output.dtype == np.uint32:
        x = x.astype(np.int64)  # Out of range, NumPy's own result depends on the position.
    return x.astype(node.output.dtype, copy=False)


@kernel(ops.Bitcast, declines=never)
def bitcast(node: Node, x: Array) -> Array:
    return x.astype(node.inputs[0].dtype).ravel().view(node.output.dtype)

"""Element-wise float operators as OpenCL C expressions, which nest."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import attrs

from armnn import ops
from armnn.graph import Operator, Tensor
from armnn.ops import BinaryKind, UnaryKind


@attrs.frozen(cache_hash=True)
class Formula:
    text: str
    """In terms of `{0}`, `{1}`..., which are all of type `Vector`: `WIDTH` floats."""
    operands: tuple[Expression, ...] = ()


Expression: TypeAlias = Formula | Tensor | float

RESULT = Formula("result")
"""What the kernel itself has computed."""

LOOK_UP = "look up"
"""The text of a formula that the epilogue spells itself."""

MOMENT, JOINED = "moment", "joined"
"""Likewise."""

_BUILT_IN = "sqrt rsqrt exp log erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"

# After the operand come alpha and beta.
_UNARY = {
    **{UnaryKind(name): name + "({0})" for name in _BUILT_IN.split()},
    UnaryKind.ABS: "fabs({0})",
    UnaryKind.NEG: "-{0}",
    UnaryKind.SIGN: "isnan({0}) ? {0} : sign({0})",
    UnaryKind.FLOOR: "floor({0})",
    UnaryKind.CEIL: "ceil({0})",
    UnaryKind.ROUND: "rint({0})",
    UnaryKind.RECIPROCAL: "QUOTIENT(WIDTH, (Vector)1, {0})",
    UnaryKind.SIGMOID: "SIGMOID({0})",
    UnaryKind.SOFTPLUS: "fmax({0}, 0.0f) + log1p(exp(-fabs({0})))",
    UnaryKind.HARD_SIGMOID: "CLAMP(WIDTH, {0} * {1} + {2}, (Vector)0, (Vector)1)",
    UnaryKind.HARD_SWISH: "{0} * CLAMP(WIDTH, {0} * (1.0f / 6) + 0.5f, (Vector)0, (Vector)1)",
    UnaryKind.LEAKY_RELU: "{0} < 0.0f ? {0} * {1} : {0}",
    UnaryKind.ELU: "{0} < 0.0f ? {1} * expm1({0}) : {0}",
    UnaryKind.GELU: "{0} * fabs(step(0.0f, {0}) - NORMAL_TAIL(fabs({0})))",
    UnaryKind.GELU_TANH: "{0} * SIGMOID(1.5957691216f * {0} * (1.0f + 0.044715f * {0} * {0}))",
}

_BINARY = {
    BinaryKind.ADD: "{0} + {1}",
    BinaryKind.SUB: "{0} - {1}",
    BinaryKind.MUL: "{0} * {1}",
    BinaryKind.DIV: "QUOTIENT(WIDTH, {0}, {1})",
    BinaryKind.POW: "pow({0}, {1})",
    BinaryKind.MAXIMUM: "({0} > {1} || isnan({0})) ? {0} : {1}",
    BinaryKind.MINIMUM: "({0} < {1} || isnan({0})) ? {0} : {1}",
    BinaryKind.SQUARED_DIFFERENCE: "({0} - {1}) * ({0} - {1})",
    BinaryKind.PRELU: "{0} < 0.0f ? {0} * {1} : {0}",
    BinaryKind.ATAN2: "atan2({0}, {1})",
}


def formula_of(op: Operator, *operands: Expression) -> Expression | None:
    """`op` over float operands, or None if it is not element-wise or has no formula."""
    match op:
        case ops.Unary(kind) if kind in _UNARY:
            return Formula(_UNARY[kind], (*operands, float(op.alpha), float(op.beta)))
        case ops.Binary(kind) if kind in _BINARY:
            return clamped(Formula(_BINARY[kind], operands), *op.clamp)
        case ops.Clamp(low, high):
            return clamped(operands[0], low, high)
    return None


def added(a: Expression, b: Expression) -> Expression:
    return Formula(_BINARY[BinaryKind.ADD], (a, b))


def looked_up(table: Tensor, indices: Tensor, *, wraps: bool) -> Expression:
    """Rows of a matrix, as `Gather` picks them."""
    return Formula(LOOK_UP, (table, indices, float(wraps)))


def joined(parts: Iterable[Tensor]) -> Expression:
    """Tensors of one type, side by side on their last axis."""
    return Formula(JOINED, tuple(parts))


def normalized(x: Tensor, moments: Tensor, gain: Tensor, shift: Tensor) -> Expression:
    """A layer norm, where `moments` has the mean and the reciprocal deviation of each row."""
    mean, scale = (Formula(MOMENT, (moments, column)) for column in (0.0, 1.0))
    return Formula("({0} - {1}) * {2} * {3} + {4}", (x, mean, scale, gain, shift))


def clamped(x: Expression, low: float, high: float) -> Expression:
    if (low, high) == (-math.inf, math.inf):
        return x
    if high == math.inf:
        return Formula("AT_LEAST(WIDTH, {0}, {1})", (x, float(low)))
    return Formula("CLAMP(WIDTH, {0}, {1}, {2})", (x, float(low), float(high)))


def substituted(expression: Expression, changes: Mapping[Expression, Expression]) -> Expression:
    made = dict(changes)
    for term in terms(expression):
        if isinstance(term, Formula) and term not in changes:
            made[term] = Formula(term.text, tuple(made.get(x, x) for x in term.operands))
    return made.get(expression, expression)


def terms(expression: Expression) -> Iterable[Expression]:
    """The expression and everything in it, each once, operands first."""
    found: dict[Expression, None] = {}

    def visit(term: Expression) -> None:
        if term not in found:
            for operand in term.operands if isinstance(term, Formula) else ():
                visit(operand)
            found[term] = None

    visit(expression)
    return found


def fetches(expression: Expression) -> bool:
    """Whether it looks up or joins tensors, which then need not broadcast to its result."""
    return any(x.text in (LOOK_UP, JOINED) for x in terms(expression) if isinstance(x, Formula))


def tensors_in(expression: Expression) -> tuple[Tensor, ...]:
    return tuple(term for term in terms(expression) if isinstance(term, Tensor))

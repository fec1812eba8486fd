"""The stand-in for an integer that differs from run to run."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from armnn.sizes import _polynomial as algebra
from armnn.sizes._guards import Guards
from armnn.sizes._polynomial import Polynomial, Symbol

_Rule = Callable[[Polynomial, Polynomial, Guards], Any]


def as_size(expression: Polynomial, guards: Guards) -> int:
    """An open size passes for an int everywhere, to the type checker too."""
    return cast(int, OpenSize(expression, guards)) if expression.atoms else expression.constant


def new_size(symbol: Symbol, guards: Guards) -> int:
    guards.symbols.append(symbol)
    return as_size(algebra.variable(symbol), guards)


def expression_of(size: int) -> Polynomial:
    return size.expression if isinstance(size, OpenSize) else algebra.constant(int(size))


def combine(rule: _Rule, plain: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Apply `rule` to two sizes, at least one of them open, or else `plain` to their values."""
    if type(left) is not OpenSize:
        if isinstance(left, int | np.integer):
            return rule(algebra.constant(int(left)), right.expression, right.guards)
        return plain(left, int(right)) if _is_numeric(left) else NotImplemented
    if type(right) is not OpenSize:
        if isinstance(right, int | np.integer):
            return rule(left.expression, algebra.constant(int(right)), left.guards)
        return plain(int(left), right) if _is_numeric(right) else NotImplemented
    if left.guards is right.guards or not right.guards.symbols:
        return rule(left.expression, right.expression, left.guards)
    if not left.guards.symbols:  # It is made of loop indices alone.
        return rule(left.expression, right.expression, right.guards)
    return plain(int(left), int(right))  # They are of two plans, and met in some cache.


def _is_numeric(value: object) -> bool:
    return isinstance(value, float | np.generic | np.ndarray)


def _add(left: Polynomial, right: Polynomial, guards: Guards) -> int:
    return as_size(algebra.add(left, right), guards)


def _subtract(left: Polynomial, right: Polynomial, guards: Guards) -> int:
    return as_size(algebra.add(left, right, -1), guards)


def _multiply(left: Polynomial, right: Polynomial, guards: Guards) -> int:
    return as_size(algebra.multiply(left, right), guards)


def _divide(left: Polynomial, right: Polynomial, guards: Guards) -> int:
    if right.depth < 0 and guards.is_zero(right):
        raise ZeroDivisionError("integer division by zero")
    return as_size(algebra.divide(left, right), guards)


def _remainder(left: Polynomial, right: Polynomial, guards: Guards) -> int:
    return as_size(left, guards) - as_size(right, guards) * _divide(left, right, guards)


def _is_less(left: Polynomial, right: Polynomial, guards: Guards) -> bool:
    return guards.is_negative(algebra.add(left, right, -1))


def _is_at_least(left: Polynomial, right: Polynomial, guards: Guards) -> bool:
    return not _is_less(left, right, guards)


def _is_equal(left: Polynomial, right: Polynomial, guards: Guards) -> bool:
    return left is right or guards.is_zero(algebra.add(left, right, -1))


def _methods(rule: _Rule, plain: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """An operator's method, and that for its operands swapped."""
    return (
        lambda self, other: combine(rule, plain, self, other),
        lambda self, other: combine(rule, plain, other, self),
    )


class OpenSize:
    """An integer expression over a plan's symbols.

    Integer arithmetic gives another. A comparison is answered for the run that the plan is made
    for, and records a guard. Whatever needs the number itself (`int`, `range`, a float, a hash,
    NumPy) pins it, with a guard that it has just that value. So code that is written for ints is
    always right, and at worst costs more plans.

    It does not subclass `int`, or `range` and NumPy would take its value with no guard.
    """

    __slots__ = ("expression", "guards")
    __array_priority__ = 100  # So that a NumPy integer leaves the arithmetic to this class.

    def __init__(self, expression: Polynomial, guards: Guards) -> None:
        self.expression, self.guards = expression, guards

    __add__, __radd__ = _methods(_add, operator.add)
    __sub__, __rsub__ = _methods(_subtract, operator.sub)
    __mul__, __rmul__ = _methods(_multiply, operator.mul)
    __floordiv__, __rfloordiv__ = _methods(_divide, operator.floordiv)
    __mod__, __rmod__ = _methods(_remainder, operator.mod)
    __lt__, __gt__ = _methods(_is_less, operator.lt)
    __ge__, __le__ = _methods(_is_at_least, operator.ge)

    def __eq__(self, other: object) -> Any:
        return combine(_is_equal, operator.eq, self, other)

    def __bool__(self) -> bool:
        return not self.guards.is_zero(self.expression)

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __index__(self) -> int:
        example = self.expression.example
        difference = algebra.add(self.expression, algebra.constant(example), -1)
        self.guards.is_zero(difference)  # It is, and asking records that as a guard.
        return example

    def __hash__(self) -> int:
        return hash(int(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(int(self), dtype)

    def __truediv__(self, other: Any) -> Any:
        return int(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / int(self)

    def __pow__(self, other: Any) -> Any:
        return int(self) ** other

    def bit_length(self) -> int:
        return int(self).bit_length()

    def __repr__(self) -> str:
        return repr(self.expression)

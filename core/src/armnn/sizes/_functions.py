"""Arithmetic that records no guard. Each function takes plain integers too."""

import functools
from collections.abc import Sequence
from typing import cast

from armnn.sizes import _polynomial as algebra
from armnn.sizes._guards import Guards
from armnn.sizes._polynomial import Polynomial, Symbol
from armnn.sizes._size import OpenSize, as_size, combine, expression_of

_MOST_TRIPS = 2**62


def is_open(*sizes: object) -> bool:
    """Whether any of these may differ from run to run."""
    return OpenSize in map(type, sizes)


def is_known_to_be(size: int, other: int) -> bool:
    """Whether the two are equal in every run: the test for a shortcut that one can do without."""
    if is_open(size, other):
        return expression_of(size) is expression_of(other)
    return size == other


def is_known_shape(shape: Sequence[int], other: Sequence[int]) -> bool:
    """`is_known_to_be`, for each size of two shapes."""
    return len(shape) == len(other) and all(map(is_known_to_be, shape, other))


def estimate(size: int) -> int:
    """A typical value, for a choice that only affects speed.

    It never depends on the sizes that have come, so neither do the bits of a result.
    """
    return max(size.expression.typical, 1) if isinstance(size, OpenSize) else size


def minimum(first: int, *others: int) -> int:
    """As `min`, but it records no guard."""
    return functools.reduce(functools.partial(_extreme, "min"), others, first)


def maximum(first: int, *others: int) -> int:
    """As `max`, but it records no guard."""
    return functools.reduce(functools.partial(_extreme, "max"), others, first)


def ceil_div(size: int, divisor: int) -> int:
    """Divide by a positive number, rounding up."""
    return (size + divisor - 1) // divisor


def round_up(size: int, multiple: int) -> int:
    return ceil_div(size, multiple) * multiple


def at_least(size: int, threshold: int) -> int:
    """1 in a run where `size >= threshold`, and 0 in any other."""
    return maximum(minimum(size - threshold + 1, 1), 0)


def loop_index(name: str = "index") -> int:
    """The counter of a loop that runs natively. Branching on it is an error."""
    symbol = Symbol(name, 0, 0, 0, _MOST_TRIPS, is_index=True)
    return as_size(algebra.variable(symbol), Guards())


def _extreme(kind: str, first: int, second: int) -> int:
    def rule(left: Polynomial, right: Polynomial, guards: Guards) -> int:
        low, high = guards.bounds(algebra.add(left, right, -1))
        if low < 0 < high:
            return as_size(algebra.operation(kind, left, right), guards)
        left_is_less = high <= 0
        return as_size(left if left_is_less == (kind == "min") else right, guards)

    plain = algebra.OPERATIONS[kind]
    if not is_open(first, second):
        return plain(first, second)
    return cast(int, combine(rule, plain, first, second))

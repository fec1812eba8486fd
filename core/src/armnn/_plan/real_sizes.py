"""Sizes on their way through floats, as in `ceil(float(height) / 2)`.

They are followed as fractions for as long as float32 is sure to agree.
"""

import math
from typing import NamedTuple

from armnn.ops import BinaryKind, UnaryKind
from armnn.sizes import ceil_div, is_open, maximum, minimum

_EXACT = 2**23  # float32 holds a numerator below this, and its quotient stays between two integers.
_SIMPLE = 2**12  # A constant with more digits would soon make a product inexact.


class Real(NamedTuple):
    numerator: int
    denominator: int = 1  # Above 0.

    @property
    def is_exact(self) -> bool:
        """If not, the float is the fraction rounded, which is good only for rounding further."""
        return not is_open(self.denominator) and self.denominator.bit_count() == 1


def real(numerator: int, denominator: int = 1) -> Real | None:
    fits = -_EXACT < numerator < _EXACT and 0 < denominator < _EXACT
    return Real(numerator, denominator) if fits else None


def real_of(number: float) -> Real | None:
    if not math.isfinite(number):
        return None
    numerator, denominator = number.as_integer_ratio()
    is_simple = denominator == 1 or abs(numerator) < _SIMPLE
    return real(numerator, denominator) if is_simple else None


def unary(kind: UnaryKind, x: Real) -> Real | None:
    match kind:
        case UnaryKind.FLOOR:
            return Real(x.numerator // x.denominator)
        case UnaryKind.CEIL:
            return Real(ceil_div(x.numerator, x.denominator))
        case UnaryKind.NEG:
            return Real(-x.numerator, x.denominator)
    return None


def binary(kind: BinaryKind, a: Real, b: Real) -> Real | None:
    if not (a.is_exact and b.is_exact):
        return None
    common = max(a.denominator, b.denominator)
    left, right = (x.numerator * (common // x.denominator) for x in (a, b))
    match kind:
        case BinaryKind.ADD:
            return real(left + right, common)
        case BinaryKind.SUB:
            return real(left - right, common)
        case BinaryKind.MUL:
            return real(a.numerator * b.numerator, a.denominator * b.denominator)
        case BinaryKind.DIV:
            return real(-left, -right) if right < 0 else real(left, right)
        case BinaryKind.MAXIMUM:
            return real(maximum(left, right), common)
        case BinaryKind.MINIMUM:
            return real(minimum(left, right), common)
    return None

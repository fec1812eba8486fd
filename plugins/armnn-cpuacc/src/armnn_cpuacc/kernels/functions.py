"""Float32 functions on vectors, as staged code. Each is within about a millionth."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from armnn_cpuacc.jit.branches import rarely
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, constant
from armnn_cpuacc.jit.vector import (
    call_llvm,
    clamp,
    fma,
    lanewise,
    maximum,
    minimum,
    shuffle,
    where,
)

LOG2_E = math.log2(math.e)
_LN2_HIGH = 0.693359375  # Has so few bits that its product with an exponent is exact.
ROUNDER = 1.5 * 2**23  # Adding this leaves the nearest integer in the low bits.
_WIDE_ROUNDER = 1.5 * 2**52  # The same for float64.
_QUOTIENT_BITS = 26  # A float64 holds the product of this many bits and a float32.
_ROUND_DOWN = 9  # As VREDUCEPS takes it, with no exception.
_LAST_TAIL = 6.0  # Beyond this many deviations, the normal tail is below 1e-9.


@functools.cache
def fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    """Return the coefficients, lowest first, of a near-minimax polynomial."""
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, [low, high])
    return [float(term) for term in series.convert(kind=np.polynomial.Polynomial).coef]


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = fma(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = fma(total, x, coefficient)
    return total


def absolute(x: Value) -> Value:
    return lanewise("fabs", x) if x.dtype.kind == "f" else where(x < 0, -x, x)


def _exp_slope(x: float) -> float:
    return math.expm1(x) / x if x else 1.0


def exp(x: Value) -> Value:
    """Results below 2e-38 become zero."""
    x = clamp(x, -87.0, 89.0)
    # The low bits hold the biased exponent of 2 ** (n - 1). Unlike 2 ** n, that never overflows.
    shifted = fma(x, LOG2_E, ROUNDER + 126)
    n = shifted - (ROUNDER + 126)
    rest = fma(n, _LN2_HIGH - math.log(2), fma(n, -_LN2_HIGH, x))
    doubled = [2 * term for term in (1.0, *fit(_exp_slope, -0.35, 0.35, 4))]
    return polynomial(rest, doubled) * (shifted.view(np.int32) << 23).view(np.float32)


def _avx512(name: str, *operands: Value, rounds: bool = True) -> Value:
    """Apply one of the instructions that AVX-512 has for exponentials, to vectors of any width."""
    wide = [shuffle(x, x, [i % x.lanes for i in range(16)]) if x.is_vector else x for x in operands]
    every_lane, current_rounding = constant(-1, np.int16), constant(4, np.int32)
    arguments = [*wide, wide[0], every_lane]
    if rounds:
        arguments.append(current_rounding)
    result = call_llvm(
        f"llvm.x86.avx512.{name}.ps.512", wide[0].ir.type, *(a.ir for a in arguments)
    )
    return shuffle(Value(result, np.float32), wide[0], range(operands[0].lanes))


def _exp2_slope(x: float) -> float:
    return math.log(2) * _exp_slope(x * math.log(2))


def exp2(x: Value) -> Value:
    """2 ** x. It is quicker than `exp`, and may overflow from 127.5 on."""
    if target().isa == "avx512":
        fraction = _avx512("mask.reduce", x, constant(_ROUND_DOWN, np.int32))
        return _avx512("mask.scalef", polynomial(fraction, [1, *fit(_exp2_slope, 0, 1, 4)]), x)
    x = clamp(x, -127.0, 128.0)
    shifted = x + (ROUNDER + 127)
    rest = x - (shifted - (ROUNDER + 127))
    scale = (shifted.view(np.int32) << 23).view(np.float32)
    return polynomial(rest, [1, *fit(_exp2_slope, -0.5, 0.5, 4)]) * scale


def _logistic2(x: Value) -> Value:
    """1 / (1 + 2 ** x)."""
    if target().isa != "avx512":
        return 1.0 / (exp2(x) + 1.0)
    # Dividing 512 bits takes longer than all the rest, so an estimate is refined instead.
    divisor = exp2(minimum(x, 127.0)) + 1.0
    estimate = _avx512("rcp14", divisor, rounds=False)
    return fma(estimate, fma(-divisor, estimate, 1.0), estimate)


def _logarithm(x: Value, dtype: DTypeLike, terms: int) -> Value:
    """Split x into 2 ** n * m with m near 1; then log(m) = 2 atanh((m - 1) / (m + 1))."""
    bits = x.view(np.int32)
    n = (bits - int(np.float32(math.sqrt(0.5)).view(np.int32))) >> 23
    mantissa = (bits - (n << 23)).view(np.float32).astype(dtype)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = ratio * polynomial(ratio * ratio, [2 / (2 * term + 1) for term in range(terms)])
    special = where(x.equals(0.0), -math.inf, where(x > 0.0, x, math.nan)).astype(dtype)
    return where((x > 0.0) & (x < math.inf), fma(n.astype(dtype), math.log(2), series), special)


def log(x: Value) -> Value:
    return _logarithm(x, np.float32, terms=5)


def log1p(x: Value) -> Value:
    rounded = x + 1.0  # Dividing by what it really added cancels the rounding.
    is_own = rounded.equals(1.0) | x.equals(math.inf)
    return where(is_own, x, log(rounded) * (x / (rounded - 1.0)))


def expm1(x: Value) -> Value:
    near_zero = x * polynomial(x, fit(_exp_slope, -0.35, 0.35, 5))
    return where(absolute(x) < 0.35, near_zero, exp(x) - 1.0)


def power(base: Value, exponent: Value) -> Value:
    """As C's `powf`. It works in float64, so that a result that float32 holds comes out exact."""
    size = absolute(base)
    logarithm = _logarithm(size, np.float64, terms=7) * LOG2_E
    bits = clamp(logarithm * exponent.astype(np.float64), -200.0, 200.0)
    shifted = bits + (_WIDE_ROUNDER + 1023)
    rest = bits - (shifted - (_WIDE_ROUNDER + 1023))
    scale = (shifted.view(np.int64) << 52).view(np.float64)
    result = (polynomial(rest, [1, *fit(_exp2_slope, -0.5, 0.5, 7)]) * scale).astype(np.float32)
    result = where(size.equals(1.0), 1.0, result)

    half = exponent * 0.5
    is_whole = lanewise("floor", exponent).equals(exponent)
    is_odd = is_whole & lanewise("floor", half).differs(half)
    result = where(is_odd, lanewise("copysign", result, base), result)
    result = where((base < 0.0) & (size < math.inf) & ~is_whole, math.nan, result)
    return where(exponent.equals(0.0), 1.0, result)


def softplus(x: Value) -> Value:
    return maximum(x, 0.0) + log1p(exp(-absolute(x)))


def sigmoid(x: Value) -> Value:
    return _logistic2(x * -LOG2_E)


def tanh(x: Value) -> Value:
    near_zero = x * polynomial(x * x, [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835])
    return where(absolute(x) < 0.3, near_zero, fma(_logistic2(x * (2 * LOG2_E)), -2.0, 1.0))


@functools.cache
def _log2_tail_terms() -> list[float]:
    """Fit the logarithm of the normal tail, most closely where the tail is large."""
    x = np.linspace(0, _LAST_TAIL, 200)
    tail = np.vectorize(math.erfc)(x / math.sqrt(2)) / 2
    weights = tail * (1 + x) + 1e-6
    return [
        float(term) for term in np.polynomial.polynomial.polyfit(x, np.log2(tail), 6, w=weights)
    ]


def _normal_tail(x: Value) -> Value:
    """The chance that a standard normal exceeds x, for x from 0 to `_LAST_TAIL`."""
    return exp2(polynomial(x, _log2_tail_terms()))


def erf(x: Value) -> Value:
    size = absolute(x)
    terms = [2 / math.sqrt(math.pi) / divisor for divisor in (1, -3, 10, -42, 216, -1320)]
    far = fma(_normal_tail(minimum(size * math.sqrt(2), _LAST_TAIL)), -2.0, 1.0)
    return where(size < 0.5, x * polynomial(x * x, terms), lanewise("copysign", far, x))


def gelu(x: Value) -> Value:
    size = minimum(absolute(x), _LAST_TAIL)
    return fma(-size, _normal_tail(size), maximum(x, 0.0))


def gelu_tanh(x: Value) -> Value:
    factor = -2 * math.sqrt(2 / math.pi) * LOG2_E
    return x * _logistic2(x * fma(x * x, 0.044715 * factor, factor))


def larger(a: Value, b: Value) -> Value:
    """The maximum, or NaN if either is."""
    return where(b.differs(b), b, maximum(a, b))


def smaller(a: Value, b: Value) -> Value:
    return where(b.differs(b), b, minimum(a, b))


def cast(x: Value, dtype: np.dtype[Any]) -> Value:
    """Convert as NumPy does."""
    if dtype.kind == "b":
        return x.differs(0)
    if x.dtype == np.float16 or dtype == np.float16:  # CPUs convert halves only with float32.
        x = x.astype(np.float32)
    if x.dtype.kind == "f" and dtype.kind != "f" and dtype.itemsize < 4:
        x = x.astype(np.int32)
    elif x.dtype.kind == "f" and dtype.kind == "u":  # A negative number wraps.
        signed = x.astype(np.int64).astype(dtype)
        return signed if dtype.itemsize < 8 else where(x < 2.0**63, signed, x.astype(dtype))
    return x.astype(dtype)


def divide(a: Value, b: Value) -> Value:
    """Integers truncate. A divisor of 0 counts as 1: the caller reports it."""
    if a.dtype.kind == "f":
        return a / b
    negates = (b < 0) & (b + 1).equals(0)  # Dividing the least integer by -1 would trap.
    return where(negates, -a, a // where(b.equals(0) | negates, 1, b))


def truncated_mod(a: Value, b: Value) -> Value:
    if a.dtype.kind != "f":
        return a - divide(a, b) * b

    def rest(*shifts: int) -> Value:
        """Long division, with one digit for each shift of the divisor."""
        left = a.astype(np.float64)
        for shift in shifts:
            divisor = b.astype(np.float64) * 2.0**shift
            left = fma(lanewise("trunc", left / divisor), -divisor, left)
        return left.astype(np.float32)

    is_long = absolute(a) > absolute(b) * 2.0**_QUOTIENT_BITS
    shifts = reversed(range(0, 256, _QUOTIENT_BITS))
    return where(absolute(a) < absolute(b), a, rarely(is_long, lambda: rest(*shifts), rest(0)))


def _signs_differ(a: Value, b: Value) -> Value:
    return ((a < 0) & (b > 0)) | ((a > 0) & (b < 0))


def floor_mod(a: Value, b: Value) -> Value:
    rest = truncated_mod(a, b)
    return where(_signs_differ(rest, b), rest + b, rest)


def floor_divide(a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        return lanewise("floor", a.astype(np.float64) / b.astype(np.float64)).astype(a.dtype)
    return divide(a, b) - _signs_differ(truncated_mod(a, b), b).astype(a.dtype)

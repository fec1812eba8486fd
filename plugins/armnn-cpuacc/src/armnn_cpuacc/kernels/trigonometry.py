"""Circular and hyperbolic functions of float32 vectors, as staged code."""

from __future__ import annotations

import math

import numpy as np

from armnn_cpuacc.jit.branches import rarely
from armnn_cpuacc.jit.value import Value, constant
from armnn_cpuacc.jit.vector import clamp, fma, lanewise, where
from armnn_cpuacc.kernels.functions import (
    ROUNDER,
    absolute,
    exp,
    expm1,
    fit,
    log,
    log1p,
    polynomial,
)

_PI_PARTS = (3.1415927410125732, -8.742277657347586e-08, -3.4302490200117637e-15)
_FAR = 2.0**17  # From here on, float32 cannot tell which half turn an angle is in.
# The first 174 bits of 1 / (2 pi), in parts whose products with a float32 are exact in float64.
_TURN_BITS = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410 >> 18
_TURN_PARTS = [(_TURN_BITS >> 174 - end) % 2**29 / 2**end for end in range(29, 175, 29)]
_HUGE = 1e9  # Beside the square of this, 1 is nothing.


def _within_a_turn(x: Value) -> Value:
    """The same angle, from -pi to pi."""

    def fraction(turns: Value) -> Value:
        return turns - lanewise("roundeven", turns)

    first, *others = (fraction(x.astype(np.float64) * part) for part in _TURN_PARTS)
    return (fraction(sum(others, first)) * math.tau).astype(np.float32)


def _sine_bend(square: float) -> float:
    return (math.sin(math.sqrt(square)) / math.sqrt(square) - 1) / square


def _sine(x: Value, phase: float) -> Value:
    """sin(x + phase * pi). Each half turn that is taken from the angle flips the sign."""
    x = rarely(absolute(x) >= _FAR, lambda: _within_a_turn(x), x)
    shifted = fma(x, 1 / math.pi, phase) + ROUNDER
    half_turns = shifted - ROUNDER - phase
    for part in _PI_PARTS:
        x = fma(half_turns, -part, x)
    square = x * x
    sine = fma(x * square, polynomial(square, fit(_sine_bend, 0, 2.6, 4)), x)
    return (clamp(sine, -1.0, 1.0).view(np.int32) ^ shifted.view(np.int32) << 31).view(np.float32)


def sin(x: Value) -> Value:
    return _sine(x, 0.0)


def cos(x: Value) -> Value:
    return _sine(x, 0.5)


def tan(x: Value) -> Value:
    return sin(x) / cos(x)


def _arctangent_bend(square: float) -> float:
    return (math.atan(math.sqrt(square)) / math.sqrt(square) - 1) / square


def atan2(y: Value, x: Value) -> Value:
    """The angle within an eighth of a turn, mirrored into its own."""
    rise, run = absolute(y), absolute(x)
    is_steep = rise > run
    slope = where(is_steep, run, rise) / where(is_steep, rise, run)
    slope = where(rise.equals(run), where(rise > 0.0, 1.0, rise), slope)  # For 0 and infinity.
    square = slope * slope
    angle = fma(slope * square, polynomial(square, fit(_arctangent_bend, 0, 1, 8)), slope)
    angle = where(is_steep, math.pi / 2 - angle, angle)
    return lanewise("copysign", where(x.view(np.int32) < 0, math.pi - angle, angle), y)


def atan(x: Value) -> Value:
    return atan2(x, constant(1, np.float32, x.lanes))


def _other_side(x: Value) -> Value:
    return lanewise("sqrt", (1.0 - x) * (1.0 + x))


def asin(x: Value) -> Value:
    return atan2(x, _other_side(x))


def acos(x: Value) -> Value:
    return atan2(_other_side(x), x)


def sinh(x: Value) -> Value:
    grown = expm1(absolute(x))
    near = (grown + grown / (grown + 1.0)) * 0.5
    return lanewise("copysign", where(grown < _HUGE, near, cosh(x)), x)


def cosh(x: Value) -> Value:
    half = exp(absolute(x) - math.log(2))
    return half + 0.25 / half


def asinh(x: Value) -> Value:
    size = absolute(x)
    near = log1p(size + size * size / (1.0 + lanewise("sqrt", fma(size, size, 1.0))))
    return lanewise("copysign", rarely(size > _HUGE, lambda: log(size) + math.log(2), near), x)


def acosh(x: Value) -> Value:
    past = x - 1.0
    near = log1p(past + lanewise("sqrt", past) * lanewise("sqrt", x + 1.0))
    return rarely(x > _HUGE, lambda: log(x) + math.log(2), near)


def atanh(x: Value) -> Value:
    size = absolute(x)
    return lanewise("copysign", log1p((size + size) / (1.0 - size)) * 0.5, x)

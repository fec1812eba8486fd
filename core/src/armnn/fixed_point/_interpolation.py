"""Functions of int16 values, which LiteRT interpolates from short tables."""

import math
from collections.abc import Callable

import numpy as np

from armnn.fixed_point._rescale import round_away, saturate
from armnn.graph import Array

_SEGMENTS = 512


def knots(
    function: Callable[[Array], Array], first: np.floating, last: np.floating, span: np.floating
) -> Array:
    """`function` from `first` to `last`, where the range of int16 stands for `span`.

    Each knot moves by half the error at the middle of its segment.
    """
    step, gain = (last - first) / _SEGMENTS, 2**16 / span
    points = first + np.arange(_SEGMENTS + 1, dtype=step.dtype) * step
    exact, middle = function(points) * gain, round_away(function(points[:-1] + step / 2) * gain)
    start = round_away(exact[:-1])
    error = round_away((exact[1:] + start) / 2) - middle
    end = round_away(function(np.array([last])) * gain)
    return saturate(np.append(start - round_away(error / 2), end), np.int16).astype(np.int64)


def interpolate(table: Array, x: Array) -> Array:
    segment, offset = np.divmod(x + 2**15, 128)
    slope = (table[segment + 1] - table[segment]).astype(np.int16)
    return np.asarray(table[segment] + ((slope * offset + 64) >> 7))


def sigmoid(x: Array, scale: float) -> Array:
    """In steps of `2**-15`."""
    x = _in_table_units(x, scale, exact_scales=(2**-12,))
    upper = _upper_half(abs(x), 9, (2**15 - 1) << 10)
    return np.asarray(np.where(x >= 0, upper + 2**9, 2**25 - upper + 2**9 - 1) >> 10)


def tanh(x: Array, scale: float) -> Array:
    """`2 * sigmoid(2 * x) - 1`, in steps of `2**-15`."""
    x = _in_table_units(x, scale, exact_scales=(2**-12, 2**-11))
    upper = _upper_half(abs(x), 8, (2**16 - 1) << 8) - 2**23
    return np.asarray(np.where(x >= 0, upper + 2**7, -upper + 2**7 - 1) >> 8)


def _in_table_units(x: Array, scale: float, exact_scales: tuple[float, ...]) -> Array:
    """`x` in steps of 1 / (3 * 4096)."""
    for exact in exact_scales:
        if abs(math.log2(scale / exact)) < 1e-3:
            return x * round(exact * 3 * 4096)
    multiplier, shift = scale * 3 * 4096, 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return np.asarray((x * min(int(multiplier), 2**31) + (1 << shift >> 1)) >> shift)


def _upper_half(x: Array, bits: int, limit: int) -> Array:
    """The sigmoid, between knots that are `2**bits` apart."""
    segment, offset = np.divmod(x, 1 << bits)
    start, end = (_SIGMOID_KNOTS[np.minimum(segment + side, 255)] for side in (0, 1))
    return np.where(segment < 255, (start << bits) + offset * (end - start), limit)


# The sigmoid at 0, 1/24, 2/24... in 65536ths. LiteRT's knots lie above it by these digits.
_LIFTS = (
    "0000100010001011110111100101111101110101110111100110001000000011"
    "1010000000000000001000100000010000001001000000001000100000000000"
    "0000000100000000000000000000000000000000000000000000000000000000"
    "0000000000000000000000000000000000000000000000000000000000000001"
)
_SIGMOID_KNOTS = np.rint(2**16 / (1 + np.exp(-np.arange(256) / 24))).astype(np.int64)
_SIGMOID_KNOTS += np.array(list(map(int, _LIFTS)))

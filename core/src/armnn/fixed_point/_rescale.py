"""Multiplying integers by a real factor, and rounding reals to integers."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from armnn.errors import InvalidArgumentError
from armnn.graph import Array, Quantization, Tensor, refuse_if
from armnn.ops import UNBOUNDED, Bounds, Rounding


@attrs.frozen(eq=False)
class Rescale:
    """`(x * multiplier + nudge) >> shift` in 64 bits; `negative_nudge` if the product is negative.

    The fields are scalars, or vectors with a value for each channel. That formula is exact for
    DOUBLE and SHORT rounding. SINGLE and FLOAT are defined on `factor`, as `__call__` shows; for
    them it misses only a result that lies within `2**-31` of its own size from a tie.
    """

    rounding: Rounding
    factor: Array  # float64
    multiplier: Array  # Fits an int32.
    shift: Array  # From 1 to 62.
    nudge: Array
    negative_nudge: Array

    @classmethod
    def of(cls, factor: ArrayLike, rounding: Rounding = Rounding.DOUBLE) -> Self:
        refuse_if(not np.isfinite(factor).all(), "its scales give a factor that is not finite")
        exact = cls.from_parts(*split(factor), rounding)
        return attrs.evolve(exact, factor=np.asarray(factor, np.float64))

    @classmethod
    def from_parts(
        cls, mantissa: ArrayLike, exponent: ArrayLike, rounding: Rounding = Rounding.DOUBLE
    ) -> Self:
        """For the factor `mantissa * 2**(exponent - 31)`."""
        exponent = np.asarray(exponent, np.int64)
        multiplier = np.where(exponent < -31, 0, np.asarray(mantissa, np.int64))
        factor, shift = multiplier * 2.0 ** (exponent - 31), 31 - exponent
        if rounding is Rounding.SHORT:
            multiplier, shift = np.minimum((multiplier + 2**15) >> 16, 2**15 - 1), shift - 16
        shift = np.clip(shift, 1, 62)
        half = 1 << (shift - 1)
        if rounding is Rounding.DOUBLE:
            # The first rounding is half up, at bit 31. The second is half away from zero.
            first = np.where(shift > 31, 2**30, 0)
            return cls(rounding, factor, multiplier, shift, half + first, half - first)
        # SHORT rounds halves up, and the others away from zero.
        negative_nudge = half if rounding is Rounding.SHORT else half - 1
        return cls(rounding, factor, multiplier, shift, half, negative_nudge)

    def __call__(self, values: ArrayLike) -> Array:
        """The rescaled values as int64. Channels lie along the last axis."""
        x = np.asarray(values, np.int64)
        if self.rounding is Rounding.SINGLE:
            return _to_int64(round_away(x * self.factor))
        if self.rounding is Rounding.FLOAT:
            return _to_int64(np.rint(x.astype(np.float32) * self.factor.astype(np.float32)))
        product = np.asarray(x * self.multiplier)
        product += np.where(product < 0, self.negative_nudge, self.nudge)
        product >>= self.shift
        return product


def split(factor: ArrayLike) -> tuple[Array, Array]:
    """A 31-bit mantissa and an exponent, with `factor = mantissa * 2**(exponent - 31)`."""
    fraction, exponent = np.frexp(np.asarray(factor, np.float64))
    mantissa = round_away(fraction * 2**31).astype(np.int64)
    carried = mantissa == 2**31
    return np.where(carried, 2**30, mantissa), exponent.astype(np.int64) + carried


def round_away(values: ArrayLike) -> Array:
    """To the nearest whole number, with halves going away from zero, as C's `round`."""
    fraction, whole = np.modf(values)
    return np.asarray(whole + np.trunc(2 * fraction))


def saturate(values: ArrayLike, dtype: Any) -> Array:
    """Whole numbers as `dtype`: the nearest that it has, and 0 for NaN."""
    limits, array = np.iinfo(dtype), np.asarray(values)
    whole = _to_int64(array) if array.dtype.kind == "f" else array.astype(np.int64, copy=False)
    return np.asarray(whole.clip(limits.min, min(limits.max, 2**63 - 1)).astype(dtype))


def quantize(real: ArrayLike, like: Tensor, rounding: Rounding = Rounding.DOUBLE) -> Array:
    """Real numbers as the integers of `like`. FLOAT rounds halves to even, the others away."""
    array = np.asarray(real, np.float32)
    scales, zero_points = quantization_of(like).arrays(array.ndim)
    with np.errstate(all="ignore"):
        steps = array / scales
    rounded = np.rint(steps) if rounding is Rounding.FLOAT else round_away(steps)
    rounded = np.fmax(rounded, -np.inf)  # NaN gives the least integer, as in both oracles.
    return saturate(_to_int64(rounded) + zero_points, like.dtype)


def dequantize(stored: Array, like: Tensor) -> Array:
    """The integers of `like` as float32."""
    scales, zero_points = quantization_of(like).arrays(stored.ndim)
    exact = np.float32 if stored.itemsize <= 2 else np.float64
    steps = np.subtract(stored, zero_points, dtype=exact)
    return np.asarray(steps.astype(np.float32, copy=False) * scales)


def bounds(output: Tensor, clamp: Bounds = UNBOUNDED) -> tuple[int, int]:
    """The least and greatest integer of `output` that a clamp in real numbers allows."""
    low, high = quantize(clamp, output).tolist()
    return low, high


def quantization_of(tensor: Tensor) -> Quantization:
    if tensor.quantization is None:
        raise InvalidArgumentError(f"{tensor} meets quantised tensors, and has no scale itself")
    return tensor.quantization


def scale_of(tensor: Tensor) -> float:
    """The one scale of a tensor, for dividing by."""
    scale = quantization_of(tensor).scale
    refuse_if(scale == 0, f"{tensor} has a scale of 0")
    return scale


def zero_point_of(tensor: Tensor) -> int:
    return quantization_of(tensor).zero_point


def _to_int64(whole: Array) -> Array:
    return np.asarray(np.nan_to_num(np.clip(whole, -(2.0**62), 2.0**62)), np.int64)

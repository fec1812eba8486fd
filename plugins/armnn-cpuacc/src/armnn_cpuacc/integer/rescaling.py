"""Chooses the cheapest way to rescale a layer's sums that has the bits of `fixed_point`.

TFLite's rescaling is a staircase, `(sum * multiplier + nudge) >> shift` in 64 bits, which takes a
dozen vector instructions. Four in float32 climb the same stairs, if each rounds down:

    floor(fma(x, coarse, fma(x, fine, offset)))

Here `x` counts from one stair, the pivot, so `offset` is less than one step of `x`. The multiplier
is `coarse + fine` exactly. A stair is reached when the inner result reaches a multiple of
`coarse`'s last bit. While `|x| <= 2**24` every such multiple in its range is a float32, so rounding
down never takes it below one. That leaves the rounding of `offset` itself, which is checked
against each stair. About one channel in 100,000 fails, and its layer is then done in 64 bits.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnn.fixed_point import Requantization, Rescale
from armnn.graph import Array
from armnn.ops import Rounding
from armnn_cpuacc.integer.kernels.neon import FRACTION_BITS
from armnn_cpuacc.integer.kernels.rescale import Method, RescaleForm, Rescaling
from armnn_cpuacc.jit.target import target

_EXACT = 2**24  # Integers up to here are float32 numbers.
_FINE_BITS = 8


class Sums(NamedTuple):
    """For each column: what a kernel must add to its own sum, and the range of the total."""

    start: ArrayLike
    least: ArrayLike
    greatest: ArrayLike


def plan_rescaling(
    wanted: Requantization, sums: Sums, dtype: DTypeLike, fast_math: bool
) -> Rescaling:
    start, least, greatest = np.broadcast_arrays(*(np.array(x, np.int64, ndmin=1) for x in sums))
    rescale, limits = wanted.rescale, np.iinfo(dtype)
    fields: dict[str, ArrayLike] = {"start": start, "lift": wanted.zero_point}
    if _suits_neon(rescale):
        method = Method.RECTIFIED if wanted.zero_point == limits.min else Method.FRACTIONS
        # SQRDMULH shifts by 31, and the fraction is to lie in the upper 16 bits.
        shift = 31 - rescale.shift + 16 + FRACTION_BITS
        fields |= zip(method.value, (rescale.multiplier, shift), strict=True)
        fields["lift"] = np.full(2, wanted.zero_point << FRACTION_BITS, np.int16).view(np.int32)
    elif fast_math or rescale.rounding is Rounding.FLOAT:
        fits = (np.maximum(-least, greatest) * rescale.factor < 2**30).all()
        method = Method.FLOAT if fits else Method.LARGE_FLOAT
        fields[method.value[0]] = rescale.factor.astype(np.float32)
    elif rescale.rounding is Rounding.SINGLE:
        method = Method.FLOAT64
        fields |= _halves("factor", rescale.factor.view(np.int64))
    elif split := _split(wanted, start, least, greatest):
        method = Method.SIGNED_SPLIT if "negative_offset" in split else Method.SPLIT
        fields |= split
    else:
        method = Method.INT64
        fields |= {"multiplier": rescale.multiplier, "shift": rescale.shift}
        fields |= _halves("nudge", rescale.nudge)
        fields |= _halves("negative_nudge", rescale.negative_nudge)
    for end, bound in (("low", wanted.low), ("high", wanted.high)):
        fields[end] = np.full(4, bound, dtype).view(np.int32)
    clamps = (wanted.low, wanted.high) != (limits.min, limits.max)
    form = RescaleForm(method, limits.dtype.name, clamps)
    words = (_bits(np.asarray(fields[name])) for name in form.fields)
    return Rescaling(form, np.stack(np.broadcast_arrays(*words)))


def _suits_neon(rescale: Rescale) -> bool:
    """A factor of a half or more is rounded only once."""
    rounds_twice = rescale.rounding is Rounding.DOUBLE and bool((rescale.shift > 31).all())
    return rounds_twice and target().isa == "neon"


def _bits(numbers: Array) -> Array:
    return numbers.view(np.int32) if numbers.dtype == np.float32 else numbers.astype(np.int32)


def _halves(name: str, numbers: Array) -> dict[str, ArrayLike]:
    return {name: numbers, f"{name}_top": numbers >> 32}


def _split(
    wanted: Requantization, start: Array, least: Array, greatest: Array
) -> dict[str, ArrayLike] | None:
    """Return the fields of a split method, or None if it would miss a stair."""
    rescale, zero_point = wanted.rescale, wanted.zero_point
    first, last = wanted(least) - zero_point, wanted(greatest) - zero_point
    climbs, multiplier = first < last, np.maximum(rescale.multiplier, 1)
    # The nudge changes between levels 0 and 1, so with the pivot there it follows the sign of x.
    level = np.where(climbs, np.clip(1, first + 1, last), 0)
    nudge = np.where(level > 0, rescale.nudge, rescale.negative_nudge)
    pivot = np.where(climbs, -((nudge - (level << rescale.shift)) // multiplier), least)
    offset = climbs * (pivot * multiplier + nudge - (level << rescale.shift))
    turns = (first < 0) & (last > 0)
    negative_offset = offset + turns * (rescale.negative_nudge - rescale.nudge)

    unit = 0.5**rescale.shift
    reach, slope = np.maximum(greatest - pivot, pivot - least), multiplier * unit
    widest = np.maximum(wanted.high - zero_point - level, level + zero_point - wanted.low) + 2
    too_wide = (np.minimum(reach, widest / slope) > _EXACT) | (reach * slope >= 2**30)
    if (climbs & (too_wide | (rescale.shift < _FINE_BITS))).any():
        return None
    above, below = _rounded_down(offset), _rounded_down(negative_offset)
    if _misses(rescale, offset, above, np.arange((last - level).max() + 1)):
        return None
    if _misses(rescale, negative_offset, below, np.arange((first - level).min() + 1, 0)):
        return None
    coarse = (multiplier + (1 << _FINE_BITS - 1)) >> _FINE_BITS << _FINE_BITS
    parts = {"coarse": coarse, "fine": multiplier - coarse, "offset": above}
    if (offset != negative_offset).any():
        parts["negative_offset"] = below
    lift = np.where(climbs, level, first) + zero_point
    scaled = {name: (climbs * part * unit).astype(np.float32) for name, part in parts.items()}
    return {"start": start - pivot, "lift": lift, **scaled}


def _rounded_down(numbers: Array) -> Array:
    """Keep the 24 bits that a float32 has."""
    spare = np.maximum(np.frexp(numbers)[1] - 24, 0)
    return np.asarray(numbers >> spare << spare)


def _misses(rescale: Rescale, offset: Array, rounded: Array, levels: Array) -> bool:
    """Whether any stair is passed by less than what the rounding took off the offset."""
    multiplier = np.maximum(rescale.multiplier, 1)
    rise = (1 << rescale.shift) % multiplier
    # These stay below 2**40, so float64 is exact, and it divides much faster than int64.
    excess = offset.astype(np.float64) - levels[:, None] * rise.astype(np.float64)
    excess -= np.floor(excess / multiplier) * multiplier
    return bool((excess.min(0, initial=np.inf) < offset - rounded).any())

"""Pooling of 8-bit images, and reductions, which are pools with a long window."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import ceil_div
from armnn_cpuacc.integer.kernels.vector import part, registers
from armnn_cpuacc.jit.kernel import kernel, staged, subroutine
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import clamp, join, load, maximum, minimum, store, where
from armnn_cpuacc.kernels.pooling import find_taps


@attrs.frozen
class BytePoolVariant:
    kind: str  # "max", "min", "average", or "sum" for a sum that is rescaled.
    dtype: str
    lanes: int


class BytePoolParameters(NamedTuple):
    channels: Word
    vectors: Word
    source: Word
    source_image: Word
    source_row: Word
    source_pixel: Word
    down: Word  # These two are as `walk` gives them.
    across: Word
    row_step: Word
    column_step: Word
    target: Word
    target_image: Word
    target_row: Word
    target_pixel: Word
    height: Word
    width: Word
    low: Word
    high: Word
    # For a sum: it is multiplied by `mantissa * 2**(exponent - 31) / divisor`.
    mantissa: Word = 0
    exponent: Word = 0
    divisor: Word = 1
    source_zero: Word = 0
    target_zero: Word = 0


@kernel
def pool_rows(v: BytePoolVariant, p: BytePoolParameters, begin: int, end: int) -> None:
    """Units are the vectors of channels of each output row. The last overlaps its neighbour."""
    factor = _divided_factor(p)
    for unit in range(begin, end):
        row, channel = unit // p.vectors, min(unit % p.vectors * v.lanes, p.channels - v.lanes)
        image, y = row // p.height, row % p.height
        first_row, rows = find_taps(p.down, y)
        top = p.source + image * p.source_image + first_row * p.source_row + channel
        target = p.target + image * p.target_image + y * p.target_row + channel
        for x in range(p.width):
            totals = _start(v)
            first_column, columns = find_taps(p.across, x)
            for i in range(rows):
                source = top + i * p.row_step + first_column * p.source_pixel
                for j in range(columns):
                    totals = _accumulate(v, totals, source + j * p.column_step)
            _finish(v, p, totals, max(rows * columns, 1), factor, target + x * p.target_pixel)


@subroutine
def _divided_factor(p: BytePoolParameters) -> tuple[int, int]:
    """Return a sum's multiplier and shift, as `fixed_point.requantization` has them.

    That cannot be asked, because a mean's divisor may be an open size.
    """
    spare = 0
    while 2 << spare <= p.divisor and spare < 31 + p.exponent:
        spare += 1
    multiplier = (p.mantissa << spare) // p.divisor if p.exponent >= -31 else 0
    return multiplier, min(max(31 - p.exponent + spare, 1), 62)


@staged
def _start(v: BytePoolVariant) -> list[Value]:
    if v.kind in ("max", "min"):
        limits = np.iinfo(v.dtype)
        return [constant(limits.min if v.kind == "max" else limits.max, v.dtype, v.lanes)]
    return [constant(0, np.int32, cpu().lanes)] * ceil_div(v.lanes, cpu().lanes)


@staged
def _accumulate(v: BytePoolVariant, totals: list[Value], source: Word) -> list[Value]:
    pixel = load(source, v.lanes, v.dtype)
    if v.kind in ("max", "min"):
        return [(maximum if v.kind == "max" else minimum)(totals[0], pixel)]
    return [total + each for total, each in zip(totals, registers(pixel), strict=True)]


@staged
def _finish(
    v: BytePoolVariant,
    p: BytePoolParameters,
    totals: list[Value],
    count: Word,
    factor: Word,
    at: Word,
) -> None:
    if v.kind == "sum":
        totals = [_rescaled(total - count * p.source_zero, *factor) for total in totals]
        totals = [clamp(total + p.target_zero, p.low, p.high).astype(np.uint8) for total in totals]
        result = join(totals)
    else:
        if v.kind == "average":
            totals = [_divide_away(total, count).astype(v.dtype) for total in totals]
        result = clamp(join(totals), p.low, p.high)
    store(at, part(result, 0, v.lanes))


def _rescaled(totals: Value, multiplier: Word, shift: Word) -> Word:
    """Round twice, as `fixed_point.Rescale` does."""
    product = totals.astype(np.int64) * multiplier
    half, first = 1 << (shift - 1), where(shift > 31, 2**30, 0)
    return (product + where(product < 0, half - first, half + first)) >> shift


def _divide_away(totals: Value, count: Word) -> Value:
    """The extra half keeps an exact quotient above the error of the reciprocal."""
    nudge = (count // 2).astype(np.float64) + 0.5
    real = totals.astype(np.float64)
    nudged = where(real < 0.0, real - nudge, real + nudge)
    quotient: Value = nudged * (1.0 / count.astype(np.float64))
    return quotient.astype(np.int32)

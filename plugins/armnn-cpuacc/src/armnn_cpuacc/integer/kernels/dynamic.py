"""Quantises a float32 tensor to uint8, on the scale that spans its values and 0."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.integer.kernels.rescale import REGISTERS
from armnn_cpuacc.integer.kernels.vector import narrow, operand_shift, part, rounded
from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant, splat
from armnn_cpuacc.jit.vector import (
    across_lanes,
    clamp,
    fma,
    lanewise,
    load,
    maximum,
    minimum,
    read,
    store,
    where,
)
from armnn_cpuacc.kernels.formula import FLOAT

RANGE_BYTES = 2 * FLOAT


@attrs.frozen
class DynamicVariant:
    lanes: int


class DynamicParameters(NamedTuple):
    """Units are the parts of the tensor. A part's last vector may overlap its neighbour."""

    source: Word
    size: Word
    part_size: Word
    parts: Word
    ranges: Word  # Of each part.
    target: Word
    scale: Word  # A float32, and then the int32 zero point as an operand.


@kernel
def find_ranges(v: DynamicVariant, p: DynamicParameters, begin: int, end: int) -> None:
    for unit in range(begin, end):
        extremes = _no_extremes(v)
        for at in range(unit * p.part_size, min((unit + 1) * p.part_size, p.size), v.lanes):
            extremes = _widen(v, extremes, p.source + FLOAT * min(at, p.size - v.lanes))
        _store_range(extremes, p.ranges + unit * RANGE_BYTES)


@staged
def _no_extremes(v: DynamicVariant) -> list[Value]:
    return [constant(0, np.float32, v.lanes)] * 3


@staged
def _widen(v: DynamicVariant, extremes: list[Value], source: Word) -> list[Value]:
    """The third is 0, until a number that is not finite makes it NaN, and so every result."""
    (low, high, poison), x = extremes, load(source, v.lanes)
    return [minimum(low, x), maximum(high, x), fma(x, 0.0, poison)]


@staged
def _store_range(extremes: list[Value], address: Word) -> None:
    low, high, poison = extremes
    store(address, across_lanes(minimum, low))
    store(address + FLOAT, across_lanes(maximum, high) + across_lanes(Value.__add__, poison))


@kernel
def quantize_parts(v: DynamicVariant, p: DynamicParameters, begin: int, end: int) -> None:
    low, high = _merge_range(0.0, 0.0, p.ranges)
    for unit in range(1, p.parts):
        low, high = _merge_range(low, high, p.ranges + unit * RANGE_BYTES)
    scale, zero_point = _choose_scale(low, high)
    if begin == 0:
        _store_scale(p, scale, zero_point)
    for at in range(begin * p.part_size, min(end * p.part_size, p.size), v.lanes):
        _quantize(v, p, scale, zero_point, min(at, p.size - v.lanes))


@staged
def _merge_range(low: Value, high: Value, address: Word) -> list[Value]:
    ends = read(address, np.float32), read(address + FLOAT, np.float32)
    low, high = low.astype(np.float32), high.astype(np.float32)
    return [minimum(low, ends[0]), lanewise("maximum", high, ends[1])]


@staged
def _choose_scale(low: Value, high: Value) -> list[Value]:
    scale = where(high.differs(low), (high - low) / 255.0, 1.0)
    zero_point = clamp(lanewise("roundeven", -low / scale), 0.0, 255.0)
    return [scale, where(scale > 0.0, zero_point, 0.0).astype(np.int32)]


@staged
def _store_scale(p: DynamicParameters, scale: Value, zero_point: Value) -> None:
    store(p.scale, scale)
    store(p.scale + FLOAT, zero_point + operand_shift(np.uint8))


@staged
def _quantize(
    v: DynamicVariant, p: DynamicParameters, scale: Value, zero_point: Value, at: Word
) -> None:
    """One step of correction gives the product with the reciprocal the bits of the quotient."""
    lanes, reciprocal, levels = cpu().lanes, 1.0 / scale, []
    values = load(p.source + FLOAT * at, v.lanes)
    for first in range(0, v.lanes, lanes):
        x = part(values, first, lanes)
        near = x * reciprocal
        levels.append(rounded(fma(fma(near, -scale, x), reciprocal, near)))
    packed = narrow(levels, [splat(zero_point, lanes)] * REGISTERS, np.uint8)
    store(p.target + at, part(packed, 0, v.lanes))

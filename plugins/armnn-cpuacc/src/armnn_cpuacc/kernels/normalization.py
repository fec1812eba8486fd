"""Softmax, layer norm and RMS norm, over the rows of a dense matrix. All may work in place."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import ceil_div
from armnn_cpuacc.jit.kernel import Call, kernel, staged, subroutine
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import (
    across_lanes,
    first_lanes,
    fma,
    lanewise,
    load,
    maximum,
    store,
    where,
)
from armnn_cpuacc.kernels import functions
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.reduction import MOST_TERMS, RowFold, fold_row
from armnn_cpuacc.kernels.view import Rows
from armnn_cpuacc.native.program import Address


@attrs.frozen
class SoftmaxVariant:
    lanes: int
    log: bool = False


class RowParameters(NamedTuple):
    source: Word
    target: Word
    length: Word
    stride: Word
    coefficient: float  # Softmax's beta, or a normalisation's epsilon.
    gain: Word = None
    bias: Word = None


@kernel
def softmax_rows(v: SoftmaxVariant, p: RowParameters, begin: int, end: int) -> None:
    whole = p.length - p.length % v.lanes
    for row in range(begin, end):
        source, target = p.source + row * p.stride, p.target + row * p.stride
        peaks = _lowest(v)
        for column in range(0, whole, v.lanes):
            peaks = _store_logits(v, p, source, target, peaks, column, None)
        if whole < p.length:
            peaks = _store_logits(v, p, source, target, peaks, whole, p.length - whole)
        peak = _highest(peaks)
        sums, total = _zeros(v), 0.0
        for column in range(0, whole, v.lanes):
            sums = _exponentiate(v, target, peak, sums, column, None)
            if (column + v.lanes) % (MOST_TERMS * v.lanes) == 0:
                sums, total = _zeros(v), _added_up(total, sums)
        if whole < p.length:
            sums = _exponentiate(v, target, peak, sums, whole, p.length - whole)
        correction = _softmax_correction(v, _added_up(total, sums))
        for column in range(0, whole, v.lanes):
            _correct(v, target, correction, column, None)
        if whole < p.length:
            _correct(v, target, correction, whole, p.length - whole)


@staged
def _zeros(v: SoftmaxVariant | RowFold) -> Value:
    return constant(0, np.float32, v.lanes)


@staged
def _lowest(v: SoftmaxVariant) -> Value:
    return constant(-np.inf, np.float32, v.lanes)


@staged
def _highest(peaks: Value) -> Value:
    return across_lanes(maximum, peaks)


def _only_first(count: Word, value: Value, otherwise: Word = 0.0) -> Value:
    return value if count is None else where(first_lanes(count, value.lanes), value, otherwise)


@staged
def _store_logits(
    v: SoftmaxVariant,
    p: RowParameters,
    source: Word,
    target: Word,
    peaks: Value,
    column: Word,
    count: Word,
) -> Value:
    """A NaN may be missed as the peak. It still spoils the sum, and so the row."""
    logit = load(source + FLOAT * column, v.lanes, count=count) * p.coefficient
    store(target + FLOAT * column, logit, count)
    return maximum(peaks, _only_first(count, logit, peaks))


@staged
def _exponentiate(
    v: SoftmaxVariant, target: Word, peak: Value, sums: Value, column: Word, count: Word
) -> Value:
    logit = load(target + FLOAT * column, v.lanes, count=count) - peak
    power = functions.exp2(logit * functions.LOG2_E)
    store(target + FLOAT * column, logit if v.log else power, count)
    return sums + _only_first(count, power)


@staged
def _added_up(total: Word, sums: Value) -> Word:
    """Add the lanes to a total in float64."""
    return across_lanes(Value.__add__, sums).astype(np.float64) + total


@staged
def _softmax_correction(v: SoftmaxVariant, total: Value) -> Value:
    total = total.astype(np.float32)
    return functions.log(total) if v.log else 1.0 / total


@staged
def _correct(v: SoftmaxVariant, target: Word, correction: Value, column: Word, count: Word) -> None:
    value = load(target + FLOAT * column, v.lanes, count=count)
    store(target + FLOAT * column, value - correction if v.log else value * correction, count)


@kernel
def softmax_columns(v: SoftmaxVariant, p: RowParameters, begin: int, end: int) -> None:
    """Units are vectors of columns, matrix after matrix. Each lane has a softmax of its own."""
    columns = p.stride // FLOAT
    vectors = (columns + v.lanes - 1) // v.lanes
    for unit in range(begin, end):
        column = unit % vectors * v.lanes
        first, count = unit // vectors * p.length * columns + column, columns - column
        stop = first + p.length * columns
        peaks, sums = _lowest(v), _zeros(v)
        for at in range(first, stop, columns):
            peaks = _store_logits(v, p, p.source, p.target, peaks, at, count)
        for at in range(first, stop, columns):
            sums = _exponentiate(v, p.target, peaks, sums, at, count)
        correction = _softmax_correction(v, sums)
        for at in range(first, stop, columns):
            _correct(v, p.target, correction, at, count)


def softmax_down(
    source: Address, target: Address, shape: tuple[int, int, int], beta: float, log: bool
) -> Call:
    """Return the call along the middle axis of dense tensors. Its sums are in float32."""
    outer, length, inner = shape
    variant = SoftmaxVariant(cpu().lanes, log)
    parameters = RowParameters(source, target, length, FLOAT * inner, beta)
    units = outer * ceil_div(inner, variant.lanes)
    return softmax_columns(variant, parameters, units=units, cycles=units * 20 * (length + 1))


@kernel
def layer_norm_rows(v: RowFold, p: RowParameters, begin: int, end: int) -> None:
    whole = p.length - p.length % v.lanes
    for row in range(begin, end):
        source, target = p.source + row * p.stride, p.target + row * p.stride
        mean = _per_element(p, fold_row(v, source, p.length))
        scale = _inverse_deviation(p, _sum_squares(v, source, p.length, mean))
        for column in range(0, whole, v.lanes):
            _normalize(v, p, source, target, mean, scale, column, None)
        if whole < p.length:
            _normalize(v, p, source, target, mean, scale, whole, p.length - whole)


@staged
def _per_element(p: RowParameters, total: Word) -> Word:
    return total / p.length.astype(np.float32)


@subroutine
def _sum_squares(v: RowFold, source: int, length: int, mean: Value) -> Word:
    whole, squares, total = length - length % v.lanes, _zeros(v), 0.0
    for column in range(0, whole, v.lanes):
        squares = _add_squares(v, source, mean, squares, column, None)
        if (column + v.lanes) % (MOST_TERMS * v.lanes) == 0:
            squares, total = _zeros(v), _added_up(total, squares)
    if whole < length:
        squares = _add_squares(v, source, mean, squares, whole, length - whole)
    return _added_up(total, squares)


@staged
def _add_squares(
    v: RowFold, source: Word, mean: Value, squares: Value, column: Word, count: Word
) -> Value:
    centred = _only_first(count, load(source + FLOAT * column, v.lanes, count=count) - mean)
    return fma(centred, centred, squares)


@staged
def _inverse_deviation(p: RowParameters, squares: Value) -> Value:
    variance = _per_element(p, squares.astype(np.float32))
    return 1.0 / lanewise("sqrt", variance + p.coefficient)


@staged
def _normalize(
    v: RowFold,
    p: RowParameters,
    source: Word,
    target: Word,
    mean: Value,
    scale: Value,
    column: Word,
    count: Word,
) -> None:
    x, gain, bias = (
        load(a + FLOAT * column, v.lanes, count=count) for a in (source, p.gain, p.bias)
    )
    store(target + FLOAT * column, fma((x - mean) * scale, gain, bias), count)


@kernel
def rms_norm_rows(v: RowFold, p: RowParameters, begin: int, end: int) -> None:
    whole = p.length - p.length % v.lanes
    for row in range(begin, end):
        source, target = p.source + row * p.stride, p.target + row * p.stride
        scale = _inverse_deviation(p, _sum_squares(v, source, p.length, _zeros(v)))
        for column in range(0, whole, v.lanes):
            _rescale(v, p, source, target, scale, column, None)
        if whole < p.length:
            _rescale(v, p, source, target, scale, whole, p.length - whole)


@staged
def _rescale(
    v: RowFold,
    p: RowParameters,
    source: Word,
    target: Word,
    scale: Value,
    column: Word,
    count: Word,
) -> None:
    x, gain = (load(row + FLOAT * column, v.lanes, count=count) for row in (source, p.gain))
    store(target + FLOAT * column, x * scale * gain, count)


def softmax(
    source: Rows,
    target: Address,
    rows: int,
    length: int,
    beta: float,
    log: bool = False,
) -> Call:
    """Return the call for the softmax of `beta * source`. Both have the same stride."""
    parameters = RowParameters(source.address, target, length, source.stride, float(beta))
    variant = SoftmaxVariant(cpu().lanes, log)
    return softmax_rows(variant, parameters, units=rows, cycles=rows * (2 * length + 60))


def normalize(
    source: Address,
    target: Address,
    rows: int,
    length: int,
    epsilon: float,
    gain: Address,
    bias: Address | None = None,
) -> Call:
    """Return the call for a layer norm or, with no bias, an RMS norm."""
    variant, norm = RowFold.over(length, "sum"), layer_norm_rows if bias else rms_norm_rows
    parameters = RowParameters(source, target, length, FLOAT * length, float(epsilon), gain, bias)
    return norm(variant, parameters, units=rows, cycles=rows * (length // 2 + 60))

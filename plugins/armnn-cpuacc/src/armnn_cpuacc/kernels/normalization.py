"""Softmax and layer normalisation, over the rows of a dense matrix. Both may work in place."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import across_lanes, first_lanes, fma, lanewise, load, store, where
from armnn_cpuacc.kernels import functions
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.gemm import Rows
from armnn_cpuacc.kernels.reduction import RowFold, fold_row
from armnn_cpuacc.native.program import Address


@attrs.frozen
class RowVariant:
    fold: RowFold  # The first pass: what is subtracted from the row.
    log: bool = False
    masked: bool = False

    @property
    def lanes(self) -> int:
        return self.fold.lanes


class RowParameters(NamedTuple):
    source: Word
    target: Word
    length: Word
    stride: Word
    coefficient: float  # Softmax's beta, or layer normalisation's epsilon.
    gain: Word = None
    bias: Word = None  # Or softmax's mask.
    bias_stride: Word = 0


@kernel
def softmax_rows(v: RowVariant, p: RowParameters, begin: int, end: int) -> None:
    whole = p.length - p.length % v.lanes
    for row in range(begin, end):
        source, target = p.source + row * p.stride, p.target + row * p.stride
        beta = p.coefficient
        if v.masked:
            mask = p.bias + row * p.bias_stride
            for column in range(0, whole, v.lanes):
                _add_mask(v, p, source, mask, target, column, None)
            if whole < p.length:
                _add_mask(v, p, source, mask, target, whole, p.length - whole)
            source, beta = target, _one()
        peak = fold_row(v.fold, source, p.length)
        sums = _zeros(v)
        for column in range(0, whole, v.lanes):
            sums = _exponentiate(v, beta, source, target, peak, sums, column, None)
        if whole < p.length:
            sums = _exponentiate(v, beta, source, target, peak, sums, whole, p.length - whole)
        correction = _softmax_correction(v, sums)
        for column in range(0, whole, v.lanes):
            _correct(v, target, correction, column, None)
        if whole < p.length:
            _correct(v, target, correction, whole, p.length - whole)


@staged
def _zeros(v: RowVariant) -> Value:
    return constant(0, np.float32, v.lanes)


@staged
def _one() -> float:
    return 1.0


@staged
def _add_mask(
    v: RowVariant,
    p: RowParameters,
    source: Word,
    mask: Word,
    target: Word,
    column: Word,
    count: Word,
) -> None:
    score, bias = (load(start + FLOAT * column, v.lanes, count=count) for start in (source, mask))
    store(target + FLOAT * column, fma(score, p.coefficient, bias), count)


def _only_first(count: Word, value: Value) -> Value:
    return value if count is None else where(first_lanes(count, value.lanes), value, 0.0)


@staged
def _exponentiate(
    v: RowVariant,
    beta: Word,
    source: Word,
    target: Word,
    peak: Value,
    sums: Value,
    column: Word,
    count: Word,
) -> Value:
    logit = (load(source + FLOAT * column, v.lanes, count=count) - peak) * beta
    power = functions.exp(logit)
    store(target + FLOAT * column, logit if v.log else power, count)
    return sums + _only_first(count, power)


@staged
def _softmax_correction(v: RowVariant, sums: Value) -> Value:
    total = across_lanes(Value.__add__, sums)
    return functions.log(total) if v.log else 1.0 / total


@staged
def _correct(v: RowVariant, target: Word, correction: Value, column: Word, count: Word) -> None:
    value = load(target + FLOAT * column, v.lanes, count=count)
    store(target + FLOAT * column, value - correction if v.log else value * correction, count)


@kernel
def layer_norm_rows(v: RowVariant, p: RowParameters, begin: int, end: int) -> None:
    whole = p.length - p.length % v.lanes
    for row in range(begin, end):
        source, target = p.source + row * p.stride, p.target + row * p.stride
        mean = _per_element(p, fold_row(v.fold, source, p.length))
        squares = _zeros(v)
        for column in range(0, whole, v.lanes):
            squares = _add_squares(v, source, mean, squares, column, None)
        if whole < p.length:
            squares = _add_squares(v, source, mean, squares, whole, p.length - whole)
        scale = _inverse_deviation(p, squares)
        for column in range(0, whole, v.lanes):
            _normalize(v, p, source, target, mean, scale, column, None)
        if whole < p.length:
            _normalize(v, p, source, target, mean, scale, whole, p.length - whole)


@staged
def _per_element(p: RowParameters, total: Word) -> Word:
    return total / p.length.astype(np.float32)


@staged
def _add_squares(
    v: RowVariant, source: Word, mean: Value, squares: Value, column: Word, count: Word
) -> Value:
    centred = _only_first(count, load(source + FLOAT * column, v.lanes, count=count) - mean)
    return fma(centred, centred, squares)


@staged
def _inverse_deviation(p: RowParameters, squares: Value) -> Value:
    variance = _per_element(p, across_lanes(Value.__add__, squares))
    return 1.0 / lanewise("sqrt", variance + p.coefficient)


@staged
def _normalize(
    v: RowVariant,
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


def softmax(
    source: Rows,
    target: Address,
    rows: int,
    length: int,
    beta: float,
    log: bool = False,
    mask: Rows | None = None,
) -> Call:
    """Return the call for the softmax of `beta * source + mask`. Both have the same stride."""
    fold = RowFold("min" if beta < 0 and not mask else "max", cpu().lanes)
    parameters = RowParameters(source.address, target, length, source.stride, float(beta))
    if mask:
        parameters = parameters._replace(bias=mask.address, bias_stride=mask.stride)
    variant = RowVariant(fold, log, mask is not None)
    return softmax_rows(variant, parameters, units=rows, cycles=rows * (2 * length + 60))


def layer_norm(
    source: Address,
    target: Address,
    rows: int,
    length: int,
    epsilon: float,
    gain: Address,
    bias: Address,
) -> Call:
    variant = RowVariant(RowFold.over(length, "sum"))
    parameters = RowParameters(source, target, length, FLOAT * length, float(epsilon), gain, bias)
    return layer_norm_rows(variant, parameters, units=rows, cycles=rows * (length / 2 + 60))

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
from armnn_cpuacc.kernels.reduction import RowFold, fold_row
from armnn_cpuacc.native.program import Address


@attrs.frozen
class RowVariant:
    fold: RowFold  # The first pass: what is subtracted from the row.
    log: bool = False

    @property
    def lanes(self) -> int:
        return self.fold.lanes


class RowParameters(NamedTuple):
    source: Word
    target: Word
    length: Word
    coefficient: float  # Softmax's beta, or layer normalisation's epsilon.
    gain: Word = None
    bias: Word = None


@kernel
def softmax_rows(v: RowVariant, p: RowParameters, begin: int, end: int) -> None:
    whole = p.length - p.length % v.lanes
    for row in range(begin, end):
        source, target = p.source + FLOAT * row * p.length, p.target + FLOAT * row * p.length
        peak = fold_row(v.fold, source, p.length)
        sums = _zeros(v)
        for column in range(0, whole, v.lanes):
            sums = _exponentiate(v, p, source, target, peak, sums, column, None)
        if whole < p.length:
            sums = _exponentiate(v, p, source, target, peak, sums, whole, p.length - whole)
        correction = _softmax_correction(v, sums)
        for column in range(0, whole, v.lanes):
            _correct(v, target, correction, column, None)
        if whole < p.length:
            _correct(v, target, correction, whole, p.length - whole)


@staged
def _zeros(v: RowVariant) -> Value:
    return constant(0, np.float32, v.lanes)


def _only_first(count: Word, value: Value) -> Value:
    return value if count is None else where(first_lanes(count, value.lanes), value, 0.0)


@staged
def _exponentiate(
    v: RowVariant,
    p: RowParameters,
    source: Word,
    target: Word,
    peak: Value,
    sums: Value,
    column: Word,
    count: Word,
) -> Value:
    logit = (load(source + FLOAT * column, v.lanes, count=count) - peak) * p.coefficient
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
        source, target = p.source + FLOAT * row * p.length, p.target + FLOAT * row * p.length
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
    source: Address, target: Address, rows: int, length: int, beta: float, log: bool = False
) -> Call:
    variant = RowVariant(RowFold("min" if beta < 0 else "max", cpu().lanes), log)
    parameters = RowParameters(source, target, length, float(beta))
    return softmax_rows(variant, parameters, units=rows, cycles=rows * (length + 60))


def layer_norm(
    source: Address,
    target: Address,
    rows: int,
    length: int,
    epsilon: float,
    gain: Address,
    bias: Address,
) -> Call:
    variant = RowVariant(RowFold("sum", cpu().lanes))
    parameters = RowParameters(source, target, length, float(epsilon), gain, bias)
    return layer_norm_rows(variant, parameters, units=rows, cycles=rows * (length / 2 + 60))

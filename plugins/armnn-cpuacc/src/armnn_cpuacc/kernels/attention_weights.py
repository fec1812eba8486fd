"""From a row of attention's scores to its weights: the scale, the masks and the softmax."""

from __future__ import annotations

import math

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import staged, subroutine
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import (
    across_lanes,
    broadcast,
    entry,
    first_lanes,
    load,
    maximum,
    store,
    where,
)
from armnn_cpuacc.kernels import functions
from armnn_cpuacc.kernels.formula import FLOAT


@attrs.frozen
class Mask:
    fill: float | None  # What replaces a score where a boolean mask is false. A float one is added.
    per_key: bool  # If not, a row has one entry.


@attrs.frozen
class Weighing:
    lanes: int
    masks: tuple[Mask, ...]
    windowed: bool
    zero_nans: bool


@staged
def mask_rows(v: Weighing, table: Word, batch: Word, head: Word, row: Word) -> list[Word]:
    """For each mask, `table` has its address and then the strides of those three."""
    words = (entry(table, index) for index in range(4 * len(v.masks)))
    return [next(words) + sum(next(words) * each for each in (batch, head, row)) for _ in v.masks]


@subroutine
def weigh_row(
    v: Weighing,
    scores: int,
    scale: float,
    masks: list[Word],
    seen: tuple[int, int],
    first: int,
    stop: int,
) -> None:
    """Turn the scores from `first` to `stop` into weights, which are 0 outside the range `seen`.

    The row has room for whole vectors, and `first` starts one.
    """
    whole, peaks = seen[1] // v.lanes * v.lanes, _filled(v, -math.inf)
    for column in range(first, whole, v.lanes):
        peaks = _store_logits(v, scores, scale, masks, peaks, column, seen[0], None)
    for column in range(whole, stop, v.lanes):
        peaks = _store_logits(v, scores, scale, masks, peaks, column, seen[0], seen[1] - column)
    peak, sums = _highest(peaks), _filled(v, 0.0)
    for column in range(first, stop, v.lanes):
        sums = _exponentiate(v, scores + FLOAT * column, peak, sums)
    share = _inverse_total(sums)
    for column in range(first, stop, v.lanes):
        _normalize(v, scores + FLOAT * column, share)


@staged
def _filled(v: Weighing, number: Word) -> Value:
    return where(constant(True, np.bool_, v.lanes), number.astype(np.float32), 0.0)


@staged
def _store_logits(
    v: Weighing,
    scores: Word,
    scale: Word,
    masks: list[Word],
    peaks: Value,
    column: Word,
    first_seen: Word,
    count: Word,
) -> Value:
    """A NaN may be missed as the peak. It still spoils the sum, and so the row."""
    logits = load(scores + FLOAT * column, v.lanes) * scale
    for mask, row in zip(v.masks, masks, strict=True):
        dtype = np.dtype(np.float32 if mask.fill is None else np.uint8)
        if mask.per_key:
            entries = load(row + dtype.itemsize * column, v.lanes, dtype, count)
        else:
            entries = broadcast(row, v.lanes, dtype)
        if mask.fill is None:
            logits += entries
        else:
            logits = where(entries.differs(0), logits, mask.fill)
    if v.windowed:
        logits = where(first_lanes(first_seen - column, v.lanes), -math.inf, logits)
    if count is not None:
        logits = where(first_lanes(count, v.lanes), logits, -math.inf)
    store(scores + FLOAT * column, logits)
    return maximum(peaks, logits)


@staged
def _highest(peaks: Value) -> Value:
    return across_lanes(maximum, peaks)


@staged
def _exponentiate(v: Weighing, address: Word, peak: Value, sums: Value) -> Value:
    powers = functions.exp2((load(address, v.lanes) - peak) * functions.LOG2_E)
    store(address, powers)
    return sums + powers


@staged
def _inverse_total(sums: Value) -> Value:
    return 1.0 / across_lanes(Value.__add__, sums)


@staged
def _normalize(v: Weighing, address: Word, share: Value) -> None:
    weights = load(address, v.lanes) * share
    store(address, where(weights.equals(weights), weights, 0.0) if v.zero_nans else weights)

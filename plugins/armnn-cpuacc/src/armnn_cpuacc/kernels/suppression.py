"""Non-maximum suppression. Candidates leave a heap best first, and meet the boxes kept so far.

Those lie as four rows, of their least and greatest coordinates, so that a vector holds several.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from armnn_cpuacc.jit.branches import any_lane
from armnn_cpuacc.jit.kernel import kernel, staged, subroutine
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import (
    across_lanes,
    first_lanes,
    load,
    maximum,
    minimum,
    read,
    store,
    where,
)
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.functions import exp, larger, smaller
from armnn_cpuacc.kernels.heap import RANK, heapify, index_of, pop, rank_of

LANES = 16  # The rows of kept boxes have room for this many more.
_BOX = 4 * FLOAT


class SuppressionParameters(NamedTuple):
    boxes: Word
    scores: Word
    candidates: Word
    classes: Word
    lists: Word  # One for each image and class.
    least_score: float
    most_overlap: float
    most: Word
    heap: Word
    kept: Word
    survivors: Word  # For each list: their number, and room for `most` indices.
    rows: Word
    count: Word


@kernel
def suppress_lists(_: None, p: SuppressionParameters, begin: int, end: int) -> None:
    """Units are lists."""
    for unit in range(begin, end):
        boxes = p.boxes + unit // p.classes * p.candidates * _BOX
        scores, size = p.scores + unit * p.candidates * FLOAT, 0
        for first in range(0, p.candidates, LANES):
            stop = min(first + LANES, p.candidates)
            if _any_above(scores + FLOAT * first, stop - first, p.least_score):
                for index in range(first, stop):
                    score = _float(scores, index)
                    store(p.heap + RANK * size, rank_of(score, index))
                    size += score > p.least_score
        heapify(p.heap, size)
        survivors, count = p.survivors + 8 * unit * (p.most + 1), 0
        while size and count < p.most:
            index = index_of(pop(p.heap, size))
            size -= 1
            box, other = _corners(boxes, index), 0
            while other < count and not _exceeds(_overlaps(p, box, other, count), p.most_overlap):
                other += LANES
            if other >= count:
                _keep(p, box, count)
                count += 1
                store(survivors + 8 * count, index)
        store(survivors, count)


@kernel
def report_lists(_: None, p: SuppressionParameters, _begin: int, _end: int) -> None:
    """Each survivor gets a row of (image, class, box)."""
    count = 0
    for unit in range(p.lists):
        survivors = p.survivors + 8 * unit * (p.most + 1)
        for place in range(1, read(survivors) + 1):
            store(p.rows + 24 * count, unit // p.classes)
            store(p.rows + 24 * count + 8, unit % p.classes)
            store(p.rows + 24 * count + 16, read(survivors + 8 * place))
            count += 1
    store(p.count, count)


class SoftParameters(NamedTuple):
    boxes: Word
    scores: Word
    candidates: Word
    most_overlap: Word  # These three are the addresses of floats.
    least_score: Word
    sigma: Word
    most: Word
    heap: Word
    kept: Word
    decayed: Word  # Each candidate's score so far, as float32,
    compared: Word  # and how many of the kept boxes have had their effect on it.
    indices: Word
    kept_scores: Word
    count: Word
    fault: Word


@kernel
def suppress_softly(_: None, p: SoftParameters, _begin: int, _end: int) -> None:
    """It takes the steps of CpuRef's kernel, so that equal scores come in the same order."""
    least, sigma, size = _float(p.least_score, 0), _float(p.sigma, 0), 0
    store(p.fault, np.int64(sigma < 0))
    for index in range(p.candidates):
        store(p.decayed + FLOAT * index, _float(p.scores, index))
        store(p.compared + 8 * index, 0)
        if _float(p.scores, index) > least:
            _rise(p.heap, size, rank_of(_float(p.scores, index), index))
            size += 1
    most, count = min(p.most, size), 0
    while size and count < most:
        index = index_of(_pop_as_litert(p.heap, size))
        size -= 1
        box, before = _corners(p.boxes, index), _float(p.decayed, index)
        score, is_out = before, False
        for other in range(read(p.compared + 8 * index), count, LANES):
            overlaps = _overlaps(p, box, other, count)
            is_out |= _reaches(overlaps, count - other, _float(p.most_overlap, 0))
            if sigma > 0:
                score *= _decay(overlaps, sigma)
        if is_out:
            continue
        if score > least:
            store(p.decayed + FLOAT * index, score)
            store(p.compared + 8 * index, count)
            _rise(p.heap, size, rank_of(score, index))
            size += 1
        if score == before:
            _keep(p, box, count)
            store(p.indices + 4 * count, np.int32(index))
            store(p.kept_scores + FLOAT * count, score)
            count += 1
    store(p.count, np.int32(count))


@subroutine
def _rise(heap: int, place: int, rank: int) -> None:
    """Put a rank at this free place or above it. Only the keys are compared."""
    while place and read(heap + RANK * ((place - 1) // 2)) >> 32 < rank >> 32:
        store(heap + RANK * place, read(heap + RANK * ((place - 1) // 2)))
        place = (place - 1) // 2
    store(heap + RANK * place, rank)


@subroutine
def _pop_as_litert(heap: int, size: int) -> int:
    """As `pop`, by the keys alone: the gap sinks to the bottom, and the last rank rises from it."""
    highest: int = read(heap)
    place, child, last = 0, 1, size - 1
    while child < last:
        right = min(child + 1, last - 1)
        if read(heap + RANK * right) >> 32 >= read(heap + RANK * child) >> 32:
            child = right
        store(heap + RANK * place, read(heap + RANK * child))
        place, child = child, 2 * child + 1
    _rise(heap, place, read(heap + RANK * last))
    return highest


@staged
def _float(floats: Word, index: Word) -> Word:
    return read(floats + FLOAT * index, np.float32)


@staged
def _any_above(scores: Word, count: Word, least: Word) -> Word:
    return any_lane(load(scores, LANES, count=count) > least)


@staged
def _corners(boxes: Word, index: Word) -> list[Word]:
    y0, x0, y1, x1 = (_float(boxes, 4 * index + part) for part in range(4))
    return [smaller(y0, y1), smaller(x0, x1), larger(y0, y1), larger(x0, x1)]


def _slot(p: SuppressionParameters | SoftParameters, part: int, place: Word) -> Word:
    return p.kept + FLOAT * (part * (p.most + LANES) + place)


@staged
def _keep(p: SuppressionParameters | SoftParameters, box: list[Word], place: Word) -> None:
    for part, coordinate in enumerate(box):
        store(_slot(p, part, place), coordinate)


@staged
def _overlaps(
    p: SuppressionParameters | SoftParameters, box: list[Word], first: Word, count: Word
) -> Value:
    """Intersection over union with kept boxes from `first` on. It is 0 if it is not defined."""

    def area(corners: list[Value]) -> Value:
        top, left, bottom, right = corners
        return maximum(bottom - top, 0.0) * maximum(right - left, 0.0)

    kept = [load(_slot(p, part, first), LANES) for part in range(4)]
    shared = area([*map(maximum, kept[:2], box[:2]), *map(minimum, kept[2:], box[2:])])
    ratios = shared / (area(kept) + area(box) - shared)
    return where(first_lanes(count - first, LANES) & (ratios > 0.0), ratios, 0.0)


@staged
def _exceeds(overlaps: Value, most: Word) -> Word:
    return any_lane(overlaps > most)


@staged
def _reaches(overlaps: Value, count: Word, most: Word) -> Word:
    return any_lane((overlaps >= most) & first_lanes(count, LANES))


@staged
def _decay(overlaps: Value, sigma: Word) -> Word:
    return across_lanes(Value.__mul__, exp(overlaps * overlaps * (-0.5 / sigma)))

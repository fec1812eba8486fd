"""The tail of an SSD. Candidates leave a heap best first, and only those are decoded.

A *list* holds the boxes that survive among some classes: all of them, or just one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import lane, load, maximum, minimum, read, shuffle, store
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.functions import exp, larger
from armnn_cpuacc.kernels.heap import INDEX_BITS, RANK, heapify, index_of, pop, rank_of

BOX = 4 * FLOAT  # Bytes.
SURVIVOR = RANK + BOX
_WORST, _BEST = -(2**63) + 1, 2**63 - 1


class DetectionParameters(NamedTuple):
    offsets: Word
    scores: Word
    anchors: Word
    divisors: Word
    candidates: Word
    classes: Word
    list_classes: Word
    least_score: float
    most_overlap: float
    heap: Word
    survivors: Word  # Each list has room for `most`, and for a last rank that is `_WORST`.
    most: Word
    heads: Word  # While lists are merged, the place that each has reached.
    detections: Word
    classes_per_box: Word
    found_boxes: Word
    found_classes: Word
    found_scores: Word
    found_count: Word


@kernel
def suppress(_: None, p: DetectionParameters, begin: int, end: int) -> None:
    """Units are lists."""
    for unit in range(begin, end):
        size = 0
        for candidate in range(p.candidates):
            score = _score(p, candidate, unit)
            for label in range(1, p.list_classes):
                score = _larger(score, _score(p, candidate, label))
            if score >= p.least_score:
                store(p.heap + RANK * size, rank_of(score, candidate))
                size += 1
        heapify(p.heap, size)
        first = last = p.survivors + unit * (p.most + 1) * SURVIVOR
        while size and last < first + p.most * SURVIVOR:
            rank = pop(p.heap, size)
            size -= 1
            box, better = _decode(p, index_of(rank)), first
            while better < last and not _overlap(box, better + RANK) > p.most_overlap:
                better += SURVIVOR
            if better == last:
                store(last, rank)
                store(last + RANK, box)
                last += SURVIVOR
        store(last, _WORST)


@kernel
def report_one_list(_: None, p: DetectionParameters, _begin: int, _end: int) -> None:
    """Each survivor gets a row for each of its best classes."""
    count, survivor = 0, p.survivors
    while read(survivor) != _WORST:
        previous = _BEST
        for row in range(min(p.classes_per_box, p.classes)):
            best = _WORST
            for label in range(p.classes):
                rank = rank_of(_score(p, index_of(read(survivor)), label), label)
                best = max(best, rank) if rank < previous else best
            _report(p, count * p.classes_per_box + row, survivor, index_of(best))
            previous = best
        count, survivor = count + 1, survivor + SURVIVOR
    _report_count(p, count)


@kernel
def merge_lists(_: None, p: DetectionParameters, _begin: int, _end: int) -> None:
    """The best survivors of all classes get a row each."""
    for label in range(p.classes):
        store(p.heads + 8 * label, p.survivors + label * (p.most + 1) * SURVIVOR)
    count = 0
    while count < p.detections:
        best, winner = _WORST | INDEX_BITS, -1
        for label in range(p.classes):
            score = read(read(p.heads + 8 * label)) | INDEX_BITS
            if score > best:
                best, winner = score, label
        if winner < 0:
            break
        survivor = read(p.heads + 8 * winner)
        _report(p, count, survivor, winner)
        store(p.heads + 8 * winner, survivor + SURVIVOR)
        count += 1
    _report_count(p, count)


@staged
def _score(p: DetectionParameters, candidate: Word, label: Word) -> Word:
    return read(p.scores + FLOAT * (candidate * p.classes + label), np.float32)


@staged
def _larger(first: Word, second: Word) -> Word:
    return larger(first, second)


def _halves(four: Value) -> tuple[Value, Value]:
    """Return the first two lanes and the last two, each repeated."""
    return shuffle(four, four, (0, 1, 0, 1)), shuffle(four, four, (2, 3, 2, 3))


@staged
def _decode(p: DetectionParameters, candidate: Word) -> Value:
    shift, growth = _halves(load(p.offsets + BOX * candidate, 4) / load(p.divisors, 4))
    centre, size = _halves(load(p.anchors + BOX * candidate, 4))
    return shift * size + centre + exp(growth) * size * constant((-0.5, -0.5, 0.5, 0.5), "f4", 4)


@staged
def _overlap(box: Value, other: Word) -> Word:
    """Intersection over union. It is NaN for two boxes with no area."""

    def area(sides: Value) -> Value:
        return lane(sides, 0) * lane(sides, 1)

    (low, high), (other_low, other_high) = (
        (minimum(*corners), maximum(*corners)) for corners in map(_halves, (box, load(other, 4)))
    )
    shared = area(maximum(minimum(high, other_high) - maximum(low, other_low), 0.0))
    return shared / (area(high - low) + area(other_high - other_low) - shared)


@staged
def _report(p: DetectionParameters, row: Word, survivor: Word, label: Word) -> None:
    store(p.found_boxes + BOX * row, load(survivor + RANK, 4))
    store(p.found_classes + FLOAT * row, label.astype(np.float32))
    store(p.found_scores + FLOAT * row, _score(p, index_of(read(survivor)), label))


@staged
def _report_count(p: DetectionParameters, count: Word) -> None:
    store(p.found_count, count.astype(np.float32))

"""The tails of object detectors."""

import heapq
import math
from typing import Self, cast

import attrs
import numpy as np

from armnn import ops
from armnn.errors import InvalidArgumentError
from armnn.graph import Array, Node
from armnn_cpuref.kernels.selection import overlaps, padded, survivors
from armnn_cpuref.registry import kernel


@kernel(ops.DetectionPostProcess)
def post_process(node: Node, offsets: Array, scores: Array, anchors: Array) -> list[Array | int]:
    op = cast(ops.DetectionPostProcess, node.op)
    boxes = _decode(offsets / np.array(op.divisors), anchors.astype(np.float64))

    def best(candidates: Array, most: int) -> Array:
        eligible = np.flatnonzero(candidates >= op.least_score)
        return np.array(survivors(boxes, candidates, eligible, most, op.most_overlap), np.intp)

    if op.detections_per_class is None:
        kept = best(scores.max(1), op.detections)
        classes = np.argsort(-scores[kept], axis=1, kind="stable")[:, : op.classes_per_box]
        rows = np.arange(len(kept))[:, None] * op.classes_per_box + np.arange(classes.shape[1])
        kept = kept[:, None]
    else:
        winners = [best(column, min(op.detections_per_class, op.detections)) for column in scores.T]
        kept = np.concatenate(winners)
        classes = np.repeat(np.arange(len(winners)), list(map(len, winners)))
        order = np.argsort(-scores[kept, classes], kind="stable")[: op.detections]
        kept, classes = kept[order], classes[order]
        rows = np.arange(len(kept))

    tables = [np.zeros(output.shape, np.float32) for output in node.outputs[:3]]
    for table, values in zip(tables, (boxes[kept], classes, scores[kept, classes]), strict=True):
        table[rows] = values
    return [*tables, len(kept)]


def _decode(offsets: Array, anchors: Array) -> Array:
    """From (y, x, height, width) relative to the anchors, to corners."""
    centres = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
    halves = (np.exp(offsets[:, 2:]) * anchors[:, 2:] / 2).astype(np.float32)
    return np.concatenate([centres - halves, centres + halves], 1)


@attrs.frozen
class _Candidate:
    """A box in a heap. Equal scores leave it in the order in which they leave LiteRT's."""

    score: float
    index: int
    compared: int  # How many of the kept boxes have had their effect on its score.

    def __lt__(self, other: Self) -> bool:
        return self.score > other.score


@kernel(ops.SoftSuppression)
def soft_suppression(
    node: Node, boxes: Array, scores: Array, most_overlap: Array, least_score: Array, sigma: Array
) -> tuple[Array, Array, int]:
    if sigma < 0:
        raise InvalidArgumentError(f"sigma cannot be negative, got {sigma}")
    room = cast(ops.SoftSuppression, node.op).count
    queue: list[_Candidate] = []
    for index in np.flatnonzero(scores > least_score).tolist():
        heapq.heappush(queue, _Candidate(scores[index], index, 0))
    kept: list[int] = []
    kept_scores = np.zeros(room, np.float32)
    most = min(room, len(queue))
    while queue and len(kept) < most:
        best = heapq.heappop(queue)
        shared = np.nan_to_num(overlaps(boxes[best.index], boxes[kept[best.compared :]]))
        if (shared >= most_overlap).any():
            continue
        decays = np.exp(-0.5 / sigma * shared * shared) if sigma > 0 else []
        score = math.prod(decays[::-1], start=best.score)
        # A box that is kept returns to the queue too, where it shapes the order of ties.
        if score > least_score:
            heapq.heappush(queue, _Candidate(score, best.index, len(kept)))
        if score == best.score:
            kept_scores[len(kept)] = score
            kept.append(best.index)
    return padded(np.array(kept, np.int32), room), kept_scores, len(kept)

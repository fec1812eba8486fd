"""Operators that keep as many elements as their data decides."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.registry import kernel, never


def padded(rows: Array, room: int) -> Array:
    return np.concatenate([rows, np.zeros((room - len(rows), *rows.shape[1:]), rows.dtype)])


@kernel(ops.NonZero, declines=never)
def non_zero(node: Node, x: Array) -> tuple[Array, int]:
    coordinates = np.argwhere(x)
    return padded(coordinates, x.size), len(coordinates)


@kernel(ops.Unique, declines=never)
def unique(node: Node, rows: Array) -> tuple[Array, Array, Array, int]:
    # NumPy sorts single numbers many times faster than it does rows.
    items = rows[:, 0] if rows.shape[1] == 1 else rows
    _, firsts, groups, counts = np.unique(
        items, return_index=True, return_inverse=True, return_counts=True, axis=0, equal_nan=False
    )
    if not cast(ops.Unique, node.op).sort:
        order = np.argsort(firsts)
        firsts, groups, counts = firsts[order], np.argsort(order)[groups], counts[order]
    return padded(firsts, len(rows)), groups, padded(counts, len(rows)), len(firsts)


@kernel(ops.NonMaxSuppression)
def non_max_suppression(node: Node, boxes: Array, scores: Array) -> tuple[Array, int]:
    op = cast(ops.NonMaxSuppression, node.op)
    kept = [
        (image, label, index)
        for image, label in np.ndindex(scores.shape[:2])
        for index in survivors(
            boxes[image],
            scores[image, label],
            np.flatnonzero(scores[image, label] > op.score_threshold),
            op.most,
            op.overlap_threshold,
        )
    ]
    return padded(np.array(kept, np.int64).reshape(-1, 3), node.outputs[0].shape[0]), len(kept)


def survivors(boxes: Array, scores: Array, eligible: Array, most: int, overlap: float) -> list[int]:
    """The eligible boxes, best first, less those that overlap a better one by more than this."""
    order = eligible[np.argsort(-scores[eligible], kind="stable")]
    kept: list[int] = []
    while order.size and len(kept) < most:
        best, order = order[0], order[1:]
        kept.append(best)
        order = order[~(overlaps(boxes[best], boxes[order]) > overlap)]
    return kept


def overlaps(box: Array, others: Array) -> Array:
    """Intersection over union. It is NaN for two boxes with no area."""
    low, high = _ordered_corners(box)
    lows, highs = _ordered_corners(others)
    shared = np.maximum(np.minimum(high, highs) - np.maximum(low, lows), 0).prod(-1)
    return np.asarray(shared / ((high - low).prod() + (highs - lows).prod(-1) - shared))


def _ordered_corners(boxes: Array) -> tuple[Array, Array]:
    first, second = boxes[..., :2], boxes[..., 2:]
    return np.minimum(first, second), np.maximum(first, second)

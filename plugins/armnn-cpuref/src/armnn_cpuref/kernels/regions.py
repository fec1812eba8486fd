"""Pooling regions of images."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.errors import InvalidArgumentError
from armnn.graph import Array, Node
from armnn_cpuref.registry import kernel


@kernel(ops.RoiAlign)
def roi_align(node: Node, x: Array, regions: Array, images: Array) -> Array:
    op = cast(ops.RoiAlign, node.op)
    result = np.zeros(node.output.shape, x.dtype)
    for bins, (top, left, height, width), image in zip(result, regions, images, strict=True):
        if not 0 <= image < len(x):
            raise InvalidArgumentError(f"index {image} is out of range for size {len(x)}")
        rows, row_weights = _taps(op, top, height, op.size[0], x.shape[1])
        columns, column_weights = _taps(op, left, width, op.size[1], x.shape[2])
        samples = rows.shape[1] * columns.shape[1] // 4
        if not samples:
            continue
        fold = np.maximum if op.kind is ops.PoolKind.MAX else np.add
        for line, ys, weights in zip(bins, rows, row_weights, strict=True):
            terms = (
                fold.reduce(x[image, y, columns] * (weight * column_weights[..., None]), 1)
                for y, weight in zip(ys, weights, strict=True)
            )
            line[...] = fold.reduce(list(terms)) / (samples if fold is np.add else 1)
    return result


def _taps(
    op: ops.RoiAlign, start: Array, length: Array, bins: int, size: int
) -> tuple[Array, Array]:
    """Along one axis: the two pixels around each sample and their weights, as [bins, taps]."""
    step = length / bins
    if not op.samples and not step <= op.MOST_SAMPLES:
        raise InvalidArgumentError(op.TOO_LARGE)
    count = op.samples or int(np.ceil(step).clip(0))
    cells, samples = (np.arange(n, dtype=step.dtype) for n in (bins, count))
    places = start + cells[:, None] * step + (samples + 0.5) * step / count
    is_inside = (places >= -1) & (places <= size)
    places = np.where(is_inside, places.clip(0, size - 1), 0)
    low = np.floor(places)
    pixels = np.hstack([low, low + 1]).astype(np.intp).clip(0, size - 1)
    return pixels, np.hstack([is_inside * (1 - (places - low)), places - low])

"""Gathers and scatters. Every index is checked."""

import math
from typing import cast

import numpy as np

from armnn import ops
from armnn.errors import InvalidArgumentError
from armnn.graph import Array, Node, Shape
from armnn_cpuref.registry import if_rescaled, kernel, never

_MERGES: dict[ops.ScatterKind, np.ufunc] = {
    ops.ScatterKind.ADD: np.add,
    ops.ScatterKind.MUL: np.multiply,
    ops.ScatterKind.MAX: np.maximum,
    ops.ScatterKind.MIN: np.minimum,
}


def checked_indices(indices: Array, size: int, wraps: bool) -> Array:
    """The indices, counted from the start."""
    indices = indices.astype(np.int64)
    least = -size if wraps else 0
    if (outside := indices[(indices < least) | (indices >= size)]).size:
        raise InvalidArgumentError(f"index {outside[0]} is out of range for size {size}")
    return np.where(indices < 0, indices + size, indices)


def _flat(coordinates: Array, sizes: Shape, wraps: bool) -> Array:
    """Each row of coordinates as one index into the flattened `sizes`."""
    flat = np.zeros(coordinates.shape[:-1], np.int64)
    for axis, size in enumerate(sizes):
        flat = flat * size + checked_indices(coordinates[..., axis], size, wraps)
    return np.asarray(flat)


@kernel(ops.Gather, declines=never)
def gather(node: Node, x: Array, indices: Array) -> Array:
    op = cast(ops.Gather, node.op)
    return np.take(x, checked_indices(indices, x.shape[op.axis], op.wraps), op.axis)


@kernel(ops.GatherNd, declines=never)
def gather_nd(node: Node, x: Array, indices: Array) -> Array:
    op = cast(ops.GatherNd, node.op)
    start, stop = op.batch_rank, op.batch_rank + indices.shape[-1]
    batch, sizes = math.prod(x.shape[:start]), x.shape[start:stop]
    rows = x.reshape(batch, math.prod(sizes), *x.shape[stop:])
    picks = _flat(indices, sizes, op.wraps).reshape(batch, math.prod(indices.shape[start:-1]))
    return rows[np.arange(batch)[:, None], picks]


@kernel(ops.ScatterNd, declines=if_rescaled)
def scatter_nd(node: Node, x: Array, indices: Array, updates: Array) -> Array:
    op = cast(ops.ScatterNd, node.op)
    sizes, rest = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    rows = x.reshape(math.prod(sizes), *rest).copy()
    places = _flat(indices, sizes, op.wraps).ravel()
    updates = updates.reshape(len(places), *rest)
    if merge := _MERGES.get(op.kind):
        merge.at(rows, places, updates)
    else:
        rows[places] = updates
    return rows


@kernel(ops.CacheUpdate)
def cache_update(node: Node, cache: Array, new: Array, starts: Array) -> Array:
    (batch, heads, capacity, depth), tokens = cache.shape, new.shape[1]
    positions = checked_indices(starts[:, None] + np.arange(tokens), capacity, wraps=False)
    updated = cache.copy()
    updated[np.arange(batch)[:, None], :, positions] = new.reshape(batch, tokens, heads, depth)
    return updated

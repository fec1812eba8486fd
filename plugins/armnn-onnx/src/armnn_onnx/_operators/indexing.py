"""Gathers and scatters."""

import math
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.graph.shapes import with_size
from armnn.network import integer
from armnn.sizes import is_known_shape, is_known_to_be
from armnn_onnx._operators.context import Context, choose
from armnn_onnx._operators.registry import translates

_REDUCTIONS = {
    "none": ops.ScatterKind.REPLACE,
    "add": ops.ScatterKind.ADD,
    "mul": ops.ScatterKind.MUL,
    "max": ops.ScatterKind.MAX,
    "min": ops.ScatterKind.MIN,
    "mean": ops.ScatterKind.ADD,
}


@translates("Gather")
def gather(net: Context, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = positive_axis(axis, x.rank)
    if indices.is_constant and indices.size == 1 and indices.dtype.kind == "i":
        # A slice can be a view, and layout passes see through it.
        index, size = integer(indices), x.shape[axis]
        refuse_if(not -size <= index < size, f"index {index} is out of range for size {size}")
        shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
        stop = None if index == -1 else index + 1
        return net.reshape(net.take(x, axis, index, stop), shape)
    return net.gather(x, indices, axis)


@translates("GatherND")
def gather_nd(net: Context, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return net.apply(ops.GatherNd(batch_dims), x, indices)


@translates("GatherElements")
def gather_elements(net: Context, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    """Each line of `indices` along the axis picks from its own line of `x`."""
    refuse_if(indices.rank != x.rank, "the indices must have as many dimensions as the data")
    axis = positive_axis(axis, x.rank)
    for other, (size, room) in enumerate(zip(indices.shape, x.shape, strict=True)):
        if other != axis and not is_known_to_be(size, room):
            x = net.take(x, other, 0, size)
    lines = net.move_axis(x, axis, -1)
    coordinates = net.unsqueeze(net.move_axis(indices, axis, -1), -1)
    gathered = gather_nd(net, lines, coordinates, batch_dims=x.rank - 1)
    return net.move_axis(gathered, -1, axis)


@translates("ScatterND")
def scatter_nd(
    net: Context, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none"
) -> Tensor:
    op = ops.ScatterNd(choose("reduction", reduction, _REDUCTIONS))
    result = net.apply(op, x, indices, updates)
    if reduction != "mean":
        return result
    # An element is the mean of its old value and its updates.
    counts = net.full(x.shape, 1, np.int64)
    counts = net.apply(op, counts, indices, net.full(updates.shape, 1, np.int64))
    divide = ops.BinaryKind.DIV if x.dtype.kind == "f" else ops.BinaryKind.FLOOR_DIV
    return net.binary(divide, result, net.cast(counts, x.dtype))


@translates("ScatterElements", "Scatter")
def scatter_elements(
    net: Context,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    *,
    axis: int = 0,
    reduction: str = "none",
) -> Tensor:
    axis, shape = positive_axis(axis, x.rank), x.shape
    refuse_if(indices.rank != x.rank, "the indices must have as many dimensions as the data")
    fits = is_known_shape(with_size(shape, axis, 1), with_size(indices.shape, axis, 1))
    if fits and is_known_shape(indices.shape, updates.shape):
        # An element needs a coordinate for each axis, so those around `axis` are merged.
        before, after = (_merged(sizes) for sizes in (shape[:axis], shape[axis + 1 :]))
        x, indices, updates = (
            net.reshape(each, (*before, each.shape[axis], *after)) for each in (x, indices, updates)
        )
        axis = len(before)
    result = scatter_nd(net, x, _coordinates(net, x, indices, axis), updates, reduction=reduction)
    return net.reshape(result, shape)


def _merged(sizes: Sequence[int]) -> tuple[int, ...]:
    """These axes as one, or as none if they hold a single element."""
    size = math.prod(sizes)
    return () if is_known_to_be(size, 1) else (size,)


def _coordinates(net: Context, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Each element's own position, but for `axis`, where `indices` gives it."""
    columns = [net.positions(indices.shape, other, indices.dtype) for other in range(x.rank)]
    columns[positive_axis(axis, x.rank)] = indices
    return net.stack([net.broadcast(column, indices.shape) for column in columns], -1)


@translates("TensorScatter")
def tensor_scatter(
    net: Context,
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Tensor:
    axis = positive_axis(axis, cache.rank)
    refuse_if(axis == 0, "the sequence axis cannot be the batch axis")
    shape = update.shape[: axis + 1]
    places = net.positions(shape, axis)
    if starts:
        places = net.add(places, net.along(starts, 0, len(shape)))
    if choose("mode", mode, {"linear": False, "circular": True}):
        places = net.binary(ops.BinaryKind.FLOOR_MOD, places, cache.shape[axis])
    places = net.broadcast(places, shape)
    coordinates = _coordinates(net, places, places, axis)
    return net.apply(ops.ScatterNd(wraps=False), cache, coordinates, update)


@translates("OneHot")
def one_hot(
    net: Context, indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1
) -> Tensor:
    count = integer(net.cast(depth, np.int64))
    refuse_if(count < 1 or values.size != 2, "it takes a positive depth and two values")
    indices = net.unsqueeze(net.cast(indices, np.int64), axis)
    indices = net.where(net.less(indices, 0), net.add(indices, count), indices)
    classes = net.along(net.positions((count,), 0), axis, indices.rank)
    off, on = net.unstack(net.reshape(values, (2,)))
    return net.where(net.equal(indices, classes), on, off)


@translates("ReverseSequence")
def reverse_sequence(
    net: Context, x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    refuse_if(
        {batch_axis, time_axis} != {0, 1} or x.rank < 2, "batch and time must be axes 0 and 1"
    )
    shape = x.shape[:2]
    times, lengths = net.positions(shape, time_axis), net.along(lengths, batch_axis, 2)
    mirrored = net.subtract(net.subtract(lengths, 1), times)
    stays = net.both(net.less(mirrored, 0), net.less(-1, lengths))
    sources = net.broadcast(net.where(stays, times, mirrored), shape)
    return net.apply(ops.GatherNd(wraps=False), x, _coordinates(net, sources, sources, time_axis))


@translates("ai.onnx.ml::ArrayFeatureExtractor")
def array_feature_extractor(net: Context, x: Tensor, indices: Tensor) -> Tensor:
    rows = net.unsqueeze(x, 0) if x.rank == 1 else x
    return net.gather(rows, net.reshape(indices, (math.prod(indices.shape),)), -1)

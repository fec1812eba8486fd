"""Operators steered by indices or lengths that arrive as data."""

import functools

import numpy as np

from armnn import ops
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.network import integer, integers
from armnn.ops import BinaryKind, ReduceKind, ScatterKind
from armnn.sizes import is_known_to_be, minimum
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.hybrid import signed
from armnn_tflite._operators.lowering import lowers

_SEGMENT_KINDS = {
    "UNSORTED_SEGMENT_SUM": ScatterKind.ADD,
    "UNSORTED_SEGMENT_PROD": ScatterKind.MUL,
    "UNSORTED_SEGMENT_MAX": ScatterKind.MAX,
    "UNSORTED_SEGMENT_MIN": ScatterKind.MIN,
}


@lowers("GATHER")
def gather(net: Context, x: Tensor, indices: Tensor) -> Tensor:
    axis = positive_axis(net.options.axis, x.rank)
    batch = net.options.batch_rank
    if batch < 0:
        batch += indices.rank
    refuse_if(not 0 <= batch <= min(axis, indices.rank), "it has too many batch dimensions")
    return _take(net, x, indices, axis, batch)


def _take(net: Context, x: Tensor, indices: Tensor, axis: int, batch: int = 0) -> Tensor:
    """Gather along `axis`, with indices of its own for each place in the first `batch` axes."""
    if x.quantization and x.quantization.per_channel:
        x = net.stored(x)
    if batch == 0:
        return net.apply(ops.Gather(axis, wraps=False), x, indices)
    x = net.move_axes(x, [axis], batch)
    taken = net.apply(ops.GatherNd(batch, wraps=False), x, net.unsqueeze(indices, -1))
    return net.move_axes(taken, range(batch, indices.rank), axis)


@lowers("GATHER_ND")
def gather_nd(net: Context, x: Tensor, indices: Tensor) -> Tensor:
    return net.apply(ops.GatherNd(wraps=False), x, indices)


@lowers("EMBEDDING_LOOKUP")
def embedding_lookup(net: Context, indices: Tensor, table: Tensor) -> Tensor:
    """Rows are widened after they are picked, since the table may be most of the model."""
    if net.output.dtype.kind != "f" or table.quantization is None:
        return net.cast(_take(net, table, indices, 0), net.output.dtype)
    rows = net.cast(signed(net, _take(net, table, indices, 0)), np.float32)
    scales = net.constant(table.quantization.arrays(table.rank)[0])
    if scales.shape[0] > 1:
        scales = _take(net, scales, indices, 0)
    return net.multiply(rows, scales)


@lowers("REVERSE_SEQUENCE")
def reverse_sequence(net: Context, x: Tensor, lengths: Tensor) -> Tensor:
    axes = [net.options.batch_axis, net.options.sequence_axis]
    x = net.move_axes(x, axes, 0)
    places = net.arange(x.shape[1], lengths.dtype)
    lengths = net.along(lengths, 0, 2)
    mirrored = net.subtract(net.subtract(lengths, 1), places)
    sources = net.where(net.less(places, lengths), mirrored, places)
    order = [*axes, *(axis for axis in range(x.rank) if axis not in axes)]
    return net.transpose(_take(net, x, sources, 1, batch=1), np.argsort(order).tolist())


@lowers("SCATTER_ND")
def scatter_nd(net: Context, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    kind = ScatterKind.MAX if updates.dtype == np.bool_ else ScatterKind.ADD
    blank = net.zeros(integers(shape), updates.dtype)
    return net.apply(ops.ScatterNd(kind, wraps=False), blank, indices, net.stored(updates))


@lowers("SPARSE_TO_DENSE")
def sparse_to_dense(
    net: Context, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor
) -> Tensor:
    if indices.rank < 2:
        indices = net.reshape(indices, (indices.size, 1))
    default = net.relabel(default, values.quantization)
    blank = net.broadcast(net.reshape(default, ()), integers(shape))
    values = net.broadcast(values, indices.shape[:1])
    return net.apply(ops.ScatterNd(wraps=False), blank, indices, values)


def _count_segments(net: Context, x: Tensor, segments: Tensor) -> Tensor:
    last = net.reduce(ReduceKind.MAX, net.cast(segments, np.int64), range(segments.rank))
    return net.add(net.maximum(last, -1), 1)


@lowers("SEGMENT_SUM", search=(_count_segments, 1))
def segment_sum(net: Context, x: Tensor, segments: Tensor, count: Tensor) -> Tensor:
    blank = net.zeros((integer(count), *x.shape[1:]), x.dtype)
    op = ops.ScatterNd(ScatterKind.ADD, wraps=False)
    return net.apply(op, blank, net.unsqueeze(segments, -1), x)


@lowers(*_SEGMENT_KINDS)
def unsorted_segments(net: Context, x: Tensor, segments: Tensor, count: Tensor) -> Tensor:
    """What has a negative segment goes to a spare first row, which is dropped."""
    kind = _SEGMENT_KINDS[net.name]
    limits = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    neutral = {ScatterKind.MUL: 1, ScatterKind.MAX: limits.min, ScatterKind.MIN: limits.max}
    shape = (integer(count) + 1, *x.shape[segments.rank :])
    blank = net.broadcast(net.constant(neutral.get(kind, 0), x.dtype), shape)
    rows = net.add(net.binary(BinaryKind.MAXIMUM, segments, -1), 1)
    merged = net.apply(ops.ScatterNd(kind, wraps=False), blank, net.unsqueeze(rows, -1), x)
    return net.take(merged, 0, 1, None)


@lowers("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(net: Context, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    """The starts stay data, so a cache that is written at a new place each run keeps its plan."""
    refuse_if(starts.shape != (x.rank,), "it needs a start for each axis")
    masks = []
    for axis, (size, span) in enumerate(zip(x.shape, update.shape, strict=True)):
        refuse_if(span > size, "the update is larger than the tensor")
        if span == 0:
            return x
        if not is_known_to_be(span, size):
            start = net.limit(net.take(starts, 0, axis, axis + 1), 0, size - span)
            offsets = net.subtract(net.arange(size, starts.dtype), start)
            inside = net.limit(offsets, 0, span - 1)
            update = update if is_known_to_be(span, 1) else _take(net, update, inside, axis)
            mask = net.equal(offsets, inside)
            masks.append(net.reshape(mask, (size,) + (1,) * (x.rank - 1 - axis)))
    return net.where(functools.reduce(net.both, masks), update, x) if masks else update


@lowers("ONE_HOT")
def one_hot(net: Context, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    axis = positive_axis(net.options.axis, indices.rank + 1)
    size = integer(depth)
    refuse_if(size < 0, "the depth cannot be negative")
    classes = net.reshape(net.arange(size, indices.dtype), (size,) + (1,) * (indices.rank - axis))
    is_hot = net.equal(net.unsqueeze(indices, axis), classes)
    return net.where(is_hot, net.reshape(on, ()), net.reshape(off, ()))


@lowers("MATRIX_DIAG")
def matrix_diag(net: Context, diagonal: Tensor) -> Tensor:
    return matrix_set_diag(net, net.zeros(diagonal.shape[-1:] * 2, diagonal.dtype), diagonal)


@lowers("MATRIX_SET_DIAG")
def matrix_set_diag(net: Context, x: Tensor, diagonal: Tensor) -> Tensor:
    rows, columns = x.shape[-2:]
    refuse_if(diagonal.shape[-1] != minimum(rows, columns), "the diagonal does not fit the matrix")
    mask = net.equal(net.positions((rows, columns), 0), net.arange(columns))
    diagonal = net.unsqueeze(diagonal, -1 if rows <= columns else -2)
    return net.where(mask, diagonal, x)


@lowers("BUCKETIZE")
def bucketize(net: Context, x: Tensor) -> Tensor:
    x = x if x.dtype.kind == "f" else net.cast(x, np.float32)
    boundaries = net.constant(net.options.boundaries, x.dtype)
    is_below = net.less(net.unsqueeze(x, -1), boundaries)
    above = net.apply(ops.Reduce(ReduceKind.SUM, [-1]), net.cast(is_below, np.int32))
    return net.subtract(boundaries.size, above)


def _find_non_zero(net: Context, x: Tensor) -> tuple[Tensor, ...]:
    return net.apply_many(ops.NonZero(), x)


@lowers("WHERE", search=(_find_non_zero, 2))
def where(net: Context, x: Tensor, coordinates: Tensor, count: Tensor) -> Tensor:
    return net.take(coordinates, 0, 0, integer(count))


def _find_unique(net: Context, x: Tensor) -> tuple[Tensor, ...]:
    refuse_if(x.rank != 1, "the input must be a vector")
    return net.apply_many(ops.Unique(sort=False), net.reshape(x, (x.size, 1)))


@lowers("UNIQUE", search=(_find_unique, 4))
def unique(
    net: Context, x: Tensor, firsts: Tensor, groups: Tensor, sizes: Tensor, count: Tensor
) -> tuple[Tensor, Tensor]:
    values = _take(net, x, net.take(firsts, 0, 0, integer(count)), 0)
    return values, net.cast(groups, net.outputs[1].dtype)

"""Operators steered by indices or lengths that arrive as data."""

import functools

import numpy as np

from armnn import ops
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.network import integer, integers
from armnn.ops import BinaryKind, ReduceKind, ScatterKind
from armnn.sizes import is_known_to_be, minimum
from armnn_tflite._operators.hybrid import signed
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step

_SEGMENT_KINDS = {
    "UNSORTED_SEGMENT_SUM": ScatterKind.ADD,
    "UNSORTED_SEGMENT_PROD": ScatterKind.MUL,
    "UNSORTED_SEGMENT_MAX": ScatterKind.MAX,
    "UNSORTED_SEGMENT_MIN": ScatterKind.MIN,
}


@lowers("GATHER")
def gather(step: Step, x: Tensor, indices: Tensor) -> Tensor:
    axis, batch = positive_axis(step.options.axis, x.rank), step.options.batch_rank
    batch += indices.rank * (batch < 0)
    refuse_if(not 0 <= batch <= min(axis, indices.rank), "it has too many batch dimensions")
    return _take(step, x, indices, axis, batch)


def _take(step: Step, x: Tensor, indices: Tensor, axis: int, batch: int = 0) -> Tensor:
    """Gather along `axis`, with indices of its own for each place in the first `batch` axes."""
    if x.quantization and x.quantization.per_channel:
        x = step.stored(x)
    if batch == 0:
        return step.apply(ops.Gather(axis, wraps=False), x, indices)
    x = step.move_axes(x, [axis], batch)
    taken = step.apply(ops.GatherNd(batch, wraps=False), x, step.unsqueeze(indices, -1))
    return step.move_axes(taken, range(batch, indices.rank), axis)


@lowers("GATHER_ND")
def gather_nd(step: Step, x: Tensor, indices: Tensor) -> Tensor:
    return step.apply(ops.GatherNd(wraps=False), x, indices)


@lowers("EMBEDDING_LOOKUP")
def embedding_lookup(step: Step, indices: Tensor, table: Tensor) -> Tensor:
    """Rows are widened after they are picked, since the table may be most of the model."""
    if step.output.dtype.kind != "f" or table.quantization is None:
        return step.cast(_take(step, table, indices, 0), step.output.dtype)
    rows = step.cast(signed(step, _take(step, table, indices, 0)), np.float32)
    scales = step.constant(table.quantization.arrays(table.rank)[0])
    if scales.shape[0] > 1:
        scales = _take(step, scales, indices, 0)
    return step.multiply(rows, scales)


@lowers("REVERSE_SEQUENCE")
def reverse_sequence(step: Step, x: Tensor, lengths: Tensor) -> Tensor:
    axes = [step.options.batch_axis, step.options.sequence_axis]
    x = step.move_axes(x, axes, 0)
    places, lengths = step.arange(x.shape[1], lengths.dtype), step.along(lengths, 0, 2)
    mirrored = step.subtract(step.subtract(lengths, 1), places)
    sources = step.where(step.less(places, lengths), mirrored, places)
    order = [*axes, *(axis for axis in range(x.rank) if axis not in axes)]
    return step.transpose(_take(step, x, sources, 1, batch=1), np.argsort(order).tolist())


@lowers("SCATTER_ND")
def scatter_nd(step: Step, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    kind = ScatterKind.MAX if updates.dtype == np.bool_ else ScatterKind.ADD
    blank = step.zeros(integers(shape), updates.dtype)
    return step.apply(ops.ScatterNd(kind, wraps=False), blank, indices, step.stored(updates))


@lowers("SPARSE_TO_DENSE")
def sparse_to_dense(
    step: Step, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor
) -> Tensor:
    if indices.rank < 2:
        indices = step.reshape(indices, (indices.size, 1))
    default = step.relabel(default, values.quantization)
    blank = step.broadcast(step.reshape(default, ()), integers(shape))
    values = step.broadcast(values, indices.shape[:1])
    return step.apply(ops.ScatterNd(wraps=False), blank, indices, values)


def _count_segments(step: Step, x: Tensor, segments: Tensor) -> Tensor:
    last = step.reduce(ReduceKind.MAX, step.cast(segments, np.int64), range(segments.rank))
    return step.add(step.maximum(last, -1), 1)


@lowers("SEGMENT_SUM", search=(_count_segments, 1))
def segment_sum(step: Step, x: Tensor, segments: Tensor, count: Tensor) -> Tensor:
    blank = step.zeros((integer(count), *x.shape[1:]), x.dtype)
    op = ops.ScatterNd(ScatterKind.ADD, wraps=False)
    return step.apply(op, blank, step.unsqueeze(segments, -1), x)


@lowers(*_SEGMENT_KINDS)
def unsorted_segments(step: Step, x: Tensor, segments: Tensor, count: Tensor) -> Tensor:
    """What has a negative segment goes to a spare first row, which is dropped."""
    kind = _SEGMENT_KINDS[step.name]
    limits = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    neutral = {ScatterKind.MUL: 1, ScatterKind.MAX: limits.min, ScatterKind.MIN: limits.max}
    shape = (integer(count) + 1, *x.shape[segments.rank :])
    blank = step.broadcast(step.constant(neutral.get(kind, 0), x.dtype), shape)
    rows = step.add(step.binary(BinaryKind.MAXIMUM, segments, -1), 1)
    merged = step.apply(ops.ScatterNd(kind, wraps=False), blank, step.unsqueeze(rows, -1), x)
    return step.take(merged, 0, 1, None)


@lowers("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(step: Step, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    """The starts stay data, so a cache that is written at a new place each run keeps its plan."""
    refuse_if(starts.shape != (x.rank,), "it needs a start for each axis")
    masks = []
    for axis, (size, span) in enumerate(zip(x.shape, update.shape, strict=True)):
        refuse_if(span > size, "the update is larger than the tensor")
        if span == 0:
            return x
        if not is_known_to_be(span, size):
            start = step.limit(step.take(starts, 0, axis, axis + 1), 0, size - span)
            offsets = step.subtract(step.arange(size, starts.dtype), start)
            inside = step.limit(offsets, 0, span - 1)
            update = update if is_known_to_be(span, 1) else _take(step, update, inside, axis)
            mask = step.equal(offsets, inside)
            masks.append(step.reshape(mask, (size,) + (1,) * (x.rank - 1 - axis)))
    return step.where(functools.reduce(step.both, masks), update, x) if masks else update


@lowers("ONE_HOT")
def one_hot(step: Step, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    axis, size = positive_axis(step.options.axis, indices.rank + 1), integer(depth)
    refuse_if(size < 0, "the depth cannot be negative")
    classes = step.reshape(step.arange(size, indices.dtype), (size,) + (1,) * (indices.rank - axis))
    is_hot = step.equal(step.unsqueeze(indices, axis), classes)
    return step.where(is_hot, step.reshape(on, ()), step.reshape(off, ()))


@lowers("MATRIX_DIAG")
def matrix_diag(step: Step, diagonal: Tensor) -> Tensor:
    return matrix_set_diag(step, step.zeros(diagonal.shape[-1:] * 2, diagonal.dtype), diagonal)


@lowers("MATRIX_SET_DIAG")
def matrix_set_diag(step: Step, x: Tensor, diagonal: Tensor) -> Tensor:
    rows, columns = x.shape[-2:]
    refuse_if(diagonal.shape[-1] != minimum(rows, columns), "the diagonal does not fit the matrix")
    mask = step.equal(step.positions((rows, columns), 0), step.arange(columns))
    diagonal = step.unsqueeze(diagonal, -1 if rows <= columns else -2)
    return step.where(mask, diagonal, x)


@lowers("BUCKETIZE")
def bucketize(step: Step, x: Tensor) -> Tensor:
    x = x if x.dtype.kind == "f" else step.cast(x, np.float32)
    boundaries = step.constant(step.options.boundaries, x.dtype)
    is_below = step.less(step.unsqueeze(x, -1), boundaries)
    above = step.apply(ops.Reduce(ReduceKind.SUM, [-1]), step.cast(is_below, np.int32))
    return step.subtract(boundaries.size, above)


def _find_non_zero(step: Step, x: Tensor) -> tuple[Tensor, ...]:
    return step.apply_many(ops.NonZero(), x)


@lowers("WHERE", search=(_find_non_zero, 2))
def where(step: Step, x: Tensor, coordinates: Tensor, count: Tensor) -> Tensor:
    return step.take(coordinates, 0, 0, integer(count))


def _find_unique(step: Step, x: Tensor) -> tuple[Tensor, ...]:
    refuse_if(x.rank != 1, "the input must be a vector")
    return step.apply_many(ops.Unique(sort=False), step.reshape(x, (x.size, 1)))


@lowers("UNIQUE", search=(_find_unique, 4))
def unique(
    step: Step, x: Tensor, firsts: Tensor, groups: Tensor, sizes: Tensor, count: Tensor
) -> tuple[Tensor, Tensor]:
    values = _take(step, x, step.take(firsts, 0, 0, integer(count)), 0)
    return values, step.cast(groups, step.outputs[1].dtype)

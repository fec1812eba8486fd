"""Operators whose data decides their size: a search with room to spare, and then a cut."""

import math

import numpy as np

from armnn import ops
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.network import integer
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import prepares, translates


def _first(net: Context, rows: Tensor, count: Tensor) -> Tensor:
    return net.take(rows, 0, 0, integer(count))


@prepares("NonZero", outputs=2)
def find_non_zero(net: Context, x: Tensor) -> tuple[Tensor, ...]:
    return net.apply_many(ops.NonZero(), x)


@translates("NonZero")
def non_zero(net: Context, coordinates: Tensor, count: Tensor, x: Tensor) -> Tensor:
    return net.transpose(_first(net, coordinates, count), (1, 0))


@prepares("Compress", outputs=2)
def find_kept(net: Context, x: Tensor, condition: Tensor, *, axis: int = 0) -> tuple[Tensor, ...]:
    refuse_if(condition.rank != 1, "the condition must be a vector")
    return net.apply_many(ops.NonZero(), condition)


@translates("Compress")
def compress(
    net: Context,
    kept: Tensor,
    count: Tensor,
    x: Tensor,
    condition: Tensor,
    *,
    axis: int | None = None,
) -> Tensor:
    indices = net.reshape(_first(net, kept, count), (integer(count),))
    return net.gather(_or_flat(net, x, axis), indices, axis or 0)


def _or_flat(net: Context, x: Tensor, axis: int | None) -> Tensor:
    return net.reshape(x, (x.size,)) if axis is None else x


@prepares("Unique", outputs=4)
def find_groups(
    net: Context, x: Tensor, *, axis: int | None = None, sorted: int = 1
) -> tuple[Tensor, ...]:
    x = _or_flat(net, x, axis)
    rows = net.flatten(net.move_axis(x, positive_axis(axis or 0, x.rank), 0), 1)
    return net.apply_many(ops.Unique(bool(sorted)), rows)


@translates("Unique")
def unique(
    net: Context,
    firsts: Tensor,
    groups: Tensor,
    sizes: Tensor,
    count: Tensor,
    x: Tensor,
    *,
    axis: int | None = None,
    sorted: int = 1,
) -> list[Tensor]:
    firsts = _first(net, firsts, count)
    values = net.gather(_or_flat(net, x, axis), firsts, axis or 0)
    return [values, firsts, groups, _first(net, sizes, count)]


@prepares("NonMaxSuppression", outputs=2)
def find_survivors(
    net: Context,
    boxes: Tensor,
    scores: Tensor,
    most: Tensor | None = None,
    overlap: Tensor | None = None,
    least_score: Tensor | None = None,
    *,
    center_point_box: int = 0,
) -> tuple[Tensor, ...]:
    if center_point_box:
        centres, sizes = net.split(boxes, [2, 2], -1)
        halves = net.multiply(sizes, 0.5)
        boxes = net.concat([net.subtract(centres, halves), net.add(centres, halves)], -1)
    op = ops.NonMaxSuppression(
        max(integer(most), 0) if most else 0,
        overlap.value.item() if overlap else 0.0,
        least_score.value.item() if least_score else -math.inf,
    )
    return net.apply_many(op, boxes, net.cast(scores, np.float32))


@translates("NonMaxSuppression")
def non_max_suppression(
    net: Context, survivors: Tensor, count: Tensor, *inputs: Tensor, center_point_box: int = 0
) -> Tensor:
    return _first(net, survivors, count)

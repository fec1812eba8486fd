"""Operators that combine elements along axes."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from armnn import ops
from armnn.graph import Tensor, positive_axis
from armnn.network import Integers, integer, integers
from armnn.ops import ReduceKind, UnaryKind
from armnn.sizes import is_known_to_be
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import translates

# Reduces the axes to size 1.
_Reduction: TypeAlias = Callable[[Context, Tensor, Sequence[int]], Tensor]


def _reduces(name: str, *, real: bool = False) -> Callable[[_Reduction], _Reduction]:
    """Register a reduction. A `real` one is computed on floats."""

    def register(reduction: _Reduction) -> _Reduction:
        translates(name, reduction=reduction, real=real)(_translate)
        return reduction

    return register


def _translate(
    net: Context,
    x: Tensor,
    axes: Integers | None = None,
    *,
    reduction: _Reduction,
    real: bool,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    chosen = _chosen_axes(x, axes, noop_with_empty_axes)
    wide = net.cast(x, np.float64) if real and x.dtype.kind != "f" else _widened(net, x)
    result = _narrowed(net, reduction(net, wide, chosen), x)
    shape = [size for axis, size in enumerate(x.shape) if axis not in chosen]
    return result if keepdims else net.reshape(result, shape)


def _widened(net: Context, x: Tensor) -> Tensor:
    """ONNX Runtime saturates an integer total, so it is taken where it has room."""
    return net.cast(x, np.int64) if x.dtype == np.int32 else x


def _narrowed(net: Context, total: Tensor, like: Tensor) -> Tensor:
    return total if total.dtype == like.dtype else net.saturate(total, like.dtype)


def _chosen_axes(x: Tensor, axes: Integers | None, none_by_default: int) -> list[int]:
    chosen = integers(axes) or range(0 if none_by_default else x.rank)
    return [positive_axis(axis, x.rank) for axis in chosen]


@translates("ReduceSum", kind=ReduceKind.SUM)
@translates("ReduceMean", kind=ReduceKind.MEAN)
@translates("ReduceProd", kind=ReduceKind.PROD)
@translates("ReduceMax", kind=ReduceKind.MAX)
@translates("ReduceMin", kind=ReduceKind.MIN)
def reduce(
    net: Context,
    x: Tensor,
    axes: Integers | None = None,
    *,
    kind: ReduceKind,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    chosen = _chosen_axes(x, axes, noop_with_empty_axes)
    wide = _widened(net, x) if kind in (ReduceKind.SUM, ReduceKind.PROD) else x
    return _narrowed(net, net.reduce(kind, wide, chosen, bool(keepdims)), x)


@_reduces("ReduceL1")
def l1_norm(net: Context, x: Tensor, axes: Sequence[int]) -> Tensor:
    return net.sum(net.absolute(x), axes, keep_dims=True)


@_reduces("ReduceSumSquare")
def sum_of_squares(net: Context, x: Tensor, axes: Sequence[int]) -> Tensor:
    return net.sum(net.multiply(x, x), axes, keep_dims=True)


@_reduces("ReduceL2", real=True)
def l2_norm(net: Context, x: Tensor, axes: Sequence[int]) -> Tensor:
    return net.sqrt(sum_of_squares(net, x, axes))


@_reduces("ReduceLogSum", real=True)
def log_sum(net: Context, x: Tensor, axes: Sequence[int]) -> Tensor:
    return net.unary(UnaryKind.LOG, net.sum(x, axes, keep_dims=True))


@_reduces("ReduceLogSumExp", real=True)
def log_sum_exp(net: Context, x: Tensor, axes: Sequence[int]) -> Tensor:
    finite = float(np.finfo(x.dtype).max)
    peak = net.clamp(net.reduce(ReduceKind.MAX, x, axes, keep_dims=True), -finite, finite)
    return net.add(log_sum(net, net.unary(UnaryKind.EXP, net.subtract(x, peak)), axes), peak)


@translates("ArgMax", largest=True)
@translates("ArgMin", largest=False)
def arg_reduce(
    net: Context,
    x: Tensor,
    *,
    largest: bool,
    axis: int = 0,
    keepdims: int = 1,
    select_last_index: int = 0,
) -> Tensor:
    op = ops.ArgReduce(axis, largest, bool(keepdims))
    index = net.apply(op, net.flip(x, axis, bool(select_last_index)))
    if select_last_index:
        index = net.subtract(x.shape[axis] - 1, index)
    if x.dtype.kind != "f":
        return index
    # ONNX Runtime starts from the first element, and nothing beats a NaN there.
    first = net.reshape(net.take(x, axis, 0, 1), index.shape)
    return net.where(net.equal(first, first), index, 0)


@translates("TopK")
def top_k(
    net: Context, x: Tensor, k: Tensor | int, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, ...]:
    """Any order will do when `sorted` is 0, so it is sorted too."""
    return net.apply_many(ops.TopK(axis, integer(k), bool(largest)), x)


@translates("CumSum")
def cumulative_sum(
    net: Context, x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0
) -> Tensor:
    return net.apply(ops.CumSum(integer(axis), bool(exclusive), bool(reverse)), x)


@translates("CumProd")
def cumulative_product(
    net: Context, x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0
) -> Tensor:
    """Each round doubles the length of the runs that have been multiplied."""
    along = positive_axis(integer(axis), x.rank)

    def shifted(y: Tensor, distance: int) -> Tensor:
        widths = [(0, 0)] * y.rank
        widths[along] = (-distance, distance) if reverse else (distance, -distance)
        return net.pad_or_crop(y, widths, value=1)

    x = shifted(x, 1) if exclusive and x.size else x
    distance = 1
    while distance < x.shape[along]:
        x = net.multiply(x, shifted(x, distance))
        distance *= 2
    return x


def _along_rows(
    net: Context, x: Tensor, axis: int | None, compute: Callable[[Tensor, int], Tensor]
) -> Tensor:
    """Before opset 13, the axes from `axis` on count as one."""
    if net.opset >= 13:
        return compute(x, positive_axis(-1 if axis is None else axis, x.rank))
    axis = positive_axis(min(1, x.rank - 1) if axis is None else axis, x.rank)
    if all(is_known_to_be(size, 1) for size in x.shape[axis + 1 :]):
        return compute(x, axis)
    return net.reshape(compute(net.flatten(x, axis), 1), x.shape)


@translates("Softmax", log=False)
@translates("LogSoftmax", log=True)
def softmax(net: Context, x: Tensor, *, log: bool, axis: int | None = None) -> Tensor:
    return _along_rows(net, x, axis, lambda rows, axis: net.apply(ops.Softmax(axis, log=log), rows))


@translates("Hardmax")
def hardmax(net: Context, x: Tensor, *, axis: int | None = None) -> Tensor:
    def mark_first_largest(rows: Tensor, axis: int) -> Tensor:
        first = net.apply(ops.ArgReduce(axis, keep_dims=True), rows)
        return net.cast(net.equal(first, net.positions(rows.shape, axis)), rows.dtype)

    return _along_rows(net, x, axis, mark_first_largest) if x.size else x

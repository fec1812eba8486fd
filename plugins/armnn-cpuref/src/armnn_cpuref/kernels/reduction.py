"""Operators that combine elements along axes."""

import math
from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn.ops import ReduceKind
from armnn_cpuref.kernels.elementwise import divide
from armnn_cpuref.registry import if_quantized, if_rescaled, kernel, never


def extremes(x: Array) -> tuple[float, float]:
    """The least and the greatest value that an element could have."""
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype.kind == "b" else (-math.inf, math.inf)


def sum_type(x: Array) -> type[np.float64] | None:
    """Along any axis but the last NumPy adds one by one, which drifts in float32."""
    return np.float64 if x.dtype.kind == "f" else None


def _if_computing_on_quantized(node: Node) -> str | None:
    is_extreme = cast(ops.Reduce, node.op).kind in (ReduceKind.MAX, ReduceKind.MIN)
    return if_rescaled(node) if is_extreme else if_quantized(node)


@kernel(ops.Reduce, declines=_if_computing_on_quantized)
def reduce(node: Node, x: Array) -> Array:
    op = cast(ops.Reduce, node.op)
    least, greatest = extremes(x)
    match op.kind:
        case ReduceKind.MAX:
            return np.asarray(x.max(op.axes, initial=least))
        case ReduceKind.MIN:
            return np.asarray(x.min(op.axes, initial=greatest))
        case ReduceKind.PROD:
            return np.asarray(x.prod(op.axes))
    total = x.sum(op.axes, sum_type(x))
    count = math.prod(x.shape[axis] for axis in op.axes)
    if op.kind is ReduceKind.SUM:
        return np.asarray(total)
    return np.asarray(divide(total, np.array(count, total.dtype)))


@kernel(ops.ArgReduce, declines=never)
def arg_reduce(node: Node, x: Array) -> Array:
    op = cast(ops.ArgReduce, node.op)
    if x.dtype.kind == "f":
        x = np.fmax(x, -math.inf) if op.largest else np.fmin(x, math.inf)
    return np.asarray(x.argmax(op.axis) if op.largest else x.argmin(op.axis))


@kernel(ops.TopK, declines=never)
def top_k(node: Node, x: Array) -> tuple[Array, Array]:
    op = cast(ops.TopK, node.op)
    if x.dtype.kind in "iu" and x.size and op.count:
        indices = _least_indices(np.moveaxis(~x if op.largest else x, op.axis, -1), op.count)
        indices = np.moveaxis(indices, -1, op.axis)
        return np.take_along_axis(x, indices, op.axis), indices
    if op.largest:  # Flipped before and after, so that equal values stay in order.
        from_end = np.argsort(np.flip(x, op.axis), op.axis, kind="stable")
        order = x.shape[op.axis] - 1 - np.flip(from_end, op.axis)
    else:
        order = np.argsort(x, op.axis, kind="stable")
    indices = order.take(np.arange(op.count), op.axis)
    return np.take_along_axis(x, indices, op.axis), indices


def _least_indices(keys: Array, count: int) -> Array:
    """Along the last axis, in order. Keys past the `count`th least of a sample are not sorted."""
    lines = keys.reshape(-1, keys.shape[-1])
    sample = lines[:, :: max(min(lines.shape[1] // count, 4), 1)]
    bounds = np.partition(sample, count - 1)[:, count - 1 : count]
    line, place = np.divmod(np.flatnonzero(lines <= bounds), lines.shape[1])
    place = place[np.lexsort((lines[line, place], line))]
    starts = np.searchsorted(line, np.arange(len(lines)))
    return np.asarray(place[starts[:, None] + np.arange(count)]).reshape(*keys.shape[:-1], count)


@kernel(ops.CumSum)
def cumulative_sum(node: Node, x: Array) -> Array:
    op = cast(ops.CumSum, node.op)
    order = slice(None, None, -1 if op.reverse else 1)
    sums = np.cumsum(np.moveaxis(x, op.axis, 0)[order], 0, sum_type(x))
    if op.exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[order], 0, op.axis)


def softmax_function(op: ops.Softmax, x: Array) -> Array:
    logits = op.beta * x
    logits = logits - logits.max(op.axis, keepdims=True, initial=-math.inf)
    powers = np.exp(logits)
    if not op.log:
        return np.asarray(powers / powers.sum(op.axis, np.float64, keepdims=True).astype(x.dtype))
    # Summed without the peak's own 1, which would swallow the small terms.
    peaks = logits == 0
    excess = np.where(peaks, 0, powers).sum(op.axis, np.float64, keepdims=True)
    excess += peaks.sum(op.axis, keepdims=True) - 1
    return np.asarray(logits - np.log1p(excess))


@kernel(ops.Softmax)
def softmax(node: Node, x: Array) -> Array:
    return softmax_function(cast(ops.Softmax, node.op), x)


@kernel(ops.RmsNorm)
def rms_norm(node: Node, x: Array, gain: Array) -> Array:
    power = np.square(x).mean(-1, keepdims=True)
    return np.asarray(x / np.sqrt(power + cast(ops.RmsNorm, node.op).epsilon) * gain)


@kernel(ops.LayerNorm)
def layer_norm(node: Node, x: Array, gain: Array, bias: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = np.square(centred).mean(-1, keepdims=True)
    epsilon = cast(ops.LayerNorm, node.op).epsilon
    return np.asarray(centred / np.sqrt(variance + epsilon) * gain + bias)

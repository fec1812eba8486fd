"""Operators that combine elements along axes."""

import math
from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn.ops import ReduceKind
from armnn_cpuref.registry import if_quantized, if_rescaled, kernel, never


def extremes(x: Array) -> tuple[float, float]:
    """The least and the greatest value that an element could have."""
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype.kind == "b" else (-math.inf, math.inf)


def _if_computing_on_quantized(node: Node) -> str | None:
    picks = cast(ops.Reduce, node.op).kind in (ReduceKind.MAX, ReduceKind.MIN)
    return if_rescaled(node) if picks else if_quantized(node)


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
    # Along any axis but the last NumPy adds one by one, which drifts in float32.
    total = x.sum(op.axes, np.float64 if x.dtype.kind == "f" else None)
    count = math.prod(x.shape[axis] for axis in op.axes)
    return np.asarray(total if op.kind is ReduceKind.SUM else total / count)


@kernel(ops.ArgReduce, declines=never)
def arg_reduce(node: Node, x: Array) -> Array:
    op = cast(ops.ArgReduce, node.op)
    return np.asarray(x.argmax(op.axis) if op.largest else x.argmin(op.axis))


@kernel(ops.TopK, declines=never)
def top_k(node: Node, x: Array) -> tuple[Array, Array]:
    """Equal values keep their order."""
    op = cast(ops.TopK, node.op)
    keys = x if not op.largest else -x if x.dtype.kind == "f" else ~x
    indices = np.argsort(keys, op.axis, kind="stable").take(np.arange(op.count), op.axis)
    return np.take_along_axis(x, indices, op.axis), indices


@kernel(ops.CumSum)
def cumulative_sum(node: Node, x: Array) -> Array:
    op = cast(ops.CumSum, node.op)
    order = slice(None, None, -1 if op.reverse else 1)
    sums = np.cumsum(np.moveaxis(x, op.axis, 0)[order], 0)
    if op.exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[order], 0, op.axis)


def softmax_function(op: ops.Softmax, x: Array) -> Array:
    logits = op.beta * x
    logits = logits - logits.max(op.axis, keepdims=True, initial=-math.inf)
    powers = np.exp(logits)
    if not op.log:
        return np.asarray(powers / powers.sum(op.axis, keepdims=True))
    # Summed without the peak's own 1, which would swallow the small terms.
    peaks = logits == 0
    excess = np.where(peaks, 0, powers).sum(op.axis, keepdims=True)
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

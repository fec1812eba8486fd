"""Pools."""

import math
from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.kernels.elementwise import clamped
from armnn_cpuref.kernels.reduction import extremes, sum_type
from armnn_cpuref.kernels.windows import taps
from armnn_cpuref.registry import kernel


def _combine(node: Node, x: Array, merge: np.ufunc, fill: float) -> Array:
    op = cast("ops.Pool2d | ops.Pool3d", node.op)
    positions = node.output.shape[1:-1]
    geometry = op.window, op.strides, op.dilations, op.pads
    result = np.full((len(x), *positions, x.shape[-1]), fill, x.dtype)
    for tap in taps(*geometry, positions=positions, pixels=x.shape[1:-1]):
        so_far = result[:, *tap.positions]
        merge(so_far, x[:, *tap.pixels], out=so_far)
    return result


def window_maxima(node: Node, x: Array) -> Array:
    return _combine(node, x, np.maximum, extremes(x)[0])


def window_sums(node: Node, x: Array) -> tuple[Array, Array | int]:
    """Each window's sum, and how many elements count in its average."""
    op = cast("ops.Pool2d | ops.Pool3d", node.op)
    x = x.astype(sum_type(x) or x.dtype, copy=False)
    sums = _combine(node, x, np.add, 0)
    if op.counts_padding:
        return sums, math.prod(op.window)
    return sums, _combine(node, np.ones((1, *x.shape[1:-1], 1), x.dtype), np.add, 0)


@kernel(ops.Pool2d, ops.Pool3d)
def pool(node: Node, x: Array) -> Array:
    op = cast("ops.Pool2d | ops.Pool3d", node.op)
    if op.kind is ops.PoolKind.MAX:
        return clamped(window_maxima(node, x), op.clamp)
    sums, counts = window_sums(node, x)
    return clamped(sums / np.maximum(counts, 1), op.clamp)

"""Pooling and resizing of the stored integers, for an input and output on one scale."""

from typing import cast

import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Array, Node
from armnn_cpuref.kernels.pooling import window_maxima, window_sums
from armnn_cpuref.quantized.common import quantized_kernel, shares_one_scale

_Taps = tuple[Array, Array, Array]


def _divide_away(dividends: Array, divisors: Array | int) -> Array:
    """To the nearest integer, with halves going away from zero."""
    return np.asarray(np.sign(dividends) * ((abs(dividends) + divisors // 2) // divisors))


def _pool_bounds(node: Node) -> tuple[int, int] | None:
    op = cast(ops.Pool2d, node.op)
    is_defined = shares_one_scale(node) and not op.counts_padding
    return fixed_point.bounds(node.output, op.clamp) if is_defined else None


@quantized_kernel(ops.Pool2d, ops.Pool3d, constants=_pool_bounds)
def pool(node: Node, bounds: tuple[int, int], x: Array) -> Array:
    if cast(ops.Pool2d, node.op).kind is ops.PoolKind.MAX:
        return np.asarray(window_maxima(node, x).clip(*bounds))
    sums, counts = window_sums(node, x.astype(np.int64))
    return np.asarray(_divide_away(sums, np.maximum(counts, 1)).clip(*bounds))


def _taps(node: Node) -> tuple[_Taps, _Taps] | None:
    blends = cast(ops.Resize, node.op).method is ops.ResizeMethod.BILINEAR
    if not (blends and shares_one_scale(node)):
        return None
    return fixed_point.bilinear_taps(node, 1), fixed_point.bilinear_taps(node, 2)


@quantized_kernel(ops.Resize, constants=_taps)
def resize_bilinear(node: Node, taps: tuple[_Taps, _Taps], x: Array) -> Array:
    (top, bottom, down), (left, right, across) = taps
    down, across = down[:, None, None], across[:, None]
    one = 1 if x.dtype == np.uint8 else 1024  # In the weights' units: floats, or else 1024ths.
    # The order of the factors and of the terms decides the last bit of a float32 sum.
    total = sum(
        x[:, rows][:, :, columns] * row_weight * column_weight
        for columns, column_weight in ((left, one - across), (right, across))
        for rows, row_weight in ((top, one - down), (bottom, down))
    )
    return np.asarray(total + 0.5) if one == 1 else _divide_away(np.asarray(total), one * one)

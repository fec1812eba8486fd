"""Block-quantised weights, which are widened anew at each run and so stay small in memory."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.kernels.indexing import checked_indices
from armnn_cpuref.registry import kernel


def _real(op: ops.BlockDequantize, codes: Array, scales: Array, zero_points: Array) -> Array:
    rows, blocks, _ = codes.shape
    levels = np.take(op.levels_by_byte(), codes, axis=0).reshape(rows, blocks, -1)
    real = (levels - zero_points[..., None]) * scales[..., None]
    return np.asarray(real.reshape(rows, -1)[:, : op.width])


@kernel(ops.BlockDequantize)
def block_dequantize(node: Node, *matrix: Array) -> Array:
    return _real(cast(ops.BlockDequantize, node.op), *matrix)


@kernel(ops.BlockFullyConnected)
def block_fully_connected(
    node: Node, x: Array, codes: Array, scales: Array, zero_points: Array, bias: Array
) -> Array:
    weights = _real(cast(ops.BlockFullyConnected, node.op).weights, codes, scales, zero_points)
    return np.asarray(x @ weights.T + bias)


@kernel(ops.BlockGather)
def block_gather(node: Node, indices: Array, *matrix: Array) -> Array:
    op = cast(ops.BlockGather, node.op)
    rows = checked_indices(indices, len(matrix[0]), op.wraps).ravel()
    return _real(op.table, *(each[rows] if each.ndim else each for each in matrix))

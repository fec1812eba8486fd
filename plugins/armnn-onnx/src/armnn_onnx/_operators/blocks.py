"""Stored integers with a scale for each block, restated so that backends can keep them packed."""

import numpy as np

from armnn import ops
from armnn.graph import Array, Constant, Tensor, positive_axis
from armnn.sizes import ceil_div
from armnn_onnx._dtypes import Nibbles
from armnn_onnx._operators.context import Context


def dequantize_matrix(
    net: Context, x: Tensor, scale: Tensor, zero: Tensor | None, axis: int, block_size: int
) -> Tensor | None:
    """Blocked `DequantizeLinear` as float32, if it is of a matrix of weights."""
    if x.constant is None or x.rank != 2 or x.dtype not in (np.int8, np.uint8) or not x.size:
        return None
    axis = positive_axis(axis, 2)
    rows, width = x.shape[1 - axis], x.shape[axis]
    parameters = (scale, zero) if zero else (scale,)
    if block_size % 8 or not 0 < block_size <= width or any(p.rank != 2 for p in parameters):
        return None
    op = ops.BlockDequantize(4 if isinstance(x.constant, Nibbles) else 8, width)
    offset = 2 ** (op.bits - 1) if x.dtype == np.int8 else 0  # It makes the codes unsigned.

    def pack(stored: Array) -> Array:
        unsigned = stored.view(np.uint8) + np.uint8(offset)
        return op.pack(np.moveaxis(unsigned, axis, 1), block_size)

    def by_row(values: Tensor) -> Tensor:
        return net.move_axis(net.cast(values, np.float32), axis, 1)

    shape = (rows, ceil_div(width, block_size), block_size * op.bits // 8)
    codes = Constant.derived(f"pack {op} {axis}", shape, np.dtype(np.uint8), pack, x.constant)
    zeros = net.add(by_row(zero), offset) if zero else net.constant(offset, np.float32)
    matrix = net.apply(op, net.constant(codes), by_row(scale), zeros)
    return net.move_axis(matrix, 1, axis)

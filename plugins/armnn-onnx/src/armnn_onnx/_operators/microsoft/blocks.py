"""Products and embeddings whose weights have a few bits, and a scale for each block."""

import math

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.ops import BinaryKind
from armnn.sizes import ceil_div
from armnn_onnx._dtypes import Nibbles
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.quantization import dequantize
from armnn_onnx._operators.registry import translates

_INT8_ACCURACY = 4

# The levels of bitsandbytes, by `quant_type`: 4-bit floats, and quantiles of the normal law.
_FP4 = (0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
_LEVELS = {
    0: (*_FP4, *(-level for level in _FP4)),
    1: (
        *(-1.0, -0.6961928010, -0.5250730515, -0.3949174881, -0.2844413817, -0.1847734302),
        *(-0.0910500363, 0.0, 0.0795802996, 0.1609302014, 0.2461123019, 0.3379152417),
        *(0.4407098293, 0.5626170039, 0.7229568362, 1.0),
    ),
}


def _reshaped(net: Context, x: Tensor, *shape: int) -> Tensor:
    """An embedding is often a product's weights, reshaped. Undoing that lets the two share them."""
    if x.origin and isinstance(x.origin.op, ops.Reshape):
        (x,) = x.origin.inputs
    return x if x.shape == shape else net.reshape(x, shape)


def _matrix(
    net: Context,
    op: ops.BlockDequantize,
    rows: int,
    block_size: int,
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The codes, scales and zero points. Zero points of uint8 are packed as the codes are."""
    if op.bits not in (2, 4, 8):
        raise UnsupportedError(f"weights of {op.bits} bits are not supported; use 2, 4 or 8")
    refuse_if(block_size < 1 or block_size * op.bits % 8, "a block must be whole bytes")
    blocks, block_bytes = ceil_div(op.width, block_size), block_size * op.bits // 8
    if zeros is None:
        zeros = net.constant(2 ** (op.bits - 1), scales.dtype)
    elif zeros.dtype == np.uint8:
        unit_scales = net.full((rows, 1), 1, scales.dtype)
        no_offset = net.constant(0, scales.dtype)
        unpack = ops.BlockDequantize(op.bits, blocks)
        zeros = net.apply(unpack, net.reshape(zeros, (rows, 1, -1)), unit_scales, no_offset)
    else:
        zeros = _reshaped(net, zeros, rows, blocks)
    codes = _reshaped(net, packed, rows, blocks, block_bytes)
    return codes, _reshaped(net, scales, rows, blocks), zeros


@translates("com.microsoft::MatMulNBits")
def packed_matmul(
    net: Context,
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,  # The least precision allowed for `x`.
    weight_prepacked: int = 0,
) -> Tensor:
    if groups:
        raise UnsupportedError("group indices are not supported; quantise without act-order")
    if weight_prepacked:
        raise UnsupportedError("its weights are laid out for CUDA; export the model for the CPU")
    weights = ops.BlockDequantize(bits, K)
    matrix = _matrix(net, weights, N, block_size, packed, scales, zeros)
    op = ops.BlockFullyConnected(weights, may_round=accuracy_level == _INT8_ACCURACY)
    return net.apply(op, x, *matrix, bias or net.full((N,), 0, x.dtype))


@translates("com.microsoft::MatMulBnb4")
def bitsandbytes_matmul(
    net: Context,
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    training_mode: int = 0,
    transB: int = 1,
) -> Tensor:
    """Blocks run on from row to row, and the first code of a byte is in its high bits."""
    refuse_if(quant_type not in _LEVELS, "quant_type must be 0 (FP4) or 1 (NF4)")
    refuse_if(block_size < 2 or block_size % 2, "a block must be whole bytes")
    refuse_if(packed.size != ceil_div(N * K, 2), f"its weights are not {N} x {K} codes")
    # The core has the first code in the low bits, so the halves of each byte change places.
    low = net.binary(BinaryKind.SHIFT_RIGHT, packed, 4)
    high = net.binary(BinaryKind.SHIFT_LEFT, packed, 4)
    codes = net.add(low, high)
    zero = net.constant(0, scales.dtype)
    # The core's blocks end with their row, so these are cut into smaller ones of the same scale.
    if K % 2:  # Even a byte spans two rows, so the matrix is decoded as one long row.
        rows, width, size = 1, N * K, 2
    else:
        rows, width, size = N, K, math.gcd(K, block_size)
    repeated = net.broadcast(net.reshape(scales, (-1, 1)), (scales.size, block_size // size))
    scales = net.take(net.reshape(repeated, (-1,)), 0, 0, 2 * packed.size // size)
    op = ops.BlockDequantize(4, width, _LEVELS[quant_type])
    codes, scales = net.reshape(codes, (rows, -1, size // 2)), net.reshape(scales, (rows, -1))
    weights = _reshaped(net, net.apply(op, codes, scales, zero), N, K)
    return net.fully_connected(x, weights) if transB else net.matmul(x, weights)


@translates("com.microsoft::GatherBlockQuantized")
def gather_blocks(
    net: Context,
    data: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    if isinstance(data.constant, Nibbles) or data.dtype != np.uint8:
        table = dequantize(net, data, scales, zeros, axis=quantize_axis, block_size=block_size)
        return net.gather(table, indices, gather_axis)
    is_last = positive_axis(quantize_axis, data.rank) == data.rank - 1
    refuse_if(not is_last, "packed bytes must be quantised along their last axis")
    refuse_if(min(bits, block_size) < 1, "bits and block_size start at 1")
    *outer, row_bytes = data.shape
    op = ops.BlockDequantize(bits, row_bytes * 8 // bits)
    missing_codes = -op.width % block_size  # Of each row's last block.
    if missing_bytes := missing_codes * bits // 8:
        data = net.pad(data, [(0, 0)] * len(outer) + [(0, missing_bytes)])
    matrix = _matrix(net, op, math.prod(outer), block_size, data, scales, zeros)
    table = net.apply(op, *matrix)
    return net.gather(_reshaped(net, table, *outer, op.width), indices, gather_axis)

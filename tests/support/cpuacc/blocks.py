"""Cases with narrow weights."""

import numpy as np

from armnn import ops
from armnn.sizes import ceil_div
from support.cpuacc.sketch import case


def _matrix(s, rows, coding, block, symmetric=True, real=np.float32):
    shape = (rows, ceil_div(coding.width, block))
    codes = s.random.integers(0, 256, (*shape, block * coding.bits // 8), np.uint8)
    zeros = 2 ** (coding.bits - 1) if symmetric else s.random.integers(0, 2**coding.bits, shape)
    scales = s.random.standard_normal(shape).astype(real)
    return s.constant(codes), s.constant(scales, np.float32), s.constant(zeros, np.float32)


def _in_integers(s, rows, coding, *matrix):
    """The input lies on the grid that it will be rounded to, so the product loses nothing."""
    levels = s.random.integers(-127, 128, (rows, coding.width))
    levels[:, ::8] = 127
    x = s.given((levels * s.random.random((rows, 1))).astype(np.float32))
    op = ops.BlockFullyConnected(coding, may_round=True)
    return s.apply(op, x, *matrix, s.w(matrix[0].shape[0]))


@case(core=True)
def block_products_in_integers(s):
    nibbles, octets = ops.BlockDequantize(4, 96), ops.BlockDequantize(8, 75)
    many = _in_integers(s, 29, nibbles, *_matrix(s, 37, nibbles, 32, real=np.float16))
    one = _in_integers(s, 1, octets, *_matrix(s, 16, octets, 16, symmetric=False))
    return s.add(many, s.x(29, 37)), one


@case(core=True)
def block_embedding_with_levels(s):
    coding = ops.BlockDequantize(4, 21, s.random.standard_normal(16).tolist())
    return s.apply(ops.BlockGather(coding), s.given([0, 36, -3, 17]), *_matrix(s, 37, coding, 8))


@case
def block_products_of_long_blocks_and_two_bits(s):
    long, crumbs = ops.BlockDequantize(4, 300), ops.BlockDequantize(2, 32)
    return (
        _in_integers(s, 1, long, *_matrix(s, 85, long, 128, symmetric=False)),
        _in_integers(s, 1, crumbs, *_matrix(s, 16, crumbs, 16)),
    )


@case
def block_product_in_floats_over_several_bands(s):
    coding = ops.BlockDequantize(4, 8192)
    matrix = _matrix(s, 21, coding, 16, symmetric=False)
    return s.apply(ops.BlockFullyConnected(coding), s.x(70, 8192), *matrix, s.w(21))


@case
def weights_of_16_bits(s):
    floats = s.random.standard_normal((300, 250), np.float32)
    halves = s.constant(floats.astype(np.float16), np.float32)
    brain_floats = s.constant((floats.view(np.uint32) & 0xFFFF0000).view(np.float32))
    rows = s.apply(ops.Gather(), brain_floats, s.given([299, 0, 290]))
    return s.fully_connected(rows, brain_floats), s.relu(s.fully_connected(s.x(1, 250), halves))

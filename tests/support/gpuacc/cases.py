"""Small networks that reach every kernel, at sizes that fit no vector or work-group.

Each kernel works straight on inputs and outputs, whose buffers have no byte to spare: Oclgrind
then sees any stray access.
"""

import math
from functools import partial
from itertools import product

import numpy as np

from armnn import Quantization, ops
from armnn.ops import BinaryKind, PoolKind, ReduceKind, Rounding
from support.cpuacc.sketch import Sketch

CASES = {}
SAMPLE = []  # Those that run by default on a device that is slow to build programs.

SCALE, OTHER_SCALE = Quantization(0.031, 7), Quantization(0.047, 11)


class QuantizedSketch(Sketch):
    def integers(self, shape, dtype):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def q(self, *shape, dtype=np.int8, scale=SCALE):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.integers(shape, dtype)
        return self.input(name, shape, dtype, scale)

    def layer(self, op, x, *shape):
        """Signed weights have a scale for each channel, and unsigned ones a zero point."""
        dtype, scale = np.int8, Quantization(np.linspace(0.004, 0.009, shape[0]), 0, 0)
        if x.dtype == np.uint8:
            dtype, scale = np.uint8, Quantization(0.007, 131)
        weights = self.constant(self.integers(shape, dtype), quantization=scale)
        bias_type = np.int64 if x.dtype == np.int16 else np.int32
        bias = self.constant(self.integers(shape[0], np.int16) // 16, bias_type)
        spread = Quantization(x.quantization.scale * math.sqrt(math.prod(shape[1:])), 125)
        if x.dtype != np.uint8:
            spread = Quantization(spread.scale, 3 * (x.dtype == np.int8))
        return self.apply(op, x, weights, bias, quantization=spread)


def build(name):
    sketch = QuantizedSketch()
    for number, tensor in enumerate(CASES[name](sketch)):
        sketch.output(f"y{number}", tensor)
    return sketch


def case(function=None, *, sample=False):
    if function is None:
        return partial(case, sample=sample)
    CASES[function.__name__] = function
    SAMPLE.extend([function.__name__] * sample)
    return function


# Floats and plain integers. The products have tests of their own, and here only a few cases.


@case
def convolutions(n):
    yield n.relu(n.conv(n.x(1, 5, 4, 3), 5, 3, 2))
    yield n.add(n.conv(n.x(1, 3, 3, 8), 12), n.x(1, 3, 3, 12))
    yield n.apply(ops.TransposeConv2d((2, 2)), n.x(1, 2, 3, 4), n.w(3, 3, 3, 4), n.w(3))


@case
def depthwise_convolutions(n):
    yield n.depthwise(n.x(1, 5, 7, 3))
    yield n.depthwise(n.x(2, 6, 5, 8), stride=2)


@case
def matrix_products(n):
    yield n.dense(n.x(3, 19), 5)
    yield n.matmul(n.x(2, 3, 5), n.x(5, 7))
    keys = n.x(1, 7, 32)
    yield n.apply(ops.Attention(2, 0.25), n.x(1, 5, 32), keys, keys, n.x(1, 1, 1, 7))


@case(sample=True)
def lstm(n):
    inputs = n.x(3, 2, 4), n.w(20, 4), n.w(20, 5), n.w(20), n.x(2, 5), n.x(2, 5)
    yield from n.apply_many(ops.Lstm(cell_clip=0.8), *inputs)


@case(sample=True)
def pools(n):
    negative = n.given(-1 - np.abs(n.random.standard_normal((2, 5, 6, 3), np.float32)))
    yield n.apply(ops.Pool2d(PoolKind.MAX, (3, 3), (2, 2), "same"), negative)
    yield n.apply(ops.Pool2d(PoolKind.MAX, (2, 5), (1, 2), "same"), negative)
    yield n.apply(ops.Pool3d(PoolKind.MAX, (2, 2, 2)), n.x(1, 3, 4, 3, 2))
    for window, counts in product([(3, 2), (3, 4)], [False, True]):
        op = ops.Pool2d(PoolKind.AVERAGE, window, (1, 2), "same", counts_padding=counts)
        yield n.apply(op, n.x(1, 4, 5, 8))


@case(sample=True)
def resizes(n):
    yield n.apply(ops.Resize((7, 3), half_pixel_centers=True), n.x(2, 3, 5, 3))
    yield n.apply(ops.Resize((5, 1), align_corners=True), n.x(1, 2, 3, 1))
    yield n.apply(ops.Resize((5, 7), ops.ResizeMethod.NEAREST), n.x(1, 3, 4, 8))


@case(sample=True)
def means_along_any_axes(n):
    yield from (n.mean(n.x(3, 9, 5, 7), axes) for axes in ((1, 2), 3, (0, 2), (0, 1, 2, 3)))
    yield n.average_pool(n.x(2, 15, 9, 20), (15, 9))


@case
def other_reductions(n):
    yield n.apply(ops.Reduce(ReduceKind.MAX, (1,)), n.given(np.float32([[1, np.nan], [-2, -3]])))
    yield n.apply(ops.Reduce(ReduceKind.PROD, (0,)), n.x(9, 3, dtype=np.int32))
    for dtype in (np.bool_, np.int8, np.int16, np.uint16, np.int64):
        yield n.apply(ops.Reduce(ReduceKind.MIN, (1,)), n.x(5, 2, dtype=dtype))


@case(sample=True)
def searches_and_running_sums(n):
    ties = n.random.integers(0, 4, (3, 37, 2))
    x = n.given(np.where(n.random.random(ties.shape) < 0.02, np.nan, ties).astype(np.float32))
    yield from (n.apply(ops.ArgReduce(axis), x) for axis in (1, 2))
    yield n.apply(ops.CumSum(1, exclusive=True, reverse=True), n.x(3, 5, 2))


@case(sample=True)
def softmaxes_and_layer_norms(n):
    yield from (n.softmax(n.x(3, length)) for length in (1, 7, 65, 300))
    yield n.softmax(n.given(np.float32([[0, -np.inf, 1e4, -1e4]])))
    yield n.apply(ops.Softmax(1, beta=-0.5, log=True), n.x(2, 9, 3))
    yield from (n.apply(ops.LayerNorm(), n.x(3, c), n.w(c), n.w(c)) for c in (2, 68, 72, 211))


@case(sample=True)
def broadcasts(n):
    for a, b in [((2, 1, 5, 3), (4, 1, 3)), ((65,), (1,)), ((), ())]:
        yield n.binary(BinaryKind.FLOOR_MOD, n.x(*a), n.x(*b))
    yield n.apply(ops.Select(), n.x(3, 1, dtype=np.bool_), n.x(3, 7), n.x(7))


@case
def comparisons_and_casts(n):
    yield n.apply(ops.Compare(ops.CompareKind.LESS), n.x(3, 7), n.x(7))
    yield n.apply(ops.Cast(np.int16), n.given(np.linspace(-9.5, 9.5, 21, dtype=np.float32)))
    yield n.apply(ops.Cast(np.float16), n.x(5, dtype=np.int64))


@case
def integer_arithmetic_at_its_limits(n):
    a = n.given(np.int32([-(2**31), -7, -1, 0, 1, 7, 2**31 - 1])[:, None])
    b = n.given(np.int32([-3, -1, 1, 2, 31]))
    kinds = BinaryKind.MUL, BinaryKind.FLOOR_DIV, BinaryKind.FLOOR_MOD, BinaryKind.POW
    yield from (n.binary(kind, a, b) for kind in kinds)


@case(sample=True)
def moves(n):
    x = n.x(3, 5, 7)
    yield n.transpose(x, (2, 0, 1))
    yield n.apply(ops.Slice.of(slice(None, None, -2), slice(1, 5), slice(6, None, -3)), x)
    yield n.apply(ops.Broadcast((2, 5, 3, 7)), n.x(5, 1, 7))
    yield n.concat([x, n.x(3, 5, 2), n.w(3, 5, 1)], 2)
    yield n.concat([n.x(3, count % 4, 4) for count in range(26)], 1)
    yield from (n.transpose(n.x(2, 3, run, dtype=np.int8), (1, 0, 2)) for run in (16, 24))


@case(sample=True)
def pads(n):
    x = n.x(3, 5, 3)
    yield from (n.apply(ops.Pad(((1, 2), (4, 0), (0, 2)), mode, 1.5), x) for mode in ops.PadMode)


@case(sample=True)
def gathers(n):
    indices = n.given(np.int32([[0, -1], [2, -3], [1, 1]]))
    yield from (n.apply(ops.Gather(axis), n.x(3, 4, 3), indices) for axis in (0, 2))
    yield n.apply(ops.GatherNd(), n.x(3, 3, 8), indices)


@case(sample=True)
def a_language_models_layer(n):
    projected = n.apply(ops.RmsNorm(), n.x(2, 3, 32), n.w(32))
    query, key, value = n.split(projected, [16, 8, 8], axis=2)
    angles, starts = (n.x(1, 3, 4), n.x(1, 3, 4)), n.given(np.int32([2, 0]))
    query = n.apply(ops.RotaryEmbedding(2), query, *angles)
    key = n.apply(ops.RotaryEmbedding(1, interleaved=True), key, *angles)
    caches = [n.apply(ops.CacheUpdate(), n.x(2, 1, 6, 8), x, starts) for x in (key, value)]
    yield n.apply(ops.GroupedAttention(2, 0.4, causal=True), query, *caches, starts)
    yield from caches


@case(sample=True)
def weights_in_blocks(n):
    for bits, levels, zeros in ((4, (), (5, 3)), (2, (-1, 0, 0.5, 2), ())):
        op = ops.BlockFullyConnected(ops.BlockDequantize(bits, 44, levels))
        codes = n.constant(n.integers((5, 3, 2 * bits), np.uint8))
        zero_points = n.constant(n.random.standard_normal(zeros, np.float32))
        yield n.apply(op, n.x(3, 44), codes, n.w(5, 3), zero_points, n.w(5))


@case(sample=True)
def shifted_windows(n):
    def shuffled(x):
        rolled = n.concat(n.split(x, [1, 3], axis=1)[::-1], 1)
        return n.reshape(n.transpose(n.reshape(rolled, (2, 2, 6, 8)), (0, 2, 1, 3)), x.shape)

    x = n.x(2, 4, 3, 8)
    yield n.add(x, shuffled(n.dense(n.tanh(n.dense(shuffled(x), 16)), 8)))


@case(sample=True)
def summed_embeddings(n):
    words, kinds = n.given(np.int64([[4, -1, 0]])), n.given(np.int8([[1, 0, 1]]))
    rows = n.apply(ops.Gather(), n.w(5, 12), words), n.apply(ops.Gather(), n.x(2, 12), kinds)
    yield n.add(n.add(*rows), n.w(3, 12))


@case
def concatenated_layers(n):
    x = n.x(2, 4, 6, 8)
    doubled = n.apply(ops.TransposeConv2d((2, 2)), n.x(2, 2, 3, 4), n.w(4, 2, 2, 4), n.w(4))
    yield n.concat([n.add(n.conv(x, 8), x), doubled, n.conv(x, 8, 3, groups=2)], 3)
    yield n.softmax(n.concat([n.dense(n.x(3, 8), count) for count in (4, 8)], 1))


@case(sample=True)
def chains_over_concatenations(n):
    for widths in ((8, 4, 12), (3, 1)):
        joined = n.concat([n.x(2, 3, width) for width in widths], 2)
        yield n.tanh(n.multiply(joined, n.w(sum(widths))))
    twice = n.x(3, 4)
    yield n.add(n.concat([twice, n.w(3, 8), twice], 1), n.x(3, 16))


@case(sample=True)
def operands_that_are_spread_over_the_last_axes(n):
    yield n.add(n.multiply(n.x(2, 3, 2, 6), n.w(3, 1, 1)), n.x(2, 1, 1, 1))
    yield n.multiply(n.dense(n.x(2, 3, 8), 12), n.x(2, 3, 1))
    yield n.add(n.depthwise(n.x(2, 3, 5, 4)), n.x(3, 1, 1))
    yield n.tanh(n.add(n.x(2, 3, 5), n.x(3, 1)))


@case
def transposes_of_whole_tiles(n):
    yield n.transpose(n.x(2, 17, 35), (0, 2, 1))
    yield n.transpose(n.x(16, 2, 3, 70, dtype=np.int8), (2, 3, 1, 0))
    yield n.transpose(n.x(67, 18, dtype=np.int16), (1, 0))
    yield n.transpose(n.x(33, 16, dtype=np.int64), (1, 0))
    yield n.mean(n.x(2, 2, 16, 17), (0, 2))


@case
def layers_that_cannot_write_in_their_concatenation(n):
    x = n.x(3, 8)
    shared = n.dense(x, 4)
    yield from (n.concat([shared, n.dense(x, 4)], 1) for _ in range(2))
    yield n.concat([n.dense(x, 3), n.dense(x, 5)], 1)
    yield n.concat([n.concat([n.dense(x, 4), n.dense(x, 4)], 1), n.dense(x, 4)], 1)


# Quantised tensors.


@case(sample=True)
def int8_convolutions(n):
    yield n.layer(ops.Conv2d((2, 1), "same", (1, 2)), n.q(2, 5, 4, 3), 5, 3, 2, 3)
    yield n.layer(ops.Conv2d(clamp=(0.0, 6.0)), n.q(1, 3, 3, 16), 8, 1, 1, 16)


@case(sample=True)
def quantized_layers_with_their_neighbours(n):
    for rounding, dtype in ((Rounding.DOUBLE, np.uint8), (Rounding.FLOAT, np.int8)):
        op = ops.Conv2d(padding="same", rounding=rounding)
        y = n.layer(op, n.q(1, 5, 7, 16, dtype=dtype), 24, 3, 3, 16)
        add = ops.Binary(BinaryKind.ADD, clamp=(0.0, 9.0), rounding=rounding)
        other = n.q(*y.shape, dtype=dtype, scale=OTHER_SCALE)
        yield n.apply(add, other, y, quantization=Quantization(0.094, 5))
    yield n.layer(op, n.transpose(n.q(2, 3, 6, 5), (0, 2, 3, 1)), 8, 3, 3, 3)


@case
def wide_quantized_first_layers(n):
    op = ops.Conv2d((2, 2), "same")
    yield n.layer(op, n.transpose(n.q(2, 3, 6, 7), (0, 2, 3, 1)), 8, 5, 5, 3)
    yield n.layer(op, n.q(1, 5, 6, 2, dtype=np.uint8), 3, 5, 7, 2)


@case(sample=True)
def uint8_convolutions(n):
    yield n.layer(ops.Conv2d(padding="same"), n.q(1, 3, 3, 4, dtype=np.uint8), 6, 3, 3, 4)


@case(sample=True)
def quantized_depthwise_convolutions(n):
    for channels, dtype in ((8, np.int8), (3, np.uint8)):
        op = ops.Conv2d((2, 1), "same", groups=channels)
        yield n.layer(op, n.q(2, 5, 4, channels, dtype=dtype), channels, 3, 3, 1)


@case
def rarer_quantized_convolutions(n):
    yield n.layer(ops.Conv2d(groups=2), n.q(1, 4, 3, 4), 6, 2, 2, 2)
    yield n.layer(ops.TransposeConv2d((2, 2), ((1, 0), (0, -1))), n.q(1, 2, 3, 3), 2, 3, 3, 3)
    wide = n.q(1, 3, 3, 5, dtype=np.int16, scale=Quantization(1e-4))
    yield n.layer(ops.Conv2d(rounding=Rounding.SHORT), wide, 3, 2, 2, 5)


@case(sample=True)
def quantized_matrix_products(n):
    for rounding in (Rounding.SINGLE, Rounding.FLOAT):
        yield n.layer(ops.FullyConnected(rounding=rounding), n.q(5, 37), 7, 37)
    right = n.q(1, 5, 7, scale=OTHER_SCALE)
    yield n.apply(ops.MatMul(), n.q(2, 3, 5), right, quantization=Quantization(0.5, 5))


@case
def a_layer_that_quantizes_its_input(n):
    weights = n.constant(n.integers((7, 37), np.int8), quantization=Quantization(0.02))
    yield n.apply(ops.DynamicFullyConnected(), n.x(5, 37), weights, n.w(7))


def _quantized_binary(n, kind, rounding=Rounding.DOUBLE, scale=0.06):
    op, b = ops.Binary(kind, rounding=rounding), n.q(7, scale=OTHER_SCALE)
    return n.apply(op, n.q(19, 7), b, quantization=Quantization(scale, -9))


@case(sample=True)
def quantized_sums(n):
    for rounding in (Rounding.DOUBLE, Rounding.FLOAT):
        yield _quantized_binary(n, BinaryKind.ADD, rounding)


@case
def other_quantized_arithmetic(n):
    for kind in (BinaryKind.MUL, BinaryKind.PRELU, BinaryKind.SQUARED_DIFFERENCE):
        yield _quantized_binary(n, kind, scale=0.3)
    yield n.apply(ops.Compare(ops.CompareKind.GREATER), n.q(9, 7), n.q(7, scale=OTHER_SCALE))


@case(sample=True)
def conversions(n):
    ties = n.given(np.float32(np.arange(-140, 140) + 0.5) * np.float32(SCALE.scale))
    for rounding in (Rounding.DOUBLE, Rounding.FLOAT):
        yield n.apply(ops.Quantize("int8", SCALE, rounding), ties)
    yield from (n.apply(ops.Dequantize(), n.q(length)) for length in (67, 68))
    yield n.apply(ops.Quantize("uint8", OTHER_SCALE), n.q(300))


@case
def quantized_images(n):
    for dtype, channels in ((np.int8, 3), (np.uint8, 4)):
        image = n.q(1, 3, 4, channels, dtype=dtype)
        yield from (n.apply(ops.Pool2d(kind, (3, 3), (2, 2), "same"), image) for kind in PoolKind)
        yield n.apply(ops.Resize((7, 5), half_pixel_centers=True), image)


@case(sample=True)
def quantized_reductions(n):
    mean = ops.Reduce(ReduceKind.MEAN, (1, 2))
    yield n.apply(mean, n.q(2, 5, 7, 3), quantization=Quantization(0.007, 3))
    for length in (2, 131):
        yield n.apply(ops.Softmax(), n.q(3, length), quantization=Quantization(1 / 256, -128))

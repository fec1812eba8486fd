"""Graphs for the rewrites that no generated family meets. Each takes floats, to be spoilt."""

import numpy as np
from onnx import TensorProto, helper


def _pointwise(g, x, outputs, inputs):
    return g.Conv(x, g.random([outputs, inputs, 1, 1]) / 4, g.random([outputs]))


def enlarged_image(g):
    x = g.Pad(_pointwise(g, g.input([1, 3, 9, 9]), 4, 3), [0, 0, 1, 1] * 2)
    x = g.Conv(x, g.random([16, 4, 3, 3]))
    enlarged = _pointwise(g, g.Resize(x, "", [1.0, 1.0, 2.0, 2.0]), 16, 16)
    return g.Relu(enlarged), g.AveragePool(x, kernel_shape=[9, 9])


def line(g):
    x = g.Transpose(g.input([1, 9, 16]), perm=[0, 2, 1])
    return g.Conv(g.Relu(x), g.random([16, 16, 1])), g.Conv(
        g.input([1, 16, 9]), g.random([8, 16, 1])
    )


def separable(g):
    y = g.Conv(g.input([1, 16, 9, 9]), g.random([16, 1, 3, 3]), group=16, pads=[1] * 4)
    y = _pointwise(g, g.Relu(y), 16, 16)
    return _pointwise(g, g.Relu(_pointwise(g, g.GlobalAveragePool(y), 8, 16)), 16, 8), y


def windows(g):
    def swapped(x):
        return g.Transpose(x, perm=[0, 2, 1, 3])

    x, other = (g.input([1, 3, 3, 16]) for _ in range(2))
    before, after = (g.MatMul(y, g.random([16, 16])) for y in (swapped(other), x))
    return before, g.Add(swapped(after), x)


def lstm(g):
    weights = (g.random([1, 64, 16]) / 4 for _ in range(2))
    return g.LSTM(g.input([3, 4, 16]), *weights, hidden_size=16)


def halves(g):
    """Nothing here rounds, so computing it in float32 changes nothing."""
    x = g.Cast(g.input([3, 20]), to=TensorProto.FLOAT16)
    return g.Cast(g.Max(g.Mul(x, np.float16(2)), g.Neg(x)), to=TensorProto.FLOAT)


def blocks(g):
    nibbles = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
    codes = g.random([64, 16], np.int64, -8, 7).astype(nibbles)
    weights = g.DequantizeLinear(codes, g.random([2, 16]), axis=0, block_size=32)
    return g.MatMul(g.input([3, 64]), weights)


def qdq_block(g):
    """Its scales are powers of 2, so floats compute it as exactly as integers do."""

    def rounded(x, scale=2**-4):
        return g.DequantizeLinear(g.QuantizeLinear(x, scale, np.int8(3)), scale, np.int8(3))

    def weights(*shape):
        return g.DequantizeLinear(g.random(shape, np.int8), 2**-5)

    x = rounded(g.Conv(rounded(g.input([1, 3, 9, 9])), weights(16, 3, 3, 3)))
    x = rounded(g.Add(rounded(g.Conv(x, weights(16, 16, 1, 1))), x))
    x = rounded(g.Mul(x, rounded(g.Abs(x))))
    pixels = g.feed(g.random([1, 16, 7, 7], np.uint8))
    return (
        rounded(g.ConvTranspose(x, weights(16, 4, 2, 2), strides=[2, 2])),
        rounded(g.MatMul(x, rounded(g.Cast(pixels, to=TensorProto.FLOAT))), 2**-1),
    )


def respelt_layers(g):
    volume = g.AveragePool(g.input([1, 16, 3, 4, 4]), kernel_shape=[2, 2, 2])
    return volume, g.Conv(g.input([1, 8, 9, 9]), g.random([16, 1, 3, 3]), group=8)


def first_layer(g):
    return g.Conv(g.input([1, 3, 11, 11]), g.random([16, 3, 5, 5]), strides=[2, 2], pads=[2] * 4)


def pooled_colours(g):
    x, window = g.input([1, 3, 33, 34]), {"kernel_shape": [3, 3], "pads": [1] * 4}
    return g.AveragePool(x, **window), g.MaxPool(g.input([1, 3, 33, 34]), **window)


def resized_planes(g):
    """Tripled, some pixels lie just on a source, and their neighbours weigh nothing."""
    x = g.input([1, 3, 6, 6])
    linear = g.Resize(x, "", [1.0, 1.0, 3.0, 3.0], mode="linear")
    return linear, g.Resize(g.input([1, 3, 6, 6]), "", [1.0, 1.0, 0.5, 2.0])


def weighted_taps(g):
    taps = g.Gather(g.input([2, 6, 16]), g.random([3, 5], np.int64, -6, 5), axis=1)
    return g.ReduceSum(g.Mul(taps, g.random([3, 5, 1])), [1], keepdims=0)


def rotated_heads(g):
    cos, sin = (g.input([1, 5, 8]) for _ in range(2))
    return g.RotaryEmbedding(g.input([1, 2, 5, 16]), cos, sin)


def byte_sums(g):
    def quantized(*shape):
        return g.QuantizeLinear(g.input(shape), 2**-4, np.int8(3))

    mean = g.ReduceMean(g.DequantizeLinear(quantized(2, 7, 16), 2**-4, np.int8(3)), [1])
    left, right = (g.Cast(quantized(*shape), to=TensorProto.INT32) for shape in ([3, 9], [9, 16]))
    return mean, g.MatMul(g.Sub(left, np.int32(3)), right)


def positions(g):
    x = g.feed(g.random([2, 21]), [2, "length"])
    numbers = g.Range(0, g.Gather(g.Shape(x), 1), 1)
    return g.Add(x, g.Cast(g.Add(numbers, g.input([], np.int64)), to=TensorProto.FLOAT))


def folded_columns(g):
    """They outgrow any cache."""
    return g.Col2Im(g.input([1, 16 * 9, 62 * 62]), [64, 64], [3, 3])


def dense_block(g):
    """Its convolutions put the channels last, and a scale and a ReLU read their concatenation."""
    x = _pointwise(g, g.input([1, 8, 5, 5]), 16, 8)
    joined = g.Concat(x, _pointwise(g, g.Tanh(x), 8, 16), axis=1)
    return _pointwise(g, g.Relu(g.Mul(joined, g.random([24, 1, 1]))), 16, 24)

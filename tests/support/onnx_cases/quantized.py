"""One quantised operator on integer inputs, so that its result is within a step of the oracle's."""

import numpy as np

_MICROSOFT = {"domain": "com.microsoft"}


def _scale(g, dtype, size=0.05):
    """A scale and a zero point."""
    middle = np.iinfo(dtype).min + 128
    return g.random([], low=size / 2, high=size * 2), g.random([], dtype, middle - 30, middle + 30)


def _activations(g, shape, dtype):
    return g.input(shape, dtype, np.iinfo(dtype).min, np.iinfo(dtype).max), *_scale(g, dtype)


def _weights(g, shape, axis=0):
    """Of 7 bits, as ONNX Runtime's AVX2 kernels saturate on more."""
    channels = g.pick([], [shape[axis]])
    scales = g.random(channels, low=0.002, high=0.01)
    return g.random(shape, np.int8, -63, 63), scales, np.zeros(channels, np.int8)


def _bias(g, x, weights, count):
    return g.DequantizeLinear(g.random([count], np.int32, -999, 999), x[1] * weights[1], axis=0)


def _dtype(g):
    return g.pick(np.int8, np.uint8)


def _filter(g):
    """The input's channels, the weights and the attributes of a convolution."""
    channels, window = g.size(1, 20), g.pick(1, 3)
    groups, outputs = g.pick((1, g.size(2, 20)), (channels, channels))
    weights = _weights(g, [outputs, channels // groups, window, window])
    options = {"group": groups, "strides": g.sizes(2, 1, 2), "pads": g.sizes(4, 0, window // 2)}
    return channels, weights, options


def quantizing(g):
    dtype, shape = _dtype(g), [*g.sizes(2), g.size(2, 20)]
    zeros = g.random(shape[-1:], dtype)
    scale = g.pick(_scale(g, dtype), (g.random(shape[-1:], low=0.01, high=0.1), zeros))
    return (
        g.QuantizeLinear(g.input(shape), *scale, axis=-1),
        g.DequantizeLinear(_activations(g, shape, dtype)[0], *scale, axis=-1),
        *g.DynamicQuantizeLinear(g.input(shape), outputs=3),
    )


def qdq_convolution(g):
    dtype, (channels, weights, options) = _dtype(g), _filter(g)
    x = _activations(g, [g.size(1, 2), channels, *g.sizes(2, 3, 9)], dtype)
    bias = g.pick("", _bias(g, x, weights, len(weights[0])), g.random([len(weights[0])]))
    y = g.Conv(g.DequantizeLinear(*x), g.DequantizeLinear(*weights, axis=0), bias, **options)
    return g.QuantizeLinear(g.pick(y, g.Relu(y)), *_scale(g, dtype))


def qdq_transposed_convolution(g):
    dtype, (inputs, outputs) = _dtype(g), g.sizes(2, 2, 9)
    x, weights = _activations(g, [1, inputs, 4, 5], dtype), _weights(g, [inputs, outputs, 2, 3], 1)
    filters = g.DequantizeLinear(*weights, axis=1)
    y = g.ConvTranspose(g.DequantizeLinear(*x), filters, strides=[2, 2])
    return g.QuantizeLinear(y, *_scale(g, dtype))


def qdq_product(g):
    dtype, (m, k, n) = _dtype(g), g.sizes(3, 2, 40)
    x, weights = _activations(g, [m, k], dtype), _weights(g, [k, n], 1)
    a, b = g.DequantizeLinear(*x), g.DequantizeLinear(*weights, axis=1)
    layer = g.Gemm(a, b, _bias(g, x, weights, n))
    product = g.MatMul(a, g.DequantizeLinear(*_activations(g, [k, n], dtype)))
    return g.QuantizeLinear(layer, *_scale(g, dtype)), g.QuantizeLinear(
        product, *_scale(g, dtype, 1)
    )


def qdq_other(g):
    dtype, shape = _dtype(g), [1, *g.sizes(3, 2, 9)]
    first = _activations(g, shape, dtype)
    a, b = g.DequantizeLinear(*first), g.DequantizeLinear(*_activations(g, shape, dtype))
    results = (
        g.node(g.pick("Add", "Sub", "Mul"), a, b),
        g.node(g.pick("Sigmoid", "HardSwish", "Relu", "Tanh", "Softmax"), a),
        g.node(g.pick("MaxPool", "AveragePool"), a, kernel_shape=[2, 2]),
        g.Concat(a, b, axis=g.size(0, 3)),
        g.Pad(g.Flatten(a), [0, 1, 0, 2]),
    )
    return [g.QuantizeLinear(y, *g.pick(first[1:], _scale(g, dtype))) for y in results]


def qlinear_convolution(g):
    dtype, (channels, weights, options) = _dtype(g), _filter(g)
    x = _activations(g, [1, channels, *g.sizes(2, 3, 9)], dtype)
    bias = g.pick("", g.random([len(weights[0])], np.int32, -999, 999))
    return g.QLinearConv(*x, *weights, *_scale(g, dtype), bias, **options)


def qlinear_product(g):
    dtype, (m, k, n) = _dtype(g), g.sizes(3, 2, 40)
    x, weights = _activations(g, [m, k], dtype), _weights(g, [k, n], 1)
    bias = g.random([n], np.int32, -999, 999)
    return (
        g.QLinearMatMul(*x, *weights, *_scale(g, dtype)),
        g.QGemm(*x, *weights, bias, *_scale(g, dtype), alpha=g.pick(1.0, 0.5), **_MICROSOFT),
    )


def qlinear_other(g):
    dtype, shape = _dtype(g), [1, *g.sizes(3, 2, 9)]
    a, b, scale = _activations(g, shape, dtype), _activations(g, shape, dtype), _scale(g, dtype)
    unit = np.float32(1 / 256), dtype(np.iinfo(dtype).min)
    return (
        g.node(g.pick("QLinearAdd", "QLinearMul"), *a, *b, *scale, **_MICROSOFT),
        g.node(g.pick("QLinearSigmoid", "QLinearLeakyRelu"), *a, *scale, **_MICROSOFT),
        g.QLinearGlobalAveragePool(*a, *scale, channels_last=g.pick(0, 1), **_MICROSOFT),
        g.QLinearAveragePool(*a, *scale, kernel_shape=[2, 2], **_MICROSOFT),
        g.QLinearSoftmax(*a, *unit, opset=g.pick(11, 13), axis=g.size(1, 3), **_MICROSOFT),
        g.QLinearConcat(*scale, *a, *b, axis=1, **_MICROSOFT),
    )


def integer_products(g):
    (m, k, n), (channels, (filters, *_), options) = g.sizes(3, 2, 40), _filter(g)
    a, _, a_zero = _activations(g, [m, k], np.uint8)
    x, _, x_zero = _activations(g, [1, channels, 5, 6], np.uint8)
    b = g.random([k, n], np.int8, -63, 63)
    return g.MatMulInteger(a, b, a_zero, np.int8(3)), g.ConvInteger(x, filters, x_zero, **options)


def dynamic_product(g):
    m, k, n = g.sizes(3, 2, 70)
    weights, weight_scale, weight_zero = _weights(g, [k, n], 1)
    x, scale, zero = g.DynamicQuantizeLinear(g.input([2, m, k]), outputs=3)
    sums = g.Cast(g.MatMulInteger(x, weights, zero, weight_zero), to=1)
    return g.Add(g.random([n]), g.Mul(sums, g.Mul(scale, weight_scale)))


def dynamic_convolution(g):
    channels, outputs = g.size(20, 40), g.size(2, 20)
    weights = g.random([outputs, channels, 3, 3], np.uint8, 0, 255)
    x, scale, zero = g.DynamicQuantizeLinear(g.input([2, channels, 5, 6]), outputs=3)
    sums = g.ConvInteger(x, weights, zero, np.uint8(121), pads=g.sizes(4, 0, 1))
    sums = g.pick(sums, g.Add(sums, g.input([outputs, 1, 1], np.int32, -9999, 9999)))
    return g.Mul(g.Cast(sums, to=1), g.Mul(scale, 0.01))

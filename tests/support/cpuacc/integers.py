"""Small networks that reach every kernel for quantised tensors, at sizes around their tiles."""

import math

import numpy as np

from armnn import Quantization, ops
from armnn.ops import Rounding
from support.cpuacc.sketch import case

_OTHER = Quantization(0.047, 11)


def values(n, shape, dtype):
    limits = np.iinfo(dtype)
    return n.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def q(n, *shape, dtype="int8", scale=None):
    scales = {"int8": (0.031, -7), "uint8": (0.031, 121), "int16": (1e-4, 0)}
    return n.given(values(n, shape, dtype), scale or Quantization(*scales[dtype]))


def weights(n, *shape, dtype="int8"):
    """int8 weights have a scale for each output, and uint8 ones an off-centre zero point."""
    by_output = Quantization(np.linspace(0.004, 0.009, shape[0]), 0, 0)
    scale = by_output if dtype == "int8" else Quantization(0.007, 151)
    return n.constant(values(n, shape, dtype), quantization=scale)


def layer(n, op, x, *shape):
    is_wide, is_unsigned = x.dtype == np.int16, x.dtype == np.uint8
    bias = n.constant(n.random.integers(-2000, 2000, shape[0]), "int64" if is_wide else "int32")
    spread = x.quantization.scale * math.sqrt(math.prod(shape[1:]))
    matrix = weights(n, *shape, dtype="uint8" if is_unsigned else "int8")
    return n.apply(
        op, x, matrix, bias, quantization=Quantization(spread, 125 if is_unsigned else 0)
    )


def conv(n, x, outputs, size=(1, 1), groups=1, **more):
    op = ops.Conv2d(padding="same", groups=groups, **more)
    return layer(n, op, x, outputs, *size, x.shape[3] // groups)


def depthwise(n, x, size=(3, 3), **more):
    return conv(n, x, x.shape[3], size, x.shape[3], **more)


@case(core=True)
def integer_convolutions(n):
    x = q(n, 2, 9, 11, 6)
    return [
        conv(n, x, 70),
        conv(n, x, 70, (3, 3), strides=(2, 1)),
        conv(n, x, 70, (2, 3), dilations=(3, 2)),
        conv(n, x, 140, (3, 3), groups=2),
        conv(n, q(n, 1, 7, 5, 19, dtype="uint8"), 21, (3, 3), clamp=(0.0, 3.0)),
    ]


@case
def integer_convolutions_that_fill_tile_registers(n):
    x = q(n, 2, 25, 27, 37)
    return [
        conv(n, x, 70, (3, 3)),
        conv(n, x, 70, (2, 3), strides=(2, 1), dilations=(3, 2)),
        conv(n, q(n, 1, 7, 7, 650), 128),
        conv(n, q(n, 1, 15, 14, 64, dtype="uint8"), 64, (5, 5), strides=(2, 2)),
        conv(n, q(n, 2, 9, 28, 37), 70, (3, 3)),
        conv(n, q(n, 1, 21, 26, 37), 70, (2, 3), strides=(1, 2), dilations=(3, 1)),
        conv(n, q(n, 1, 63, 64, 3), 32, (7, 7), strides=(2, 2)),
    ]


@case
def integer_dense_layers_in_each_rounding(n):
    shapes = {Rounding.SINGLE: (1, 37), Rounding.FLOAT: (13, 3), Rounding.DOUBLE: (130, 1100)}
    return [
        layer(n, ops.FullyConnected(rounding=rounding), q(n, *shape), 49, shape[1])
        for rounding, shape in shapes.items()
    ]


@case(core=True)
def integer_rescaling_at_its_edges(n):
    """Every byte, times weights and scales that meet ties, saturate, or leave nothing."""
    x = n.given(np.arange(-128, 128, dtype=np.int8).reshape(1, 16, 16, 1), Quantization(1.0, 0))
    steps = np.tile(np.int8([1, -1, -128, 127]), 4)
    scales = np.repeat([0.25, 0.499, 2.0**-8, 2.0**-40], 4)
    matrix = n.constant(steps.reshape(16, 1, 1, 1), quantization=Quantization(scales, 0, 0))
    bias = n.constant([0, 0, 2**30, -(2**30), *[0] * 10, -(2**31), 2**31 - 1], "int32")
    return [
        n.apply(ops.Conv2d(), x, matrix, bias, quantization=Quantization(1.0, zero_point))
        for zero_point in (-128, 0, 127)
    ]


@case(core=True)
def integer_depthwise_3x3(n):
    return [depthwise(n, q(n, 2, 7, 9, 19)), depthwise(n, q(n, 1, 8, 5, 33), strides=(2, 2))]


@case
def integer_depthwise_windows(n):
    x = q(n, 1, 9, 13, 17, dtype="uint8")
    return [
        depthwise(n, x),
        depthwise(n, x, dilations=(3, 2)),
        conv(n, x, 34, (3, 3), groups=17),
        depthwise(n, q(n, 1, 6, 2, 3), (5, 5)),
    ]


@case
def integer_inverted_residual_in_strips(n):
    x = q(n, 1, 75, 80, 16)
    y = conv(n, depthwise(n, conv(n, x, 96)), 16)
    return n.apply(ops.Binary(ops.BinaryKind.ADD), x, y, quantization=_OTHER)


@case
def integer_transposed_convolutions(n):
    crops = ((1, 0), (3, -2)), ((4, 1), (-3, 5))
    return [
        layer(n, ops.TransposeConv2d((2, 2)), q(n, 2, 5, 6, 8), 16, 2, 2, 8),
        layer(n, ops.TransposeConv2d((2, 2), crops[0]), q(n, 1, 5, 6, 8), 16, 3, 4, 8),
        layer(
            n, ops.TransposeConv2d((1, 3), crops[1]), q(n, 1, 7, 6, 4, dtype="uint8"), 7, 3, 2, 4
        ),
    ]


@case
def integer_matmuls(n):
    def product(a, b, rounding):
        return n.apply(ops.MatMul(rounding), a, b, quantization=Quantization(1.3, 5))

    largest = n.given(np.full((3, 601), 127, np.int8), Quantization(0.001, -128))
    return [
        product(q(n, 2, 3, 5, 19), q(n, 3, 19, 70, scale=_OTHER), Rounding.DOUBLE),
        product(q(n, 5, 600), q(n, 600, 70), Rounding.FLOAT),
        product(largest, n.transpose(largest, (1, 0)), Rounding.DOUBLE),
    ]


@case(core=True)
def products_of_16_bits(n):
    return [
        conv(n, q(n, 2, 5, 6, 7, dtype="int16"), 19, (3, 3), rounding=Rounding.SHORT),
        layer(n, ops.FullyConnected(rounding=Rounding.SINGLE), q(n, 5, 21, dtype="int16"), 19, 21),
    ]


def _on_a_grid(n, *shape, low):
    """Floats that a dynamic scale meets exactly, so that no rounding is in doubt."""
    steps = n.random.integers(low, 128, shape).reshape(shape[0], -1)
    steps[:, :2] = low, 127
    return n.given((steps * np.arange(1, shape[0] + 1)[:, None] / 64).reshape(shape).astype("f4"))


@case(core=True)
def dynamically_quantised_product(n):
    x = n.reshape(_on_a_grid(n, 1, 9 * 1000, low=-128), (9, 1000))
    return n.relu(n.apply(ops.DynamicFullyConnected(), x, weights(n, 70, 1000), n.w(70)))


@case
def hybrid_layers(n):
    def hybrid(op, x, asymmetric, *shape):
        rounded = n.apply(ops.RoundToBytes(1, asymmetric), x)
        return n.apply(op, rounded, n.apply(ops.Dequantize(), weights(n, *shape)), n.w(shape[0]))

    images, rows = _on_a_grid(n, 2, 5, 6, 7, low=-128), _on_a_grid(n, 9, 21, low=-127)
    return [
        hybrid(ops.Conv2d(padding="same", clamp=(0.0, 6.0)), images, True, 19, 3, 3, 7),
        hybrid(ops.Conv2d(padding="same", groups=7), images, True, 7, 3, 3, 1),
        hybrid(ops.FullyConnected(), rows, False, 19, 21),
    ]


@case(core=True)
def hybrid_inputs_at_and_beside_halves(n):
    halves = np.float32([0.5, -0.5, 1.5, 2.5, -2.5, 100.5])
    near = [*halves, *np.nextafter(halves, np.float32(0)), 0.499995, -2.499995]
    identity = n.constant(np.eye(16, dtype=np.int8), quantization=Quantization(1.0))
    matrix, bias = n.apply(ops.Dequantize(), identity), np.zeros(16, np.float32)

    def hybrid(low, asymmetric):  # Either way, a step is 1.
        x = n.apply(ops.RoundToBytes(1, asymmetric), n.given(np.float32([[low, 127, *near]])))
        return n.apply(ops.FullyConnected(), x, matrix, n.constant(bias))

    return [hybrid(-127, False), hybrid(-128, True)]


@case
def a_dynamic_range_too_small_for_a_scale(n):
    x = n.given(np.float32([[1e-44, 0, 0]]))
    return n.apply(ops.DynamicFullyConnected(), x, weights(n, 5, 3), n.w(5))


@case(core=True)
def integer_arithmetic(n):
    a, b = q(n, 3, 7, 19), q(n, 3, 7, 19, scale=_OTHER)
    return [
        n.apply(ops.Binary(ops.BinaryKind(kind)), a, other, quantization=Quantization(0.06, -9))
        for kind, other in [("add", b), ("mul", b), ("add", q(n, 19)), ("prelu", b)]
    ]


@case(core=True)
def integer_tables_and_conversions(n):
    x = q(n, 3, 67)
    return [
        n.apply(ops.Unary(ops.UnaryKind.SIGMOID), x, quantization=Quantization(1 / 256, -128)),
        n.apply(ops.Quantize("uint8", Quantization(0.031, 121)), x),
        n.apply(ops.Dequantize(), x),
        n.apply(ops.Quantize("int8", _OTHER), n.x(3, 67)),
    ]


@case(core=True)
def integer_pools_and_softmax(n):
    x = q(n, 2, 9, 10, 19)
    return [
        *(n.apply(ops.Pool2d(kind, (3, 3), (2, 2), "same"), x) for kind in ops.PoolKind),
        n.apply(ops.Reduce(ops.ReduceKind.MEAN, (1, 2)), x, quantization=Quantization(0.007, 3)),
        n.apply(ops.Softmax(), x, quantization=Quantization(1 / 256, -128)),
    ]


@case(core=True)
def integer_resizes(n):
    op = ops.Resize((14, 5), half_pixel_centers=True)
    return [n.apply(op, q(n, 2, 5, 6, 19, dtype=dtype)) for dtype in ("int8", "uint8")]


@case(core=True)
def integer_lstms(n):
    def lstm(gates, **more):
        hidden, rows = Quantization(1 / 128, 3), gates * 21
        return n.apply_many(
            ops.QuantizedLstm((2**-12,) * gates, hidden, **more),
            q(n, 3, 2, 7),
            q(n, 2, 21, scale=hidden),
            q(n, 2, 21, dtype="int16", scale=Quantization(2**-12)),
            weights(n, rows, 7),
            weights(n, rows, 21),
            n.constant(n.random.integers(-2000, 2000, rows), "int32"),
            *[n.constant(np.empty(0, np.int16))] * 2,
            n.constant(np.empty((0, 21), np.int8)),
            n.constant(np.empty(0, np.int32)),
        )

    return [*lstm(4), *lstm(3, cell_clip=1.5)]


@case
def sixteen_bit_arithmetic(n):
    a, b = q(n, 3, 37, dtype="int16"), q(n, 37, dtype="int16", scale=Quantization(3e-4, 0))
    kinds = map(ops.BinaryKind, ("add", "sub", "mul", "prelu"))
    scale, image = Quantization(2.3e-4, 0), q(n, 1, 5, 4, 19, dtype="int16")
    return [
        *(n.apply(ops.Binary(kind, (-5, 6)), a, b, quantization=scale) for kind in kinds),
        n.apply(ops.Binary(ops.BinaryKind.MAXIMUM), a, q(n, 37, dtype="int16")),
        n.apply(ops.Resize((7, 9), ops.ResizeMethod.BILINEAR, half_pixel_centers=True), image),
    ]


@case
def quantised_comparisons(n):
    a, b = q(n, 40, 37), q(n, 37, scale=_OTHER)
    return [n.apply(ops.Compare(ops.CompareKind(kind)), a, b) for kind in ("less", "equal")]

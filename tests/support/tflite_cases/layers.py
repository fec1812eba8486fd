"""Convolutions, matrix products, pools and resizes."""

import struct

import numpy as np

from support.litert import ORDINARY
from support.tflite_builder import Type, table
from support.tflite_cases.case import EIGHT_BITS, FLOAT, INT32, REAL, family

# The types of the input, the weights and the bias.
FLOATS, INT8, UINT8 = "float32:float32:float32", "int8:int8:int32", "uint8:uint8:int32"
INT16, INT16_SHORT_BIAS = "int16:int8:int64", "int16:int8:int32"
INT4, HYBRID = "int8:int4:int32", "float32:int8:float32"
SCHEMES = FLOATS, INT8, UINT8, INT16, HYBRID


def operands(case, scheme, x_shape, weights_shape, axis, per_channel=None):
    x_type, weights_type, bias_type = scheme.split(":")
    case.is_hybrid = x_type == "float32" != weights_type
    terms = np.prod(weights_shape) // weights_shape[axis]
    per_channel = case.flip() if per_channel is None else per_channel
    x = case.fed(x_shape, x_type)
    weights = case.weights(weights_shape, weights_type, terms, axis if per_channel else None)
    return x, weights, case.bias(weights_shape[axis], x, weights, bias_type)


def window(case, axes="HW", dilated=True):
    """The sizes of a window, of an image that it fits, and the options that slide it."""
    taps, sizes, options = [], [], {"padding": case.between(0, 1)}
    options["fusedActivationFunction"] = case.activation()
    for axis in axes:
        dilation = case.pick(1, 1, 2, 3) if dilated else 1
        taps.append(case.pick(1, 2, 3, 3, 5))
        sizes.append((taps[-1] - 1) * dilation + case.between(1, 9))
        options[f"stride{axis}"] = case.pick(1, 1, 2, 3)
        if dilated:
            options[f"dilation{axis}Factor"] = dilation
    return taps, sizes, options


def channels(case):
    return case.pick(1, 3, 4, 8, 13, 16, 19, 33)


@family((*SCHEMES, INT16_SHORT_BIAS, INT4, "int16:int4:int64"))
def conv(case, scheme):
    (taps, sizes, options), depth = window(case), channels(case)
    groups = case.pick(1, 1, 2, 3) if scheme != HYBRID else 1
    shapes = [case.between(1, 2), *sizes, depth * groups], [channels(case) * groups, *taps, depth]
    x, weights, bias = operands(case, scheme, *shapes, axis=0)
    options = table("Conv2DOptions", **options)
    return case.apply("CONV_2D", x, weights, bias, to=case.type(x.type.name), options=options)


@family((*SCHEMES, INT4))
def depthwise(case, scheme):
    (taps, sizes, options), depth, multiplier = window(case), channels(case), case.pick(1, 1, 2, 3)
    shapes = [case.between(1, 2), *sizes, depth], [1, *taps, depth * multiplier]
    x, *others = operands(case, scheme, *shapes, axis=3, per_channel=scheme == HYBRID or None)
    options = table("DepthwiseConv2DOptions", depthMultiplier=multiplier, **options)
    return case.apply("DEPTHWISE_CONV_2D", x, *others, to=case.type(x.type.name), options=options)


def grown(case, sizes, taps, options, axes):
    """The sizes of an image that a convolution would bring down to `sizes`."""
    for size, count, axis in zip(sizes, taps, axes, strict=True):
        stride, dilation = options[f"stride{axis}"], options.get(f"dilation{axis}Factor", 1)
        span = (count - 1) * dilation + 1 if options["padding"] else 1
        yield (size - 1) * stride + span + case.between(0, stride - 1)


@family((*SCHEMES, INT16_SHORT_BIAS))
def transpose_conv(case, scheme):
    (taps, sizes, options), depth, outputs = window(case, dilated=False), *case.shape(2, 2, 9)
    batch = case.between(1, 2)
    x, weights, bias = operands(case, scheme, [batch, *sizes, depth], [outputs, *taps, depth], 0)
    shape = case.given([batch, *grown(case, sizes, taps, options, "HW"), outputs])
    inputs = shape, weights, x, *([bias] if case.flip() else [])
    options = table("TransposeConvOptions", **options)
    return case.apply("TRANSPOSE_CONV", *inputs, to=case.type(x.type.name), options=options)


@family()
def mediapipe_transpose_conv(case):
    taps, stride, depth = case.between(2, 4), case.between(1, 2), channels(case)
    inputs = operands(case, FLOATS, [1, *case.shape(2, 2), depth], [3, taps, taps, depth], 0)
    padding = case.between(1, 2)
    options = struct.pack("<3i", padding, stride, stride)
    # XNNPACK, which alone has this operator, takes the output's shape from the file.
    sizes = (
        (size - 1) * stride + (taps if padding == 2 else stride) for size in inputs[0].shape[1:3]
    )
    to = [case.tensor(Type(), [1, *sizes, 3])]
    return case.apply("Convolution2DTransposeBias", *inputs, to=to, options=options)


@family(("CONV_3D", "CONV_3D_TRANSPOSE"))
def conv_3d(case, kind):
    (taps, sizes, options), (depth, outputs) = window(case, "DHW"), case.shape(2, 2, 3)
    x, bias = case.fed([1, *sizes, depth], "float32"), case.fixed([outputs], "float32")
    if kind == "CONV_3D":
        inputs = x, case.weights([*taps, depth, outputs], "float32", 27)
    else:
        shape = [1, *grown(case, sizes, taps, options, "DHW"), outputs]
        inputs = shape, case.weights([*taps, outputs, depth], "float32", 27), x
    options = table("Conv3DOptions", **options)
    return case.apply(kind, *inputs, case.pick(bias, None), to=x.type, options=options)


@family((*SCHEMES, INT16_SHORT_BIAS, INT4, "float32:int4:float32", "int8:int2:int32"))
@family(("int16:int16:int64",))
def fully_connected(case, scheme):
    depth = 4 * case.between(1, 20) - case.between(0, 3) * ("int8:" in scheme[4:])
    shapes = [*case.shape(1, 3, 4), depth], [channels(case), depth]
    x, weights, bias = operands(case, scheme, *shapes, axis=0)
    options = table(
        "FullyConnectedOptions",
        fusedActivationFunction=case.activation(),
        keepNumDims=case.flip(),
        asymmetricQuantizeInputs=case.flip(),
    )
    inputs = x, weights, case.pick(bias, bias, None)
    return case.apply("FULLY_CONNECTED", *inputs, to=case.type(x.type.name), options=options)


@family((UINT8,))
def fully_connected_to_int16(case, scheme):
    inputs = operands(case, scheme, [3, 20], [7, 20], axis=0)
    options = table("FullyConnectedOptions")
    return case.apply("FULLY_CONNECTED", *inputs, to=case.type("int16"), options=options)


@family(("float32", "int8", "int16", "int32", "hybrid"))
def batch_matmul(case, name):
    (m, k, n), flips = case.shape(3, 3, 18), (case.flip(), case.flip())
    # For batches, LiteRT's hybrid reference kernel takes the wrong scales.
    batch = case.shape(0, 0 if name == "hybrid" else 2, 3)
    a_shape = [case.pick(size, 1) for size in batch] + [m, k][:: -1 if flips[0] else 1]
    b_shape = batch[case.between(0, 1) :] + [k, n][:: -1 if flips[1] else 1]
    options = table("BatchMatMulOptions", adjX=flips[0], adjY=flips[1])
    if name == "hybrid":
        case.is_hybrid, options.asymmetricQuantizeInputs = True, case.flip()
        a, b, to = case.fed(a_shape, "float32"), case.weights(b_shape, "int8", k), Type()
    elif name == "int32":
        a, b, to = *(case.fed(shape, Type("int8", 1)) for shape in (a_shape, b_shape)), INT32
    else:
        a, b = case.fed(a_shape, name), case.pick(case.fed, case.fixed)(b_shape, name)
        to = case.type(name, 12 * np.sqrt(k))
    return case.apply("BATCH_MATMUL", a, b, to=to, options=options)


@family(("L2_POOL_2D",), FLOAT)
@family(("AVERAGE_POOL_2D", "MAX_POOL_2D"), REAL)
def pool(case, kind, name):
    taps, sizes, options = window(case, dilated=False)
    options = table("Pool2DOptions", filterHeight=taps[0], filterWidth=taps[1], **options)
    return case.apply(
        kind, case.fed([case.between(1, 2), *sizes, channels(case)], name), options=options
    )


@family(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), REAL)
def resize(case, kind, name):
    x = case.fed([case.between(1, 2), *case.shape(2, 2, 9), channels(case)], name)
    mode = case.between(0, 2 if kind == "RESIZE_BILINEAR" else 3)
    options = table(
        f"{kind.title().replace('_', '')}Options",
        alignCorners=bool(mode & 1),
        halfPixelCenters=bool(mode & 2),
    )
    return case.apply(kind, x, case.given(case.shape(2, 2, 20)), options=options)


@family((*FLOAT, *EIGHT_BITS))
def l2_normalization(case, name):
    to = Type(name, 1 / 128, 128 * (name == "uint8")) if name in EIGHT_BITS else Type()
    x = case.fed([*case.shape(0, 3), channels(case)], name)
    return case.apply("L2_NORMALIZATION", x, to=to, options=table("L2NormOptions"))


@family()
def local_response_normalization(case):
    case.kernels = [ORDINARY]  # The reference kernel leaves out the window's last channel.
    options = table("LocalResponseNormalizationOptions", radius=case.between(0, 6))
    options.bias, options.alpha, options.beta = case.rng.uniform(0.2, 1.5, 3)
    x = case.fed(case.shape(4, 4, 8), "float32")
    return case.apply("LOCAL_RESPONSE_NORMALIZATION", x, options=options)

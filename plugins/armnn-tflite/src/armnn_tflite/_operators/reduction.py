"""Reductions, searches along an axis, and normalisations."""

import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import images, integer, integers
from armnn.ops import ReduceKind
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.lowering import lowers

_SCALED = {"MEAN": ReduceKind.MEAN, "SUM": ReduceKind.SUM, "REDUCE_PROD": ReduceKind.PROD}
_UNSCALED = {
    "REDUCE_MAX": ReduceKind.MAX,
    "REDUCE_MIN": ReduceKind.MIN,
    "REDUCE_ANY": ReduceKind.MAX,
    "REDUCE_ALL": ReduceKind.MIN,
}
_SMALLEST_NORM = 1e-6


@lowers(*_SCALED, *_UNSCALED)
def reduce(net: Context, x: Tensor, axes: Tensor) -> Tensor:
    along = integers(axes) if x.rank else []
    if net.name in _UNSCALED:
        return net.apply(ops.Reduce(_UNSCALED[net.name], along, net.options.keep_dims), x)
    return net.to_output(ops.Reduce(_SCALED[net.name], along, net.options.keep_dims), x)


@lowers("ARG_MAX", "ARG_MIN")
def arg_reduce(net: Context, x: Tensor, axis: Tensor) -> Tensor:
    index = net.apply(ops.ArgReduce(integer(axis), largest=net.name == "ARG_MAX"), x)
    return net.cast(index, net.output.dtype)


@lowers("TOPK_V2")
def top_k(net: Context, x: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    op = ops.TopK(count=integer(count))
    if x.dtype.kind == "f":
        # LiteRT puts NaN last, and the core takes it for the largest. So take the least of -x.
        op = ops.TopK(count=op.count, largest=False)
        negatives, indices = net.apply_many(op, net.unary(ops.UnaryKind.NEG, x))
        values = net.unary(ops.UnaryKind.NEG, negatives)
    else:
        values, indices = net.apply_many(op, x)
    return values, net.cast(indices, net.outputs[1].dtype)


@lowers("CUMSUM")
def cumsum(net: Context, x: Tensor, axis: Tensor) -> Tensor:
    op = ops.CumSum(integer(axis), net.options.exclusive, net.options.reverse)
    return net.apply(op, net.stored(x))


@lowers("SOFTMAX")
def softmax(net: Context, x: Tensor) -> Tensor:
    return net.to_output(ops.Softmax(beta=net.options.beta), x)


@lowers("LOG_SOFTMAX")
def log_softmax(net: Context, x: Tensor) -> Tensor:
    return net.to_output(ops.Softmax(log=True), x)


@lowers("L2_NORMALIZATION")
def l2_normalization(net: Context, x: Tensor) -> Tensor:
    if x.quantization:
        return net.activate(net.to_output(ops.QuantizedL2Normalize(), x))
    squares = net.sum(net.multiply(x, x), [-1], keep_dims=True)
    norm = net.clamp(net.sqrt(squares), _SMALLEST_NORM)
    return net.activate(net.divide(x, norm))


@lowers("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(net: Context, x: Tensor) -> Tensor:
    options = net.options
    refuse_if(x.dtype.kind != "f" or options.radius < 0, "it needs floats, and a radius from 0 up")
    radius = min(options.radius, x.shape[-1])
    window = 2 * radius + 1
    means = images.local_mean_square(net, x, radius, radius)
    base = net.add(net.multiply(means, options.alpha * window), options.bias)
    return net.multiply(x, net.binary(ops.BinaryKind.POW, base, np.float32(-options.beta)))

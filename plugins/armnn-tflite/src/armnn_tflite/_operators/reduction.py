"""Reductions, searches along an axis, and normalisations."""

import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import images, integer, integers
from armnn.ops import ReduceKind
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step

_SCALED = {"MEAN": ReduceKind.MEAN, "SUM": ReduceKind.SUM, "REDUCE_PROD": ReduceKind.PROD}
_UNSCALED = {
    "REDUCE_MAX": ReduceKind.MAX,
    "REDUCE_MIN": ReduceKind.MIN,
    "REDUCE_ANY": ReduceKind.MAX,
    "REDUCE_ALL": ReduceKind.MIN,
}
_SMALLEST_NORM = 1e-6


@lowers(*_SCALED, *_UNSCALED)
def reduce(step: Step, x: Tensor, axes: Tensor) -> Tensor:
    along = integers(axes) if x.rank else []
    if step.name in _UNSCALED:
        return step.apply(ops.Reduce(_UNSCALED[step.name], along, step.options.keep_dims), x)
    return step.finish(ops.Reduce(_SCALED[step.name], along, step.options.keep_dims), x)


@lowers("ARG_MAX", "ARG_MIN")
def arg_reduce(step: Step, x: Tensor, axis: Tensor) -> Tensor:
    index = step.apply(ops.ArgReduce(integer(axis), largest=step.name == "ARG_MAX"), x)
    return step.cast(index, step.output.dtype)


@lowers("TOPK_V2")
def top_k(step: Step, x: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    op = ops.TopK(count=integer(count))
    if x.dtype.kind == "f":  # LiteRT puts NaN last, as the smallest of the negatives do.
        op = ops.TopK(count=op.count, largest=False)
        negatives, indices = step.apply_many(op, step.unary(ops.UnaryKind.NEG, x))
        values = step.unary(ops.UnaryKind.NEG, negatives)
    else:
        values, indices = step.apply_many(op, x)
    return values, step.cast(indices, step.outputs[1].dtype)


@lowers("CUMSUM")
def cumsum(step: Step, x: Tensor, axis: Tensor) -> Tensor:
    op = ops.CumSum(integer(axis), step.options.exclusive, step.options.reverse)
    return step.apply(op, step.stored(x))


@lowers("SOFTMAX")
def softmax(step: Step, x: Tensor) -> Tensor:
    return step.finish(ops.Softmax(beta=step.options.beta), x)


@lowers("LOG_SOFTMAX")
def log_softmax(step: Step, x: Tensor) -> Tensor:
    return step.finish(ops.Softmax(log=True), x)


@lowers("L2_NORMALIZATION")
def l2_normalization(step: Step, x: Tensor) -> Tensor:
    if x.quantization:
        return step.activate(step.finish(ops.QuantizedL2Normalize(), x))
    squares = step.sum(step.multiply(x, x), [-1], keep_dims=True)
    norm = step.clamp(step.sqrt(squares), _SMALLEST_NORM)
    return step.activate(step.divide(x, norm))


@lowers("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(step: Step, x: Tensor) -> Tensor:
    options = step.options
    refuse_if(x.dtype.kind != "f" or options.radius < 0, "it needs floats, and a radius from 0 up")
    radius = min(options.radius, x.shape[-1])
    window = 2 * radius + 1
    means = images.local_mean_square(step, x, radius, radius)
    base = step.add(step.multiply(means, options.alpha * window), options.bias)
    return step.multiply(x, step.binary(ops.BinaryKind.POW, base, np.float32(-options.beta)))

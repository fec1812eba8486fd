"""Matrix products, and what all layers with weights share."""

import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_tflite._operators.hybrid import as_floats
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step

_INT32 = 2  # In the schema's `TensorType`.


def bias_or_zeros(step: Step, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    """The bias of a layer whose weights have the output channel first."""
    if bias is not None:
        return bias if bias.rank == 1 else step.reshape(bias, (bias.size,))
    if not x.quantization:
        return step.zeros(weights.shape[:1], x.dtype)
    is_wide = x.dtype == np.int16 and getattr(step.options, "bias_type", 0) != _INT32
    return step.zeros(weights.shape[:1], np.int64 if is_wide else np.int32)


def dense(step: Step, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """A float or hybrid layer inside a larger operator."""
    return step.fully_connected(*as_floats(step, x, weights), bias)


@lowers("FULLY_CONNECTED")
def fully_connected(step: Step, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    refuse_if(weights.rank != 2, "the weights must have 2 dimensions")
    if not step.options.keep_dims:
        x = step.reshape(x, (x.size // weights.shape[1], weights.shape[1]))
    x, weights = as_floats(step, x, weights)
    bias = bias_or_zeros(step, x, weights, bias)
    rounding = ops.Rounding.SINGLE if x.quantization else ops.Rounding.DOUBLE
    if weights.dtype == np.int16 and bias.dtype == np.int64:
        rounding = ops.Rounding.SHORT
    return step.fused(lambda clamp: ops.FullyConnected(clamp, rounding), x, weights, bias)


@lowers("BATCH_MATMUL")
def batch_matmul(step: Step, a: Tensor, b: Tensor) -> Tensor:
    a = step.move_axis(a, -1, -2) if step.options.transpose_a else a
    b = step.move_axis(b, -1, -2) if step.options.transpose_b else b
    a, b = as_floats(step, a, b)
    if step.output.dtype == np.int32:
        return step.apply(ops.MatMul(), step.cast(a, np.int32), step.cast(b, np.int32))
    rounding = ops.Rounding.SHORT if a.dtype == np.int16 else ops.Rounding.DOUBLE
    return step.finish(ops.MatMul(rounding), a, b)

"""Matrix products, and what all layers with weights share."""

import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.hybrid import as_floats
from armnn_tflite._operators.lowering import lowers

_INT32 = 2  # In the schema's `TensorType`.


def bias_or_zeros(net: Context, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    """The bias of a layer whose weights have the output channel first."""
    if bias is not None:
        return bias if bias.rank == 1 else net.reshape(bias, (bias.size,))
    if not x.quantization:
        return net.zeros(weights.shape[:1], x.dtype)
    is_wide = x.dtype == np.int16 and getattr(net.options, "bias_type", 0) != _INT32
    return net.zeros(weights.shape[:1], np.int64 if is_wide else np.int32)


def dense(net: Context, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """A float or hybrid layer inside a larger operator."""
    return net.fully_connected(*as_floats(net, x, weights), bias)


@lowers("FULLY_CONNECTED")
def fully_connected(net: Context, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    refuse_if(weights.rank != 2, "the weights must have 2 dimensions")
    if not net.options.keep_dims:
        x = net.reshape(x, (x.size // weights.shape[1], weights.shape[1]))
    x, weights = as_floats(net, x, weights)
    bias = bias_or_zeros(net, x, weights, bias)
    rounding = ops.Rounding.SINGLE if x.quantization else ops.Rounding.DOUBLE
    if weights.dtype == np.int16 and bias.dtype == np.int64:
        rounding = ops.Rounding.SHORT
    return net.fused(lambda clamp: ops.FullyConnected(clamp, rounding), x, weights, bias)


@lowers("BATCH_MATMUL")
def batch_matmul(net: Context, a: Tensor, b: Tensor) -> Tensor:
    a = net.move_axis(a, -1, -2) if net.options.transpose_a else a
    b = net.move_axis(b, -1, -2) if net.options.transpose_b else b
    a, b = as_floats(net, a, b)
    if net.output.dtype == np.int32:
        return net.apply(ops.MatMul(), net.cast(a, np.int32), net.cast(b, np.int32))
    rounding = ops.Rounding.SHORT if a.dtype == np.int16 else ops.Rounding.DOUBLE
    return net.to_output(ops.MatMul(rounding), a, b)

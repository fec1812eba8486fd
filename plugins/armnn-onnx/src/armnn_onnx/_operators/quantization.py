"""Quantised operators, as dequantise, compute and quantise. The core fuses these again."""

from typing import Any, cast

import numpy as np

from armnn import ops
from armnn.graph import Quantization, Tensor, positive_axis, refuse_if
from armnn.sizes import ceil_div, is_known_to_be
from armnn_onnx._dtypes import DType, numpy_dtype
from armnn_onnx._operators.blocks import dequantize_matrix
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.convolution import conv, convolution_of
from armnn_onnx._operators.linear import matmul
from armnn_onnx._operators.registry import translates
from armnn_onnx._operators.windows import from_image, to_image


def fixed_scale(x: Tensor, scale: Tensor, zero: Tensor | None, axis: int) -> Quantization | None:
    """The core's description of these parameters, if it has one."""
    parameters = (scale, zero) if zero else (scale,)
    if scale.dtype != np.float32 or not all(p.is_constant and p.size for p in parameters):
        return None
    scales, zeros = scale.value, zero.value if zero else np.zeros(1, np.int8)
    if zeros.dtype.kind == "f" or not np.all(np.isfinite(scales) & (scales > 0)):
        return None
    if scale.size == 1 and zeros.size == 1:
        return Quantization(scales, zeros)
    fits = scale.rank == 1 and zeros.size in (1, scale.size)
    return Quantization(scales, zeros, positive_axis(axis, x.rank)) if fits else None


def _spread(net: Context, x: Tensor, values: Tensor, axis: int, block_size: int) -> Tensor:
    """Scales or zero points, shaped to broadcast against `x`."""
    if is_known_to_be(values.size, 1):
        return net.reshape(values, ())
    axis = positive_axis(axis, x.rank)
    if block_size <= 0:
        return net.along(values, axis, x.rank) if values.rank == 1 else values
    blocks = ceil_div(x.shape[axis], block_size)
    refuse_if(values.rank != x.rank or values.shape[axis] != blocks, f"it needs {blocks} blocks")
    return net.gather(values, net.divide(net.positions((x.shape[axis],), 0), block_size), axis)


@translates("QuantizeLinear")
def quantize(
    net: Context,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,  # Concerns only 8-bit floats, which are refused.
) -> Tensor:
    dtype = zero.dtype if zero else np.dtype(np.uint8)
    if output_dtype:
        dtype = numpy_dtype(output_dtype)
    real = numpy_dtype(precision) if precision else scale.dtype
    refuse_if(dtype.kind not in "iu", f"cannot quantise to {dtype}")
    real = real if real.kind == "f" else np.dtype(np.float64)
    x, scale = net.cast(x, real), net.cast(scale, real)
    if not block_size and (fixed := fixed_scale(x, scale, zero, axis)):
        return net.apply(ops.Quantize(dtype, fixed, ops.Rounding.FLOAT), x)
    steps = net.divide(x, _spread(net, x, scale, axis, block_size))
    zero = _spread(net, x, zero, axis, block_size) if zero else net.constant(0, dtype)
    return _round_to(net, steps, zero, dtype)


def _round_to(net: Context, steps: Tensor, zero: Tensor, dtype: DType) -> Tensor:
    steps = net.cast(steps, np.promote_types(steps.dtype, np.float32))
    shifted = net.add(net.unary(ops.UnaryKind.ROUND, steps), net.cast(zero, steps.dtype))
    return net.cast(net.clamp(shifted, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


@translates("DequantizeLinear")
def dequantize(
    net: Context,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = numpy_dtype(output_dtype) if output_dtype else scale.dtype
    if x.dtype.kind != "f" and not block_size and (fixed := fixed_scale(x, scale, zero, axis)):
        return net.cast(net.apply(ops.Dequantize(fixed), x), dtype)
    if matrix := dequantize_matrix(net, x, scale, zero, axis, block_size):
        return net.cast(matrix, dtype)
    steps = net.cast(x, np.float32)
    if zero:
        steps = net.subtract(steps, _spread(net, x, net.cast(zero, np.float32), axis, block_size))
    scale = _spread(net, x, net.cast(scale, np.float32), axis, block_size)
    return net.cast(net.multiply(steps, scale), dtype)


@translates("DynamicQuantizeLinear")
def dynamic_quantize(net: Context, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low = net.minimum(net.reduce(ops.ReduceKind.MIN, x, range(x.rank)), 0)
    high = net.maximum(net.reduce(ops.ReduceKind.MAX, x, range(x.rank)), 0)
    scale = net.where(net.equal(low, high), 1, net.divide(net.subtract(high, low), 255))
    uint8 = np.dtype(np.uint8)
    zero = _round_to(net, net.divide(net.absolute(low), scale), net.constant(0), uint8)
    return _round_to(net, net.divide(x, scale), zero, uint8), scale, zero


def _centred(net: Context, x: Tensor, zero: Tensor | None, axis: int, dtype: Any) -> Tensor:
    x = net.cast(x, dtype)
    return net.subtract(x, _spread(net, x, net.cast(zero, dtype), axis, 0)) if zero else x


@translates("MatMulInteger")
def matmul_integer(
    net: Context, a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    if b.rank == 2 and (scale := _unit_scale(net, a, b, a_zero, b_zero)):
        weights = net.apply(ops.Transpose((1, 0)), b, quantization=scale)
        op = ops.IntegerProduct(ops.FullyConnected())
        return net.apply(op, a, weights, _scalar_zero(net, a, a_zero))
    a = _centred(net, a, a_zero, -2, np.int32)
    b = _centred(net, b, b_zero, -1, np.int32)
    return matmul(net, a, b)


def _unit_scale(
    net: Context, x: Tensor, weights: Tensor, x_zero: Tensor | None, weight_zero: Tensor | None
) -> Quantization | None:
    """What makes the weights fit for an `IntegerProduct`, if the operands allow one."""
    if not weights.is_constant or weights.is_empty or (x_zero and x_zero.size != 1):
        return None
    ones = net.constant(np.ones(weight_zero.size if weight_zero else 1), np.float32)
    return fixed_scale(weights, ones, weight_zero, axis=0)


def _scalar_zero(net: Context, x: Tensor, zero: Tensor | None) -> Tensor:
    return net.reshape(zero, ()) if zero else net.constant(0, x.dtype)


@translates("ConvInteger", result=np.int32)
@translates("idiom::ConvIntegerToFloat", result=np.float32)
def conv_integer(
    net: Context,
    x: Tensor,
    weights: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    offsets: Tensor | None = None,
    *,
    result: type[np.generic],
    **geometry: Any,
) -> Tensor:
    """The idiom's `offsets` are added to the sums."""
    may_round = result is np.float32
    if x.rank < 5 and (scale := _unit_scale(net, x, weights, x_zero, weight_zero)):
        layer = cast(ops.Conv2d, convolution_of(x, weights, **geometry))
        inputs = to_image(net, x), net.relabel(to_image(net, weights), scale)
        sums = net.apply(
            ops.IntegerProduct(layer, may_round), *inputs, _scalar_zero(net, x, x_zero)
        )
        sums = from_image(net, sums, x.rank)
    else:
        real = np.float32 if may_round else np.float64
        x = _centred(net, x, x_zero, 1, real)
        weights = _centred(net, weights, weight_zero, 0, real)
        sums = net.cast(conv(net, x, weights, **geometry), np.int32)
    return net.cast(net.add(sums, offsets) if offsets else sums, result)


@translates("QLinearMatMul")
def quantized_matmul(
    net: Context,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    a_scale, b_scale, scale = (net.cast(s, np.float32) for s in (a_scale, b_scale, scale))
    a = dequantize(net, a, a_scale, a_zero, axis=-2)
    b = dequantize(net, b, b_scale, b_zero, axis=-1)
    return quantize(net, matmul(net, a, b), scale, zero, axis=-2)


@translates("QLinearConv")
def quantized_conv(
    net: Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weights: Tensor,
    weight_scale: Tensor,
    weight_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    **geometry: Any,
) -> Tensor:
    x = dequantize(net, x, x_scale, x_zero)
    weights = dequantize(net, weights, weight_scale, weight_zero, axis=0)
    if bias:
        bias = dequantize(net, bias, net.multiply(x_scale, weight_scale), axis=0)
    return quantize(net, conv(net, x, weights, bias, **geometry), scale, zero)

"""Quantised operators, as dequantise, compute and quantise."""

from collections.abc import Callable
from typing import Any

from armnn import ops
from armnn.graph import Tensor
from armnn.ops import BinaryKind, ReduceKind
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.elementwise import leaky_relu
from armnn_onnx._operators.linear import gemm
from armnn_onnx._operators.pooling import average_pool, global_pool
from armnn_onnx._operators.quantization import (
    dequantize,
    dynamic_quantize,
    fixed_scale,
    matmul_integer,
    quantize,
)
from armnn_onnx._operators.recurrent import lstm
from armnn_onnx._operators.reduction import softmax
from armnn_onnx._operators.registry import translates

translates("com.microsoft::QuantizeLinear")(quantize)
translates("com.microsoft::DequantizeLinear")(dequantize)


def _quantize_like(
    net: Context, y: Tensor, scale: Tensor, zero: Tensor | None, x: Tensor
) -> Tensor:
    """`y`, quantised to the dtype of `x`."""
    return quantize(net, y, scale, zero or net.constant(0, x.dtype))


@translates("com.microsoft::QLinearSigmoid", compute=Context.sigmoid)
@translates("com.microsoft::QLinearLeakyRelu", compute=leaky_relu)
@translates("com.microsoft::QLinearAveragePool", compute=average_pool)
@translates("com.microsoft::QLinearGlobalAveragePool", compute=global_pool, kind=ReduceKind.MEAN)
@translates("com.microsoft::QLinearSoftmax", compute=softmax, log=False, axis=-1)
def quantized_unary(
    net: Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    compute: Callable[..., Tensor],
    channels_last: int = 0,
    opset: int = 13,
    **attributes: Any,
) -> Tensor:
    real = dequantize(net, net.channels_first(x) if channels_last else x, x_scale, x_zero)
    y = compute(Context(net.network, opset, 1), real, **attributes)
    return _quantize_like(net, net.channels_last(y) if channels_last else y, scale, zero, x)


@translates("com.microsoft::QLinearAdd", kind=BinaryKind.ADD)
@translates("com.microsoft::QLinearMul", kind=BinaryKind.MUL)
def quantized_binary(
    net: Context,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor | None,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    kind: BinaryKind,
) -> Tensor:
    y = net.binary(kind, dequantize(net, a, a_scale, a_zero), dequantize(net, b, b_scale, b_zero))
    return _quantize_like(net, y, scale, zero, a)


@translates("com.microsoft::QLinearConcat")
def quantized_concat(
    net: Context, scale: Tensor, zero: Tensor, *triples: Tensor, axis: int
) -> Tensor:
    parts = [dequantize(net, *triples[i : i + 3]) for i in range(0, len(triples), 3)]
    return quantize(net, net.concat(parts, axis), scale, zero)


@translates("com.microsoft::QGemm")
def quantized_gemm(
    net: Context,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    c: Tensor | None = None,
    scale: Tensor | None = None,
    zero: Tensor | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    b = dequantize(net, b, b_scale, b_zero, axis=0 if transB else 1)
    if c:
        c = dequantize(net, c, net.multiply(a_scale, b_scale), axis=-1)
    real = dequantize(net, a, a_scale, a_zero)
    y = gemm(net, real, b, c, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    return _quantize_like(net, y, scale, zero, a) if scale else y


@translates("com.microsoft::DynamicQuantizeLSTM")
def quantized_lstm(
    net: Context,
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    hidden: Tensor | None,
    cell: Tensor | None,
    peepholes: Tensor | None,
    weight_scale: Tensor,
    weight_zero: Tensor,
    recurrent_scale: Tensor,
    recurrent_zero: Tensor,
    **options: Any,
) -> list[Tensor]:
    """Only the weights are taken as quantised: the activations keep their precision."""

    def real(stored: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
        scale, zero = (net.reshape(p, (stored.shape[0], 1, -1)) for p in (scale, zero))
        return net.move_axis(dequantize(net, stored, scale, zero), 1, 2)

    weights = real(weights, weight_scale, weight_zero)
    recurrent = real(recurrent, recurrent_scale, recurrent_zero)
    return lstm(net, x, weights, recurrent, bias, lengths, hidden, cell, peepholes, **options)


@translates("com.microsoft::MatMulIntegerToFloat")
def matmul_integer_to_float(
    net: Context,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    sums = net.cast(matmul_integer(net, a, b, a_zero, b_zero), a_scale.dtype)
    product = net.multiply(sums, net.multiply(a_scale, b_scale))
    return net.add(product, bias) if bias else product


@translates("com.microsoft::DynamicQuantizeMatMul")
def dynamic_matmul(
    net: Context,
    x: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """The core's one operator for constant weights, and otherwise the three steps."""
    is_layer = b.is_constant and b.rank == 2 and b_scale.rank <= 1
    fits = is_layer and b_scale.size in (1, b.shape[1]) and x.size
    if fits and (fixed := fixed_scale(b, b_scale, b_zero, axis=0)):
        weights = net.apply(ops.Transpose((1, 0)), b, quantization=fixed)
        bias = bias or net.full(b.shape[1:], 0, x.dtype)
        return net.apply(ops.DynamicFullyConnected(), x, weights, bias)
    a, a_scale, a_zero = dynamic_quantize(net, x)
    return matmul_integer_to_float(net, a, b, a_scale, b_scale, a_zero, b_zero, bias)

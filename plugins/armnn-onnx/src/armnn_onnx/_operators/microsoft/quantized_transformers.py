"""What ONNX Runtime's quantiser makes of the operators that its transformer optimiser fused."""

from typing import Any

from armnn.graph import Tensor
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.microsoft.attention import projected_attention
from armnn_onnx._operators.microsoft.fused import embed_layer_normalization
from armnn_onnx._operators.microsoft.quantized import (
    dynamic_matmul,
    matmul_integer_to_float,
)
from armnn_onnx._operators.quantization import dequantize
from armnn_onnx._operators.registry import translates


@translates("com.microsoft::QAttention")
def quantized_attention(
    net: Context,
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor | None,  # Left out by an idiom, which passes the floats from before quantising.
    weight_scale: Tensor,
    padding: Tensor | None = None,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    past: Tensor | None = None,
    **attributes: Any,
) -> list[Tensor]:
    if x_scale:
        scales_and_zeros = x_scale, weight_scale, x_zero, weight_zero
        joint = matmul_integer_to_float(net, x, weights, *scales_and_zeros, bias)
    else:
        joint = dynamic_matmul(net, x, weights, weight_scale, weight_zero, bias)
    return projected_attention(net, joint, padding, past, **attributes)


@translates("com.microsoft::QEmbedLayerNormalization")
def quantized_embed_layer_normalization(
    net: Context, words: Tensor, segments: Tensor | None, *others: Any, epsilon: float = 1e-12
) -> list[Tensor]:
    """`others` are the three tables, the gain and the shift, the mask, five scales, five zeros."""
    stored, mask, scales, zeros = others[:5], others[5], others[6:11], others[11:]
    tables = [
        dequantize(net, x, scale, zero) if x else None
        for x, scale, zero in zip(stored, scales, zeros, strict=True)
    ]
    arguments: list[Any] = [words, segments, *tables, mask]
    return embed_layer_normalization(net, *arguments, epsilon=epsilon)

"""Float operators that ONNX Runtime's optimiser merged, taken apart again."""

import numpy as np

from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.ops import ReduceKind, UnaryKind
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.linear import matmul
from armnn_onnx._operators.normalization import layer_normalization
from armnn_onnx._operators.registry import translates


@translates("com.microsoft::Gelu", "com.microsoft::BiasGelu", kind=UnaryKind.GELU)
@translates("com.microsoft::FastGelu", kind=UnaryKind.GELU_TANH)
def biased_gelu(net: Context, x: Tensor, bias: Tensor | None = None, *, kind: UnaryKind) -> Tensor:
    return net.unary(kind, net.add(x, bias) if bias else x)


@translates("com.microsoft::QuickGelu")
def quick_gelu(net: Context, x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return net.multiply(x, net.sigmoid(net.multiply(x, alpha)))


@translates("com.microsoft::FusedMatMul")
def fused_matmul(
    net: Context,
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    def arranged(x: Tensor, transposed: int, batch_transposed: int) -> Tensor:
        x = net.move_axis(x, 0, -2) if batch_transposed else x
        return net.move_axis(x, -1, -2) if transposed and x.rank > 1 else x

    product = matmul(net, arranged(a, transA, transBatchA), arranged(b, transB, transBatchB))
    return net.multiply(product, alpha)


@translates("com.microsoft::SkipLayerNormalization")
def skip_layer_normalization(
    net: Context,
    x: Tensor,
    skip: Tensor,
    gain: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = net.add(net.add(x, bias) if bias else x, skip)
    return [*layer_normalization(net, total, gain, shift, epsilon=epsilon), total]


@translates("com.microsoft::SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    net: Context,
    x: Tensor,
    skip: Tensor,
    gain: Tensor,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = net.add(net.add(x, bias) if bias else x, skip)
    result, inverse = simplified_layer_normalization(net, total, gain, epsilon=epsilon)
    return [result, net.zeros(inverse.shape, inverse.dtype), inverse, total]


@translates("com.microsoft::EmbedLayerNormalization")
def embed_layer_normalization(
    net: Context,
    words: Tensor,
    segments: Tensor | None,
    word_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    gain: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    positions: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,  # It only guides shape inference.
) -> list[Tensor]:
    refuse_if(words.rank != 2, "the words must have 2 dimensions")
    positions = positions or net.arange(words.shape[1])
    total = net.add(net.gather(word_table, words, 0), net.gather(position_table, positions, 0))
    if segments and segment_table:
        total = net.add(total, net.gather(segment_table, segments, 0))
    mask = mask or net.zeros(words.shape, np.int32)
    lengths = net.sum(net.cast(net.equal(mask, 1), np.int32), [1])
    return [layer_normalization(net, total, gain, shift, epsilon=epsilon)[0], lengths, total]


@translates("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    net: Context,
    x: Tensor,
    gain: Tensor,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,  # Halves are computed as singles anyway.
) -> list[Tensor]:
    axes = range(positive_axis(axis, x.rank), x.rank)
    power = net.reduce(ReduceKind.MEAN, net.multiply(x, x), axes, keep_dims=True)
    inverse = net.unary(UnaryKind.RSQRT, net.add(power, epsilon))
    # A pass makes these one operator.
    return [net.multiply(net.cast(net.multiply(x, inverse), gain.dtype), gain), inverse]

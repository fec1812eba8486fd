"""Convolutions, plain and transposed."""

import struct
from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Shape, Tensor, refuse_if
from armnn.network import images, integers
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.hybrid import float_weights, is_hybrid
from armnn_tflite._operators.linear import bias_or_zeros
from armnn_tflite._operators.lowering import lowers

_ROUND_EACH_IMAGE = ops.RoundToBytes(1, asymmetric=True)


@lowers("CONV_2D")
def conv_2d(net: Context, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    if is_hybrid(x, weights):
        asymmetric = bool(weights.quantization and weights.quantization.per_channel)
        x = net.apply(ops.RoundToBytes(1, asymmetric), x)
        weights = float_weights(net, weights)
    return _convolve(net, x, weights, bias)


@lowers("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(
    net: Context, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    refuse_if(weights.rank != 4 or weights.shape[0] != 1, "the weights must be [1, H, W, channels]")
    if is_hybrid(x, weights):
        x, weights = net.apply(_ROUND_EACH_IMAGE, x), float_weights(net, weights)
    return _convolve(net, x, net.transpose(weights, (3, 1, 2, 0)), bias)


def _convolve(net: Context, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    options = net.options
    bias = bias_or_zeros(net, x, weights, bias)
    strides = options.stride_h, options.stride_w
    dilations = options.dilation_h, options.dilation_w
    groups = max(x.shape[-1] // weights.shape[-1], 1)
    geometry = strides, net.padding(2), dilations, groups
    return net.fused(lambda clamp: ops.Conv2d(*geometry, clamp, _rounding(bias)), x, weights, bias)


def _rounding(bias: Tensor) -> ops.Rounding:
    return ops.Rounding.SHORT if bias.dtype == np.int64 else ops.Rounding.DOUBLE


@lowers("TRANSPOSE_CONV")
def transpose_conv(
    net: Context, output_shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None
) -> Tensor:
    if is_hybrid(x, weights):
        x, weights = net.apply(_ROUND_EACH_IMAGE, x), float_weights(net, weights)
    bias = bias_or_zeros(net, x, weights, bias)
    strides = net.options.stride_h, net.options.stride_w
    window = ops.Window.of(x.shape[1:3], weights.shape[1:3], strides)
    crops = _cropped(window, integers(output_shape)[1:3], net.has_same_padding).pads

    def layer(clamp: ops.Bounds) -> ops.TransposeConv2d:
        return ops.TransposeConv2d(strides, crops, clamp=clamp, rounding=_rounding(bias))

    return net.fused(layer, x, weights, bias)


@lowers("Convolution2DTransposeBias")
def mediapipe_transpose_conv(net: Context, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    # The options are a C struct, in which padding 1 is SAME and 2 is VALID.
    refuse_if(len(net.options.raw) < 12, "its options are missing")
    padding, stride_w, stride_h = struct.unpack_from("<3i", net.options.raw)
    refuse_if(padding not in (1, 2), "its padding is neither SAME nor VALID")
    strides, sizes = (stride_h, stride_w), x.shape[1:3]
    if padding == 2:
        return net.apply(ops.TransposeConv2d(strides), x, weights, bias)
    # With a stride, several output sizes fit the input's. The declared one serves, unless the input
    # has been resized since.
    declared = net.output.shape[1:3] if net.output.rank == 4 else (0, 0)
    targets = [
        given if (given - 1) // stride + 1 == size else size * stride
        for given, size, stride in zip(declared, sizes, strides, strict=True)
    ]
    crops = _cropped(ops.Window.of(sizes, weights.shape[1:3], strides), targets, is_same=True).pads
    return net.apply(ops.TransposeConv2d(strides, crops), x, weights, bias)


@lowers("CONV_3D")
def conv_3d(net: Context, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    strides, dilations = _geometry_3d(net)
    padding = net.padding(3)
    weights = net.transpose(weights, (4, 0, 1, 2, 3))
    inputs = x, weights, bias_or_zeros(net, x, weights, bias)
    return net.fused(lambda clamp: ops.Conv3d(strides, padding, dilations, 1, clamp), *inputs)


@lowers("CONV_3D_TRANSPOSE")
def conv_3d_transpose(
    net: Context, output_shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None
) -> Tensor:
    strides, dilations = _geometry_3d(net)
    window = ops.Window.of(x.shape[1:4], weights.shape[:3], strides, dilations)
    window = _cropped(window, integers(output_shape)[1:4], net.has_same_padding)
    weights = net.move_axis(weights, 3, 0)
    bias = bias_or_zeros(net, x, weights, bias)
    return net.activate(images.transposed_conv3d(net, x, weights, bias, window))


def _geometry_3d(net: Context) -> tuple[Shape, Shape]:
    options = net.options
    return (
        (options.stride_d, options.stride_h, options.stride_w),
        (options.dilation_d, options.dilation_h, options.dilation_w),
    )


def _cropped(window: ops.Window, targets: Sequence[int], is_same: bool) -> ops.Window:
    """A transposed convolution cuts what the forward one would pad its result with."""
    if is_same:
        forward = attrs.evolve(window, sizes=tuple(targets)).same()
        window = attrs.evolve(window, pads=forward.pads)
    return window.cropped_to(targets)

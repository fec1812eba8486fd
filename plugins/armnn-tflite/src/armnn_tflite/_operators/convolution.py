"""Convolutions, plain and transposed."""

import struct
from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Shape, Tensor, refuse_if
from armnn.network import images, integers
from armnn_tflite._operators.hybrid import float_weights, is_hybrid
from armnn_tflite._operators.linear import bias_or_zeros
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step

_ROUND_EACH_IMAGE = ops.RoundToBytes(1, asymmetric=True)


@lowers("CONV_2D")
def conv_2d(step: Step, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    if is_hybrid(x, weights):
        asymmetric = bool(weights.quantization and weights.quantization.per_channel)
        x, weights = step.apply(ops.RoundToBytes(1, asymmetric), x), float_weights(step, weights)
    return _convolve(step, x, weights, bias)


@lowers("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(step: Step, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    refuse_if(weights.rank != 4 or weights.shape[0] != 1, "the weights must be [1, H, W, channels]")
    if is_hybrid(x, weights):
        x, weights = step.apply(_ROUND_EACH_IMAGE, x), float_weights(step, weights)
    return _convolve(step, x, step.transpose(weights, (3, 1, 2, 0)), bias)


def _convolve(step: Step, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    options, bias = step.options, bias_or_zeros(step, x, weights, bias)
    strides = options.stride_h, options.stride_w
    dilations = options.dilation_h, options.dilation_w
    groups = max(x.shape[-1] // weights.shape[-1], 1)
    geometry = strides, step.padding(2), dilations, groups
    return step.fused(lambda clamp: ops.Conv2d(*geometry, clamp, _rounding(bias)), x, weights, bias)


def _rounding(bias: Tensor) -> ops.Rounding:
    return ops.Rounding.SHORT if bias.dtype == np.int64 else ops.Rounding.DOUBLE


@lowers("TRANSPOSE_CONV")
def transpose_conv(
    step: Step, output_shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None
) -> Tensor:
    if is_hybrid(x, weights):
        x, weights = step.apply(_ROUND_EACH_IMAGE, x), float_weights(step, weights)
    bias = bias_or_zeros(step, x, weights, bias)
    strides = step.options.stride_h, step.options.stride_w
    window = ops.Window.of(x.shape[1:3], weights.shape[1:3], strides)
    crops = _cropped(window, integers(output_shape)[1:3], step.is_same).pads
    return step.fused(
        lambda clamp: ops.TransposeConv2d(strides, crops, clamp=clamp, rounding=_rounding(bias)),
        *(x, weights, bias),
    )


@lowers("Convolution2DTransposeBias")
def mediapipe_transpose_conv(step: Step, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    # The options are a C struct, in which padding 1 is SAME and 2 is VALID.
    refuse_if(len(step.options.raw) < 12, "its options are missing")
    padding, stride_w, stride_h = struct.unpack_from("<3i", step.options.raw)
    refuse_if(padding not in (1, 2), "its padding is neither SAME nor VALID")
    strides, sizes = (stride_h, stride_w), x.shape[1:3]
    if padding == 2:
        return step.apply(ops.TransposeConv2d(strides), x, weights, bias)
    # Several sizes come down to the input's. The file tells which, unless the input was resized.
    declared = step.output.shape[1:3] if step.output.rank == 4 else (0, 0)
    targets = [
        given if (given - 1) // stride + 1 == size else size * stride
        for given, size, stride in zip(declared, sizes, strides, strict=True)
    ]
    crops = _cropped(ops.Window.of(sizes, weights.shape[1:3], strides), targets, is_same=True).pads
    return step.apply(ops.TransposeConv2d(strides, crops), x, weights, bias)


@lowers("CONV_3D")
def conv_3d(step: Step, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    strides, dilations = _geometry_3d(step)
    weights, padding = step.transpose(weights, (4, 0, 1, 2, 3)), step.padding(3)
    inputs = x, weights, bias_or_zeros(step, x, weights, bias)
    return step.fused(lambda clamp: ops.Conv3d(strides, padding, dilations, 1, clamp), *inputs)


@lowers("CONV_3D_TRANSPOSE")
def conv_3d_transpose(
    step: Step, output_shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None
) -> Tensor:
    strides, dilations = _geometry_3d(step)
    window = ops.Window.of(x.shape[1:4], weights.shape[:3], strides, dilations)
    window = _cropped(window, integers(output_shape)[1:4], step.is_same)
    weights = step.move_axis(weights, 3, 0)
    bias = bias_or_zeros(step, x, weights, bias)
    return step.activate(images.transposed_conv3d(step, x, weights, bias, window))


def _geometry_3d(step: Step) -> tuple[Shape, Shape]:
    options = step.options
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

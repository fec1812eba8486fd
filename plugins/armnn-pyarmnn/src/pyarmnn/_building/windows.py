"""Convolution, pooling and resizing."""

import warnings
from typing import TypeAlias

from armnn import ops
from armnn.graph import Tensor
from pyarmnn import _enums as enums
from pyarmnn._building import descriptors as d
from pyarmnn._building.context import Context, choose, is_channels_first
from pyarmnn._tensors import ConstTensor

Weights: TypeAlias = ConstTensor | None


def convolution(
    net: Context,
    descriptor: d.Convolution2dDescriptor,
    weights: Weights,
    biases: Weights,
    x: Tensor,
) -> Tensor:
    filters = net.from_layout(net.weights(weights), descriptor.m_DataLayout)
    bias = net.bias(biases, weights) if descriptor.m_BiasEnabled else None
    return _convolve(net, descriptor, x, filters, bias, groups=1)


def depthwise(
    net: Context,
    descriptor: d.Convolution2dDescriptor,
    weights: Weights,
    biases: Weights,
    x: Tensor,
) -> Tensor:
    """Weights are [multiplier, in, H, W] as in 20.08, or else [1, H, W, out] as later."""
    filters = net.weights(weights)
    channels = net.from_layout(x, descriptor.m_DataLayout).shape[3]
    could_be_later = filters.shape[0] == 1 and filters.shape[3] % channels == 0
    if filters.shape[1] != channels:
        filters = net.transpose(filters, (3, 1, 2, 0))
    else:
        if could_be_later and channels > 1:
            note = f"depthwise weights {filters.shape} are taken as [multiplier, in, H, W]"
            warnings.warn(note, stacklevel=2)
        filters = net.reshape(net.transpose(filters, (1, 0, 2, 3)), (-1, *filters.shape[2:], 1))
    bias = net.bias(biases, weights) if descriptor.m_BiasEnabled else None
    return _convolve(net, descriptor, x, filters, bias, channels)


def convolution_3d(
    net: Context, descriptor: d.Convolution3dDescriptor, x: Tensor, weights: Tensor, *biases: Tensor
) -> Tensor:
    """Weights are [D, H, W, in, out]."""
    op = ops.Conv3d(
        (descriptor.m_StrideZ, *_strides(descriptor)),
        ((descriptor.m_PadFront, descriptor.m_PadBack), *_pads(descriptor)),
        (descriptor.m_DilationZ, descriptor.m_DilationY, descriptor.m_DilationX),
    )
    bias = biases[0] if biases else net.zeros(weights.shape[-1:], x.dtype)
    bias = net.scaled_bias(bias, net.stored_inputs[1].quantization)
    x = net.from_layout(x, descriptor.m_DataLayout)
    y = net.apply(op, x, net.transpose(weights, (4, 0, 1, 2, 3)), bias)
    return net.to_layout(y, descriptor.m_DataLayout)


def transpose_convolution(
    net: Context,
    descriptor: d.TransposeConvolution2dDescriptor,
    weights: Weights,
    biases: Weights,
    x: Tensor,
) -> Tensor:
    layout = descriptor.m_DataLayout
    x, filters = net.from_layout(x, layout), net.from_layout(net.weights(weights), layout)
    strides, crops = _strides(descriptor), _pads(descriptor)
    if descriptor.m_OutputShapeEnabled:
        wanted = (
            descriptor.m_OutputShape[2:]
            if is_channels_first(layout)
            else descriptor.m_OutputShape[1:3]
        )
        window = ops.Window.of(x.shape[1:3], filters.shape[1:3], strides, padding=crops)
        crops = window.cropped_to(wanted).pads
    zeros = net.zeros(filters.shape[:1], x.dtype)
    bias = net.bias(biases, weights) if descriptor.m_BiasEnabled else zeros
    op = ops.TransposeConv2d(strides, crops)
    return net.to_layout(net.apply(op, x, filters, bias), layout)


def pooling(net: Context, descriptor: d.Pooling2dDescriptor, x: Tensor) -> Tensor:
    x = net.from_layout(x, descriptor.m_DataLayout)
    pads = _pads(descriptor)
    window, strides = (descriptor.m_PoolHeight, descriptor.m_PoolWidth), _strides(descriptor)
    if window == (0, 0) or strides == (0, 0):  # Global pooling.
        window, strides = (x.shape[1], x.shape[2]), (1, 1)
    kinds = ops.PoolKind.MAX, ops.PoolKind.AVERAGE, ops.PoolKind.AVERAGE
    kind = choose(kinds, descriptor.m_PoolType)
    if is_l2 := descriptor.m_PoolType == enums.PoolingAlgorithm_L2:
        x = net.multiply(x, x)
    if kind is not ops.PoolKind.MAX and descriptor.m_PaddingMethod != enums.PaddingMethod_Exclude:
        x = net.pad(x, [(0, 0), *pads, (0, 0)])  # Its zeros count in the mean.
        pads = (0, 0), (0, 0)
    if descriptor.m_OutputShapeRounding == enums.OutputShapeRounding_Ceiling:
        pads = ops.Window.of(x.shape[1:3], window, strides, padding=pads).rounded_up().pads
    y = net.apply(ops.Pool2d(kind, window, strides, pads), x)
    return net.to_layout(net.sqrt(y) if is_l2 else y, descriptor.m_DataLayout)


def resize(net: Context, descriptor: d.ResizeDescriptor, x: Tensor) -> Tensor:
    op = ops.Resize(
        (descriptor.m_TargetHeight, descriptor.m_TargetWidth),
        choose((ops.ResizeMethod.BILINEAR, ops.ResizeMethod.NEAREST), descriptor.m_Method),
        descriptor.m_AlignCorners,
        descriptor.m_HalfPixelCenters,
    )
    layout = descriptor.m_DataLayout
    return net.to_layout(net.apply(op, net.from_layout(x, layout)), layout)


def _convolve(
    net: Context,
    descriptor: d.Convolution2dDescriptor,
    x: Tensor,
    filters: Tensor,
    bias: Tensor | None,
    groups: int,
) -> Tensor:
    y = net.conv2d(
        net.from_layout(x, descriptor.m_DataLayout),
        filters,
        bias,
        stride=_strides(descriptor),
        padding=_pads(descriptor),
        dilation=(descriptor.m_DilationY, descriptor.m_DilationX),
        groups=groups,
    )
    return net.to_layout(y, descriptor.m_DataLayout)


def _strides(window: d._Window) -> tuple[int, int]:
    return window.m_StrideY, window.m_StrideX


def _pads(window: d._Window) -> tuple[tuple[int, int], ...]:
    return (window.m_PadTop, window.m_PadBottom), (window.m_PadLeft, window.m_PadRight)

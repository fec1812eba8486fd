"""Convolutions of 1 to 3 spatial dimensions."""

import math
from collections.abc import Sequence
from typing import Any

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import images, integers
from armnn.ops import Window
from armnn.sizes import maximum
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import translates
from armnn_onnx._operators.windows import (
    from_image,
    planar,
    tap_sources,
    to_image,
    window_of,
)


@translates("Conv")
def conv(
    net: Context, x: Tensor, weights: Tensor, bias: Tensor | None = None, **geometry: Any
) -> Tensor:
    op = convolution_of(x, weights, **geometry)
    bias = bias or net.full(weights.shape[:1], 0, x.dtype)
    return from_image(net, net.apply(op, to_image(net, x), to_image(net, weights), bias), x.rank)


def convolution_of(
    x: Tensor,
    weights: Tensor,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> ops.Conv2d | ops.Conv3d:
    taps = kernel_size(weights, kernel_shape)
    window = planar(window_of(x.shape[2:], taps, strides, dilations, pads, auto_pad))
    kind = ops.Conv3d if x.rank == 5 else ops.Conv2d
    return kind(window.strides, window.pads, window.dilations, group)


@translates("ConvTranspose")
def conv_transpose(
    net: Context,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    taps = kernel_size(weights, kernel_shape)
    window = window_of(x.shape[2:], taps, strides, dilations, pads, auto_pad)
    window = planar(_with_crops(window, auto_pad, output_padding, output_shape))
    refuse_if(group < 1 or weights.shape[0] % group, f"cannot make {group} equal groups")
    inputs, outputs = weights.shape[0] // group, weights.shape[1]
    if group > 1:
        weights = net.move_axis(net.reshape(weights, (group, inputs, outputs, *taps)), 1, 2)
        weights = net.reshape(weights, (group * outputs, inputs, *taps))
    else:
        weights = net.move_axis(weights, 0, 1)
    image, weights = to_image(net, x), to_image(net, weights)
    bias = bias or net.full(weights.shape[:1], 0, x.dtype)
    if x.rank == 5:
        return net.channels_first(
            images.transposed_conv3d(net, image, weights, bias, window, group)
        )
    op = ops.TransposeConv2d(window.strides, window.pads, window.dilations, group)
    return from_image(net, net.apply(op, image, weights, bias), x.rank)


def kernel_size(weights: Tensor, kernel_shape: Sequence[int]) -> Sequence[int]:
    taps = weights.shape[2:]
    refuse_if(
        kernel_shape and tuple(kernel_shape) != taps, "kernel_shape differs from the weights'"
    )
    return taps


def _with_crops(
    window: Window, auto_pad: str, output_padding: Sequence[int], output_shape: Sequence[int]
) -> Window:
    """The window with `pads` as what is cut from the full output."""
    rank = len(window.sizes)
    wanted = output_shape[-rank:]
    if not wanted and auto_pad.startswith("SAME"):
        wanted = [size * stride for size, stride in zip(window.sizes, window.strides, strict=True)]
    extras = output_padding or [0] * rank
    if not wanted:
        grown = zip(window.transposed_sizes, extras, strict=True)
        return window.cropped_to([size + extra for size, extra in grown])
    whole = Window.of(window.sizes, window.taps, window.strides, window.dilations)
    axes = zip(whole.transposed_sizes, extras, wanted, strict=True)
    totals = [maximum(size + extra - target, 0) for size, extra, target in axes]
    return whole.padded_evenly(totals, odd_before=auto_pad != "SAME_UPPER").cropped_to(wanted)


@translates("Col2Im")
def col2im(
    net: Context,
    columns: Tensor,
    image_shape: Tensor,
    block_shape: Tensor,
    *,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    window = window_of(integers(image_shape), integers(block_shape), strides, dilations, pads)
    targets = net.transpose(tap_sources(net, window), (1, 0))
    refuse_if(columns.rank != 3, "the input must have 3 dimensions")
    batch, channels = columns.shape[0], columns.shape[1] // targets.shape[0]
    pixels = math.prod(window.sizes)
    updates = net.move_axis(net.reshape(columns, (batch * channels, *targets.shape)), 0, -1)
    canvas = net.full((pixels + 1, batch * channels), 0, columns.dtype)
    indices = net.unsqueeze(targets, -1)
    canvas = net.apply(ops.ScatterNd(ops.ScatterKind.ADD), canvas, indices, updates)
    image = net.transpose(net.take(canvas, 0, 0, pixels), (1, 0))
    return net.reshape(image, (batch, channels, *window.sizes))

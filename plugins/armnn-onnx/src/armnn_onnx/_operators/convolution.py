"""Convolutions of 1 to 3 spatial dimensions."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_onnx._operators.context import Context, integers
from armnn_onnx._operators.registry import translates
from armnn_onnx._operators.windows import Window, from_image, halves, to_image


@translates("Conv")
def conv(
    net: Context,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    taps = kernel_size(weights, kernel_shape)
    window = Window.of(x.shape[2:], taps, strides, dilations, pads, auto_pad).planar()
    kind = ops.Conv3d if x.rank == 5 else ops.Conv2d
    op = kind(window.strides, window.pads, window.dilations, group)
    bias = bias or net.full(weights.shape[:1], 0, x.dtype)
    return from_image(net, net.apply(op, to_image(net, x), to_image(net, weights), bias), x.rank)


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
    window = Window.of(x.shape[2:], taps, strides, dilations, pads, auto_pad)
    window = _with_crops(window, auto_pad, output_padding, output_shape).planar()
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
        return net.channels_first(_transposed_volume(net, image, weights, bias, window, group))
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
    crops = []
    for axis, extra in zip(range(rank), output_padding or [0] * rank, strict=True):
        before, after = window.pads[axis]
        if wanted:
            full = (window.sizes[axis] - 1) * window.strides[axis] + window.spans[axis]
            total = full + extra - wanted[axis]
            before, after = halves(total, auto_pad) if total > 0 else (0, total)
        crops.append((before, after - extra))
    return attrs.evolve(window, pads=tuple(crops))


def _transposed_volume(
    net: Context, x: Tensor, weights: Tensor, bias: Tensor, window: Window, groups: int
) -> Tensor:
    """Spread the input out with zeros, and convolve it with the mirrored weights."""
    widths = [(0, 0)] * x.rank
    for axis, stride, span, (before, after) in zip(
        (1, 2, 3), window.strides, window.spans, window.pads, strict=True
    ):
        gaps = [(0, stride - 1 if other == axis + 1 else 0) for other in range(x.rank + 1)]
        spread = (*x.shape[:axis], x.shape[axis] * stride, *x.shape[axis + 1 :])
        x = net.reshape(net.pad(net.unsqueeze(x, axis + 1), gaps), spread)
        weights = net.flip(weights, axis)
        widths[axis] = span - 1 - before, span - stride - after
    op = ops.Conv3d(dilations=window.dilations, groups=groups)
    return net.apply(op, net.pad_or_crop(x, widths), weights, bias)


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
    window = Window.of(integers(image_shape), integers(block_shape), strides, dilations, pads)
    targets = window.sources(net).T
    refuse_if(columns.rank != 3, "the input must have 3 dimensions")
    batch, channels = columns.shape[0], columns.shape[1] // len(targets)
    pixels = math.prod(window.sizes)
    updates = net.move_axis(net.reshape(columns, (batch * channels, *targets.shape)), 0, -1)
    canvas = net.full((pixels + 1, batch * channels), 0, columns.dtype)
    indices = net.constant(targets[..., None], np.int64)
    canvas = net.apply(ops.ScatterNd(ops.ScatterKind.ADD), canvas, indices, updates)
    image = net.transpose(net.take(canvas, 0, 0, pixels), (1, 0))
    return net.reshape(image, (batch, channels, *window.sizes))

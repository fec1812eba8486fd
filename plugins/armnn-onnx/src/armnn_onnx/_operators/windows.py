"""What convolutions and pools share."""

import functools
import math
from collections.abc import Sequence

import attrs
import numpy as np

from armnn.errors import UnsupportedError
from armnn.graph import Array, Tensor, refuse_if
from armnn.ops import Window
from armnn_onnx._operators.context import Context, require_choice


def window_of(
    sizes: Sequence[int],
    taps: Sequence[int],
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
) -> Window:
    """The window that a node's attributes describe."""
    require_choice("auto_pad", auto_pad or "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    rank = len(sizes)
    pads = pads if pads and auto_pad != "VALID" else [0] * 2 * rank
    refuse_if(len(pads) != 2 * rank, f"the window does not fit {rank} spatial axes")
    pairs = tuple(zip(pads[:rank], pads[rank:], strict=True))
    window = Window.of(sizes, taps, strides or [1] * rank, dilations or None, pairs)
    if auto_pad.startswith("SAME"):
        return window.same(odd_before=auto_pad == "SAME_LOWER")
    return window


def planar(window: Window) -> Window:
    """As the core's operators take it: a line is an image with one row."""
    if len(window.sizes) > 3:
        raise UnsupportedError(f"{len(window.sizes)} spatial dimensions are more than 3")
    if len(window.sizes) > 1:
        return window
    sizes, taps, strides, dilations, pads = attrs.astuple(window, recurse=False)
    return Window((1, *sizes), (1, *taps), (1, *strides), (1, *dilations), ((0, 0), *pads))


def tap_coordinates(net: Context, window: Window) -> list[Array]:
    """For each axis, where each tap of each position lies on it, as [positions, taps]."""
    rank = len(window.sizes)
    net.reserve(rank, *window.positions, *window.taps)
    places = np.indices(window.positions).reshape(rank, -1, 1)
    taps = np.indices(window.taps).reshape(rank, 1, -1)
    axes = zip(places, taps, window.strides, window.dilations, window.pads, strict=True)
    return [place * stride + tap * step - pads[0] for place, tap, stride, step, pads in axes]


def tap_sources(net: Context, window: Window, order: str = "C") -> Array:
    """The flat index that each tap reads, as [positions, taps]. Padding is past the end."""
    coordinates = tap_coordinates(net, window)
    outside = functools.reduce(
        np.logical_or,
        ((c < 0) | (c >= size) for c, size in zip(coordinates, window.sizes, strict=True)),
    )
    flat = np.ravel_multi_index(
        coordinates, window.sizes, mode="clip", order="F" if order == "F" else "C"
    )
    return np.where(outside, math.prod(window.sizes), flat)


def to_image(net: Context, x: Tensor) -> Tensor:
    """[N, C, *spatial] as the core's channels-last image, or volume."""
    x = net.channels_last(x)
    return net.unsqueeze(x, 1) if x.rank == 3 else x


def from_image(net: Context, image: Tensor, rank: int) -> Tensor:
    if rank == 3:
        image = net.reshape(image, (image.shape[0], *image.shape[2:]))
    return net.channels_first(image)

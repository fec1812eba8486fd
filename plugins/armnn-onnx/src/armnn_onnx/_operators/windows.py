"""What convolutions and pools share."""

import math
from collections.abc import Sequence

import attrs

from armnn.errors import UnsupportedError
from armnn.graph import Tensor, refuse_if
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


def tap_coordinates(net: Context, window: Window) -> list[Tensor]:
    """For each axis, where each tap of each position lies on it, as [positions, taps]."""
    grid, rank = (*window.positions, *window.taps), len(window.sizes)
    coordinates = []
    for axis in range(rank):
        starts = net.multiply(net.positions(grid, axis), window.strides[axis])
        offsets = net.multiply(net.positions(grid, rank + axis), window.dilations[axis])
        places = net.add(net.subtract(starts, window.pads[axis][0]), offsets)
        coordinates.append(net.flatten(net.broadcast(places, grid), rank))
    return coordinates


def tap_sources(net: Context, window: Window, *, column_major: bool = False) -> Tensor:
    """The flat index that each tap reads, as [positions, taps]. Padding is past the end."""
    axes = list(zip(tap_coordinates(net, window), window.sizes, strict=True))
    flat, inside = net.scalar(0), net.constant(True)
    for place, size in reversed(axes) if column_major else axes:
        flat = net.add(net.multiply(flat, size), place)
        inside = net.both(inside, net.both(net.less(-1, place), net.less(place, size)))
    return net.where(inside, flat, math.prod(window.sizes))


def to_image(net: Context, x: Tensor) -> Tensor:
    """[N, C, *spatial] as the core's channels-last image, or volume."""
    x = net.channels_last(x)
    return net.unsqueeze(x, 1) if x.rank == 3 else x


def from_image(net: Context, image: Tensor, rank: int) -> Tensor:
    if rank == 3:
        image = net.reshape(image, (image.shape[0], *image.shape[2:]))
    return net.channels_first(image)

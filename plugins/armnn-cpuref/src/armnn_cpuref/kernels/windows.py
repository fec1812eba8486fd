"""A window that slides over a channels-last image of any number of spatial axes."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from armnn.graph import Shape
from armnn.sizes import ceil_div


class Tap(NamedTuple):
    """One tap of the window: the positions at which it lies on the image, and the pixels there."""

    place: Shape
    positions: tuple[slice, ...]
    pixels: tuple[slice, ...]


def taps(
    window: Shape,
    strides: Shape,
    dilations: Shape,
    pads: Sequence[tuple[int, int]],
    *,
    positions: Shape,
    pixels: Shape,
) -> Iterator[Tap]:
    """Padding is never made, and taps that meet only padding are left out."""
    befores = (before for before, _ in pads)
    for axes in product(*map(_along, window, strides, dilations, befores, positions, pixels)):
        yield Tap(*zip(*axes, strict=True))


def _along(
    window: int, stride: int, dilation: int, before: int, count: int, size: int
) -> Iterator[tuple[int, slice, slice]]:
    """At position `p`, tap `t` lies on pixel `p * stride + t * dilation - before`."""
    least = max(0, ceil_div(before - (count - 1) * stride, dilation))
    for tap in range(least, min(window, (size - 1 + before) // dilation + 1)):
        offset = tap * dilation - before
        first = max(0, ceil_div(-offset, stride))
        last = min(count - 1, (size - 1 - offset) // stride)
        if first <= last:
            pixels = slice(first * stride + offset, last * stride + offset + 1, stride)
            yield tap, slice(first, last + 1), pixels

"""The geometry of a window that slides over an image."""

from typing import Literal, TypeAlias

from armnn.graph import UNKNOWN, Shape, refuse_if

Pair: TypeAlias = tuple[int, int]
# (before, after) for each spatial axis. "same" pads until the output is ceil(input / stride),
# with any odd pixel after; a backend only ever sees the numbers.
Padding: TypeAlias = tuple[Pair, ...] | Literal["same"]


def window_span(window: int, dilation: int) -> int:
    return (window - 1) * dilation + 1


def resolve_padding(
    padding: Padding, sizes: Shape, window: Shape, strides: Shape, dilations: Shape
) -> Padding:
    """Spell "same" out, if the image's size is known."""
    lengths = {len(sizes), len(window), len(strides), len(dilations)}
    refuse_if(len(lengths) > 1, f"the input must have {len(strides) + 2} dimensions")
    refuse_if(min(*window, *strides, *dilations) < 1, "window, stride and dilation start at 1")
    if padding != "same" or any(size is UNKNOWN for size in sizes):
        return padding
    totals = (
        max(0, (size - 1) // stride * stride + window_span(taps, dilation) - size)
        for size, taps, stride, dilation in zip(sizes, window, strides, dilations, strict=True)
    )
    return tuple((total // 2, total - total // 2) for total in totals)


def window_positions(
    padding: Padding, sizes: Shape, window: Shape, strides: Shape, dilations: Shape
) -> Shape:
    """How many times the window fits along each spatial axis."""
    if padding == "same":
        return tuple((size - 1) // stride + 1 for size, stride in zip(sizes, strides, strict=True))
    refuse_if(len(padding) != len(sizes), "padding needs (before, after) for each spatial axis")
    refuse_if(min(map(min, padding)) < 0, "padding cannot be negative")
    positions = []
    for size, pads, taps, stride, dilation in zip(
        sizes, padding, window, strides, dilations, strict=True
    ):
        room = size + sum(pads) - window_span(taps, dilation)
        refuse_if(room < 0, f"the window {window} does not fit in the padded image {sizes}")
        positions.append(room // stride + 1)
    return tuple(positions)

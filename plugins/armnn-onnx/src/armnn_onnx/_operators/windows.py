"""The geometry that convolutions and pools share."""

import functools
import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from armnn.errors import UnsupportedError
from armnn.graph import Array, Shape, Tensor, refuse_if
from armnn_onnx._operators.context import Context, require_choice


@attrs.frozen
class Window:
    """A window that slides over `sizes`, with every default of the attributes spelt out."""

    sizes: Shape
    taps: Shape
    strides: Shape
    dilations: Shape
    pads: tuple[tuple[int, int], ...]

    @classmethod
    def of(
        cls,
        sizes: Sequence[int],
        taps: Sequence[int],
        strides: Sequence[int] = (),
        dilations: Sequence[int] = (),
        pads: Sequence[int] = (),
        auto_pad: str = "NOTSET",
    ) -> Self:
        require_choice(
            "auto_pad", auto_pad or "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"
        )
        rank = len(sizes)
        strides, dilations = strides or [1] * rank, dilations or [1] * rank
        pads = pads if pads and auto_pad != "VALID" else [0] * 2 * rank
        lengths = {rank, len(taps), len(strides), len(dilations), len(pads) / 2}
        refuse_if(len(lengths) > 1 or rank == 0, f"the window does not fit {rank} spatial axes")
        refuse_if(min(*taps, *strides, *dilations) < 1, "window, stride and dilation start at 1")
        pairs = tuple(zip(pads[:rank], pads[rank:], strict=True))
        window = cls(tuple(sizes), tuple(taps), tuple(strides), tuple(dilations), pairs)
        if not auto_pad.startswith("SAME"):
            return window
        totals = (
            max((size - 1) // stride * stride + span - size, 0)
            for size, stride, span in zip(sizes, strides, window.spans, strict=True)
        )
        return attrs.evolve(window, pads=tuple(halves(total, auto_pad) for total in totals))

    @property
    def spans(self) -> Shape:
        return tuple(
            (taps - 1) * step + 1 for taps, step in zip(self.taps, self.dilations, strict=True)
        )

    @property
    def positions(self) -> Shape:
        """How many times the window fits along each axis."""
        axes = zip(self.sizes, self.pads, self.spans, self.strides, strict=True)
        return tuple((size + sum(pads) - span) // stride + 1 for size, pads, span, stride in axes)

    def rounded_up(self) -> Self:
        """With the padding that lets a last window hang over the end, if it starts inside."""
        pads = []
        for size, (before, after), span, stride in zip(
            self.sizes, self.pads, self.spans, self.strides, strict=True
        ):
            last = -((span - size - before - after) // stride) * stride
            last -= stride * (last >= size + before)
            pads.append((before, max(after, last + span - size - before)))
        return attrs.evolve(self, pads=tuple(pads))

    def planar(self) -> Self:
        """As the core's operators take it: a line is an image with one row."""
        if len(self.sizes) > 3:
            raise UnsupportedError(f"{len(self.sizes)} spatial dimensions are more than 3")
        if len(self.sizes) > 1:
            return self
        sizes, taps, strides, dilations, pads = attrs.astuple(self, recurse=False)
        return type(self)((1, *sizes), (1, *taps), (1, *strides), (1, *dilations), ((0, 0), *pads))

    def coordinates(self, net: Context) -> list[Array]:
        """For each axis, where each tap of each position lies on it, as [positions, taps]."""
        refuse_if(min(self.positions) < 1, "the window does not fit in the padded image")
        net.reserve(len(self.sizes), *self.positions, *self.taps)
        rank = len(self.sizes)
        places = np.indices(self.positions).reshape(rank, -1, 1)
        taps = np.indices(self.taps).reshape(rank, 1, -1)
        axes = zip(places, taps, self.strides, self.dilations, self.pads, strict=True)
        return [place * stride + tap * step - pads[0] for place, tap, stride, step, pads in axes]

    def sources(self, net: Context, order: str = "C") -> Array:
        """The flat index that each tap reads, as [positions, taps]. Padding is past the end."""
        coordinates = self.coordinates(net)
        outside = functools.reduce(
            np.logical_or,
            ((c < 0) | (c >= size) for c, size in zip(coordinates, self.sizes, strict=True)),
        )
        flat = np.ravel_multi_index(
            coordinates, self.sizes, mode="clip", order="F" if order == "F" else "C"
        )
        return np.where(outside, math.prod(self.sizes), flat)


def halves(total: int, auto_pad: str) -> tuple[int, int]:
    """Share padding between the two ends. Only SAME_UPPER puts an odd one at the end."""
    smaller, larger = total // 2, total - total // 2
    return (smaller, larger) if auto_pad == "SAME_UPPER" else (larger, smaller)


def to_image(net: Context, x: Tensor) -> Tensor:
    """[N, C, *spatial] as the core's channels-last image, or volume."""
    x = net.channels_last(x)
    return net.unsqueeze(x, 1) if x.rank == 3 else x


def from_image(net: Context, image: Tensor, rank: int) -> Tensor:
    if rank == 3:
        image = net.reshape(image, (image.shape[0], *image.shape[2:]))
    return net.channels_first(image)

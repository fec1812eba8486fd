"""The geometry of a window that slides over an image."""

from collections.abc import Sequence
from typing import Literal, Self, TypeAlias

import attrs

from armnn.graph import Shape, refuse_if
from armnn.sizes import ceil_div, is_known_to_be, maximum, minimum

Pair: TypeAlias = tuple[int, int]
# (before, after) for each spatial axis. "same" pads until the output is ceil(input / stride),
# with any odd pixel after; a backend only ever sees the numbers.
Padding: TypeAlias = tuple[Pair, ...] | Literal["same"]


@attrs.frozen
class Window:
    """A window of `taps` that slides over `sizes`, with an entry for each spatial axis.

    For a transposed convolution, `sizes` is its input and `pads` is cut from its output.
    """

    sizes: Shape
    taps: Shape
    strides: Shape
    dilations: Shape
    pads: tuple[Pair, ...]

    @classmethod
    def of(
        cls,
        sizes: Sequence[int],
        taps: Sequence[int],
        strides: Sequence[int],
        dilations: Sequence[int] | None = None,
        padding: Padding | None = None,
    ) -> Self:
        """By default, there is no dilation and no padding."""
        rank = len(sizes)
        dilations = (1,) * rank if dilations is None else dilations
        pads = ((0, 0),) * rank if padding is None or padding == "same" else padding
        lengths = {rank, len(taps), len(strides), len(dilations), len(pads)}
        refuse_if(len(lengths) > 1 or rank == 0, f"the window does not fit {rank} spatial axes")
        too_small = any(number < 1 for number in (*taps, *strides, *dilations))
        refuse_if(too_small, "window, stride and dilation start at 1")
        window = cls(tuple(sizes), tuple(taps), tuple(strides), tuple(dilations), pads)
        return window.same() if padding == "same" else window

    @property
    def spans(self) -> Shape:
        """The distance from the first tap to the last, both included."""
        axes = zip(self.taps, self.dilations, strict=True)
        return tuple((taps - 1) * dilation + 1 for taps, dilation in axes)

    @property
    def positions(self) -> Shape:
        """How many times the window fits along each axis."""
        positions = []
        for size, span, stride, (before, after) in self._axes:
            refuse_if(before < 0 or after < 0, "padding cannot be negative")
            room = before + size + after - span
            refuse_if(
                room < 0, f"the window {self.taps} does not fit in the padded image {self.sizes}"
            )
            positions.append(room // stride + 1)
        return tuple(positions)

    @property
    def transposed_sizes(self) -> Shape:
        """The output of a transposed convolution."""
        return tuple(
            (size - 1) * stride + span - before - after
            for size, span, stride, (before, after) in self._axes
        )

    @property
    def is_padded(self) -> bool:
        """Whether it has padding in any run."""
        return not all(is_known_to_be(width, 0) for pair in self.pads for width in pair)

    def same(self, *, odd_before: bool = False) -> Self:
        """With the padding that makes the positions ceil(size / stride)."""
        totals = []
        for size, span, stride, _ in self._axes:
            missing = span - 1 - (size - 1) % stride
            # The first two cases keep an open size's expression simple.
            if span >= stride:
                totals.append(missing)
            elif span == 1:
                totals.append(0)
            else:
                totals.append(maximum(missing, 0))
        return self.padded_evenly(totals, odd_before=odd_before)

    def padded_evenly(self, totals: Sequence[int], *, odd_before: bool = False) -> Self:
        """With each axis's total shared between its two ends."""
        halves = ((total // 2, total - total // 2) for total in totals)
        pads = ((more, less) if odd_before else (less, more) for less, more in halves)
        return attrs.evolve(self, pads=tuple(pads))

    def rounded_up(self) -> Self:
        """With the padding that lets a last window hang over the end, if it starts inside."""
        pads = []
        for size, span, stride, (before, after) in self._axes:
            reaching = ceil_div(before + size + after - span, stride)
            last = minimum(reaching, (before + size - 1) // stride) * stride
            pads.append((before, maximum(after, last + span - size - before)))
        return attrs.evolve(self, pads=tuple(pads))

    def cropped_to(self, targets: Sequence[int]) -> Self:
        """With as much cut from the end, or added to it, as makes `transposed_sizes` these."""
        axes = zip(self.pads, self.transposed_sizes, targets, strict=True)
        pads = ((before, after + size - target) for (before, after), size, target in axes)
        return attrs.evolve(self, pads=tuple(pads))

    @property
    def _axes(self) -> list[tuple[int, int, int, Pair]]:
        return list(zip(self.sizes, self.spans, self.strides, self.pads, strict=True))

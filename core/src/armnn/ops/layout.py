"""Operators that move elements without computing."""

import math
from enum import auto
from typing import NamedTuple

import attrs

from armnn.graph import UNKNOWN, Operator, Shape, Tensor, broadcast, positive_axis, refuse_if
from armnn.graph.shapes import as_shape, as_size, differ, is_known, with_size
from armnn.ops._checks import Choice, require_same_dtype
from armnn.ops.window import Pair
from armnn.sizes import ceil_div, maximum, minimum


@attrs.frozen
class Reshape(Operator):
    """One size may be -1, for whatever is left."""

    shape: Shape = attrs.field(converter=as_shape)

    def resolve(self, x: Tensor) -> "Reshape":
        open_axes = [axis for axis, size in enumerate(self.shape) if size is UNKNOWN or size == -1]
        refuse_if(len(open_axes) > 1, f"only one size of {self.shape} can be left open")
        if not open_axes:
            return self
        rest = math.prod(with_size(self.shape, open_axes[0], 1))
        refuse_if(rest <= 0 or x.size % rest != 0, f"cannot reshape to {self.shape}")
        return Reshape(with_size(self.shape, open_axes[0], x.size // rest))

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(math.prod(self.shape) != x.size, f"cannot reshape to {self.shape}")
        return x.like(self.shape)


@attrs.frozen
class Transpose(Operator):
    """Output axis `i` is input axis `axes[i]`."""

    axes: Shape = attrs.field(converter=as_shape)

    def resolve(self, x: Tensor) -> "Transpose":
        return Transpose(tuple(positive_axis(axis, x.rank) for axis in self.axes))

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(sorted(self.axes) != list(range(x.rank)), f"{self.axes} must name each axis once")
        quantization = x.quantization
        if quantization and quantization.per_channel:
            quantization = attrs.evolve(quantization, axis=self.axes.index(quantization.axis))
        return Tensor(tuple(x.shape[axis] for axis in self.axes), x.dtype, quantization)


@attrs.frozen
class Broadcast(Operator):
    shape: Shape = attrs.field(converter=as_shape)

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(not is_known(self.shape), "the target shape must be known")
        stretched = broadcast(x.shape, self.shape)
        refuse_if(differ(stretched, self.shape), f"cannot broadcast to {self.shape}")
        return x.like(self.shape)


@attrs.frozen
class Concat(Operator):
    axis: int

    def resolve(self, first: Tensor, *others: Tensor) -> "Concat":
        return Concat(positive_axis(self.axis, first.rank))

    def infer(self, first: Tensor, *others: Tensor) -> Tensor:
        require_same_dtype(first, *others)
        expected = with_size(first.shape, self.axis, 0)
        for other in others:
            actual = with_size(other.shape, self.axis, 0)
            misfit = other.rank != first.rank or differ(actual, expected)
            refuse_if(misfit, f"shapes may differ on axis {self.axis} only")
        total = sum(part.shape[self.axis] for part in (first, *others))
        return first.like(with_size(first.shape, self.axis, total))


class Span(NamedTuple):
    """`length` indices from `start` on. Unlike a `range`, it can hold open sizes."""

    start: int
    length: int
    step: int

    @classmethod
    def of(cls, part: slice, size: int) -> "Span":
        """The indices that `part` takes of `size`, as Python reads it."""
        step = 1 if part.step is None else part.step
        lowest, highest = (0, size) if step > 0 else (-1, size - 1)

        def index(given: int | None, default: int) -> int:
            if given is None:
                return default
            return maximum(given + size, lowest) if given < 0 else minimum(given, highest)

        start = index(part.start, lowest if step > 0 else highest)
        stop = index(part.stop, highest if step > 0 else lowest)
        distance = stop - start if step > 0 else start - stop
        return cls(start, ceil_div(maximum(distance, 0), abs(step)), step)


@attrs.frozen
class Slice(Operator):
    """`x[start:stop:step, ...]` as Python reads it, with an entry for every axis."""

    starts: tuple[int | None, ...]
    stops: tuple[int | None, ...]
    steps: tuple[int, ...]

    @classmethod
    def of(cls, *slices: slice) -> "Slice":
        return cls(
            tuple(None if part.start is None else as_size(part.start) for part in slices),
            tuple(None if part.stop is None else as_size(part.stop) for part in slices),
            tuple(1 if part.step is None else int(part.step) for part in slices),
        )

    @classmethod
    def along(cls, axis: int, part: slice, rank: int) -> "Slice":
        axis = positive_axis(axis, rank)
        return cls.of(*(part if index == axis else slice(None) for index in range(rank)))

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.starts, self.stops, self.steps))

    def ranges(self, x: Tensor) -> tuple[range, ...]:
        """The indices taken along each axis."""
        return tuple(range(size)[part] for size, part in zip(x.shape, self.slices, strict=True))

    def spans(self, x: Tensor) -> tuple[Span, ...]:
        """`ranges`, for open sizes too."""
        return tuple(map(Span.of, self.slices, x.shape))

    def infer(self, x: Tensor) -> Tensor:
        lengths = {len(self.starts), len(self.stops), len(self.steps), x.rank}
        refuse_if(len(lengths) > 1, "a slice needs a start, stop and step for every axis")
        refuse_if(0 in self.steps, "a step cannot be 0")
        taken = zip(x.shape, self.slices, strict=True)
        return x.like(tuple(n if n is UNKNOWN else Span.of(part, n).length for n, part in taken))


class PadMode(Choice):
    """As in `numpy.pad`."""

    CONSTANT = auto()
    REFLECT = auto()
    SYMMETRIC = auto()
    EDGE = auto()
    WRAP = auto()


@attrs.frozen
class Pad(Operator):
    """Adds (before, after) elements on each axis. `value` is real, also for a quantised tensor."""

    widths: tuple[Pair, ...]
    mode: PadMode = attrs.field(default=PadMode.CONSTANT, converter=PadMode)
    value: float = 0.0

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(len(self.widths) != x.rank, "padding needs (before, after) for every axis")
        padded = []
        for size, (before, after) in zip(x.shape, self.widths, strict=True):
            refuse_if(before < 0 or after < 0, "padding cannot be negative")
            copies_nothing = self.mode is not PadMode.CONSTANT and size == 0 and before + after
            refuse_if(copies_nothing, f"an empty axis cannot be padded in {self.mode} mode")
            padded.append(before + size + after)
        return x.like(tuple(padded))

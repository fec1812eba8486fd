"""The shapes that a library's inputs may have, and every combination of them."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from armnn._load.optimized import reshaped
from armnn.errors import InvalidArgumentError, LimitError
from armnn.graph import UNKNOWN, Array, Tensor, refuse_if
from armnn.graph.tensor import dimension_name

Shapes: TypeAlias = Mapping[str, Sequence[int | range]]

MOST_POINTS = 2**22
_LARGEST_SIZE = 2**40
_TRIAL_SIZE = 64  # Stands for a size that has no bounds yet.


class InputDimension(NamedTuple):
    input: str
    axis: int
    sizes: range
    name: str  # The model's own, if it has one.
    is_batch: bool


@attrs.frozen
class Domain:
    """A point is a number that stands for one combination of sizes. Point 0 is planned first.

    `ties` has, for each dimension, the position of the first that it always equals.
    """

    inputs: Mapping[str, Tensor]
    dimensions: Sequence[InputDimension]
    ties: Sequence[int]
    unbounded: Sequence[str]  # The inputs that still need a shape. Their sizes are guesses.

    @classmethod
    def of(cls, inputs: Mapping[str, Tensor], shapes: Shapes | None) -> "Domain":
        refuse_if(not isinstance(shapes, Mapping | None), f"shapes must be a dict, got {shapes!r}")
        given = {name: _ranges(name, shape) for name, shape in (shapes or {}).items()}
        least = {name: tuple(sizes[0] for sizes in ranges) for name, ranges in given.items()}
        reshaped(inputs, least)  # It refuses names and shapes that the inputs do not have.
        named = {
            label: sizes
            for name, ranges in given.items()
            for label, sizes in zip(inputs[name].dimension_names, ranges, strict=False)
            if label
        }
        dimensions, unbounded = [], []
        for name, tensor in inputs.items():
            defaults = [_default_sizes(tensor, axis, named) for axis in range(tensor.rank)]
            if name not in given and (None in defaults or not tensor.has_rank):
                unbounded.append(name)
            ranges = given.get(name, [sizes or _only(_TRIAL_SIZE) for sizes in defaults])
            for axis, sizes in enumerate(ranges):
                is_batch = axis == 0 and len(ranges) > 1
                label = dimension_name(tensor, axis)
                dimensions.append(InputDimension(name, axis, sizes, label, is_batch))
        return cls(inputs, dimensions, range(len(dimensions)), unbounded)

    @property
    def largest(self) -> list[int]:
        return [each.sizes[-1] for each in self.dimensions]

    def ranges(self, name: str) -> list[range]:
        return [each.sizes for each in self.dimensions if each.input == name]

    def stand_ins(self, sizes: Sequence[Any]) -> list[Tensor]:
        """The inputs, with a size for each dimension."""
        pairs = list(zip(self.dimensions, sizes, strict=True))
        return [
            tensor.like(tuple(size for each, size in pairs if each.input == name))
            for name, tensor in self.inputs.items()
        ]

    def points(self) -> Array:
        count = math.prod(len(self.dimensions[index].sizes) for index in set(self.ties))
        if count > MOST_POINTS:
            raise LimitError(
                f"the ranges have {count:,} combinations of sizes, past the limit of "
                f"{MOST_POINTS:,}; narrow them, or give them a step, as in 32..4096:32"
            )
        return np.arange(count)

    def first_of(self, points: Array) -> list[int]:
        """Each dimension's size at the first of these points."""
        return [int(size[0]) for size in self.sizes_at(points[:1])]

    def sizes_at(self, points: Array) -> list[Array]:
        """For each dimension, its size at these points.

        The largest sizes come first, since their plan is likeliest to serve the rest. Only a
        batch of 1 comes before them: as in a session, it has a plan of its own.
        """
        sizes = {}
        for index in sorted(set(self.ties), key=lambda index: self.dimensions[index].is_batch):
            dimension = self.dimensions[index]
            points, steps_down = np.divmod(points, len(dimension.sizes))
            if dimension.is_batch and dimension.sizes.start == 1:
                steps_down = (steps_down - 1) % len(dimension.sizes)
            sizes[index] = dimension.sizes[-1] - steps_down * dimension.sizes.step
        return [sizes[index] for index in self.ties]


def _ranges(name: str, shape: object) -> list[range]:
    if not isinstance(shape, Sequence | np.ndarray) or not all(
        isinstance(size, Integral | range) for size in shape
    ):
        raise InvalidArgumentError(
            f"shapes[{name!r}] must be a list of sizes and ranges, such as (1, range(1, 513)); "
            f"got {shape!r}"
        )
    ranges = [size if isinstance(size, range) else _only(int(size)) for size in shape]
    for axis, sizes in enumerate(ranges):
        refuse_if(
            not sizes or sizes.step < 0 or sizes.start < 0 or sizes[-1] > _LARGEST_SIZE,
            f"axis {axis} of {name!r} needs sizes from 0 to {_LARGEST_SIZE:,}, the least first",
        )
    return [sizes if len(sizes) > 1 else _only(sizes.start) for sizes in ranges]


def _default_sizes(tensor: Tensor, axis: int, named: Mapping[str, range]) -> range | None:
    """An unknown size is that of its namesake in another input. An unknown batch is 1."""
    if tensor.shape[axis] is not UNKNOWN:
        return _only(tensor.shape[axis])
    if dimension_name(tensor, axis) in named:
        return named[dimension_name(tensor, axis)]
    return _only(1) if axis == 0 and tensor.rank > 1 else None


def _only(size: int) -> range:
    return range(size, size + 1)

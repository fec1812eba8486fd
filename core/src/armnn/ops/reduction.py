"""Operators that combine elements along axes."""

from enum import auto

import attrs
import numpy as np

from armnn.graph import Operator, Shape, Tensor, positive_axis, refuse_if
from armnn.graph.shapes import as_shape, with_size
from armnn.ops._checks import Choice, require_real


class ReduceKind(Choice):
    """For booleans, MAX is "any" and MIN is "all"."""

    SUM = auto()
    MEAN = auto()
    PROD = auto()
    MAX = auto()
    MIN = auto()


@attrs.frozen
class Reduce(Operator):
    kind: ReduceKind = attrs.field(converter=ReduceKind)
    axes: Shape = attrs.field(converter=as_shape)
    keep_dims: bool = False

    @property
    def label(self) -> str:
        return f"Reduce{self.kind.title()}"

    def resolve(self, x: Tensor) -> "Reduce":
        return attrs.evolve(self, axes=sorted({positive_axis(axis, x.rank) for axis in self.axes}))

    def infer(self, x: Tensor) -> Tensor:
        return x.like(_reduced(x.shape, self.axes, self.keep_dims))


@attrs.frozen
class _AlongAxis(Operator):
    axis: int = -1

    def resolve(self, x: Tensor) -> "_AlongAxis":
        return attrs.evolve(self, axis=positive_axis(self.axis, x.rank))


@attrs.frozen
class ArgReduce(_AlongAxis):
    """The int64 index of the first largest, or smallest, value. NaN is passed over."""

    largest: bool = True
    keep_dims: bool = False

    @property
    def label(self) -> str:
        return "ArgMax" if self.largest else "ArgMin"

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(x.shape[self.axis] == 0, "the axis is empty")
        return Tensor(_reduced(x.shape, (self.axis,), self.keep_dims), np.int64)


@attrs.frozen
class TopK(_AlongAxis):
    """The `count` largest, or smallest, values in order, and their int64 indices.

    Equal values keep their order, and NaN counts as the largest.
    """

    count: int = 1
    largest: bool = True

    def infer(self, x: Tensor) -> tuple[Tensor, Tensor]:
        size = x.shape[self.axis]
        refuse_if(self.count < 0 or self.count > size, f"cannot take {self.count} of {size}")
        shape = with_size(x.shape, self.axis, self.count)
        return x.like(shape), Tensor(shape, np.int64)


@attrs.frozen
class CumSum(_AlongAxis):
    exclusive: bool = False
    reverse: bool = False

    def infer(self, x: Tensor) -> Tensor:
        return x.like()


@attrs.frozen
class Softmax(_AlongAxis):
    """`exp(beta * x)` over its sum along the axis, or the logarithm of that."""

    beta: float = 1.0
    log: bool = False

    @property
    def label(self) -> str:
        return "LogSoftmax" if self.log else "Softmax"

    def infer(self, x: Tensor) -> Tensor:
        require_real(x)
        return x.like()


def _reduced(shape: Shape, axes: Shape, keep_dims: bool) -> Shape:
    if keep_dims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)

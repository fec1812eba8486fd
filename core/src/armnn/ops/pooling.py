"""Pooling, over channels-last images."""

from enum import auto
from typing import ClassVar, Self, cast

import attrs

from armnn.graph import Operator, Shape, Tensor, refuse_if
from armnn.graph.shapes import is_known
from armnn.ops._checks import UNBOUNDED, Bounds, Choice, require_range, require_rank, require_real
from armnn.ops.window import Padding, Pair, Window


class PoolKind(Choice):
    MAX = auto()
    AVERAGE = auto()


@attrs.frozen
class _Pool(Operator):
    _RANK: ClassVar[int]

    kind: PoolKind = attrs.field(converter=PoolKind)
    window: Shape
    strides: Shape
    padding: Padding
    dilations: Shape
    counts_padding: bool = False  # Whether padding counts in an average's divisor.
    clamp: Bounds = UNBOUNDED

    @property
    def label(self) -> str:
        return f"{self.kind.title()}{type(self).__name__}"

    @property
    def pads(self) -> tuple[Pair, ...]:
        """`padding` in a static graph, where it is always numbers."""
        return cast("tuple[Pair, ...]", self.padding)

    def resolve(self, x: Tensor) -> Self:
        require_rank(self._RANK, input=x)
        window = self._window(x)
        return attrs.evolve(self, padding=window.pads) if is_known(window.sizes) else self

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(x.dtype.kind == "b", "cannot pool booleans")
        require_range(*self.clamp)
        if self.kind is PoolKind.AVERAGE:
            require_real(x)
        return x.like((x.shape[0], *self._window(x).positions, x.shape[-1]))

    def _window(self, x: Tensor) -> Window:
        return Window.of(x.shape[1:-1], self.window, self.strides, self.dilations, self.padding)


@attrs.frozen
class Pool2d(_Pool):
    """x [N, H, W, C] -> [N, OH, OW, C]. Padding never wins a maximum."""

    _RANK = 4

    strides: Shape = (1, 1)
    padding: Padding = ((0, 0), (0, 0))
    dilations: Shape = (1, 1)
    counts_padding: bool = False
    clamp: Bounds = UNBOUNDED


@attrs.frozen
class Pool3d(_Pool):
    """x [N, D, H, W, C] -> [N, OD, OH, OW, C]. Padding never wins a maximum."""

    _RANK = 5

    strides: Shape = (1, 1, 1)
    padding: Padding = ((0, 0), (0, 0), (0, 0))
    dilations: Shape = (1, 1, 1)
    counts_padding: bool = False
    clamp: Bounds = UNBOUNDED

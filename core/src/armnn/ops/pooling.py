"""Pooling, over channels-last images."""

from enum import StrEnum, auto
from typing import Self, cast

import attrs

from armnn.graph import Operator, Shape, Tensor, refuse_if
from armnn.ops._checks import UNBOUNDED, Bounds, require_real
from armnn.ops._windows import Padding, Pair, resolve_padding, window_positions


class PoolKind(StrEnum):
    MAX = auto()
    AVERAGE = auto()


@attrs.frozen
class _Pool(Operator):
    kind: PoolKind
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
        geometry = (x.shape[1:-1], self.window, self.strides, self.dilations)
        return attrs.evolve(self, padding=resolve_padding(self.padding, *geometry))

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(x.dtype.kind == "b", "cannot pool booleans")
        if self.kind is PoolKind.AVERAGE:
            require_real(x)
        geometry = (x.shape[1:-1], self.window, self.strides, self.dilations)
        return x.like((x.shape[0], *window_positions(self.padding, *geometry), x.shape[-1]))


@attrs.frozen
class Pool2d(_Pool):
    """x [N, H, W, C] -> [N, OH, OW, C]. Padding never wins a maximum."""

    strides: Shape = (1, 1)
    padding: Padding = ((0, 0), (0, 0))
    dilations: Shape = (1, 1)
    counts_padding: bool = False
    clamp: Bounds = UNBOUNDED


@attrs.frozen
class Pool3d(_Pool):
    """x [N, D, H, W, C] -> [N, OD, OH, OW, C]. Padding never wins a maximum."""

    strides: Shape = (1, 1, 1)
    padding: Padding = ((0, 0), (0, 0), (0, 0))
    dilations: Shape = (1, 1, 1)
    counts_padding: bool = False
    clamp: Bounds = UNBOUNDED

"""Convolutions, over channels-last images."""

from typing import ClassVar, Self, cast

import attrs

from armnn.graph import Operator, Shape, Tensor, refuse_if
from armnn.graph.shapes import is_known
from armnn.ops._checks import (
    UNBOUNDED,
    Bounds,
    require_range,
    require_rank,
    require_real,
    require_weights,
)
from armnn.ops.quantization import Rounding
from armnn.ops.window import Padding, Pair, Window


@attrs.frozen
class _Convolution(Operator):
    _RANK: ClassVar[int]

    strides: Shape
    padding: Padding
    dilations: Shape
    groups: int = 1
    clamp: Bounds = UNBOUNDED
    rounding: Rounding = attrs.field(default=Rounding.DOUBLE, converter=Rounding)

    @property
    def pads(self) -> tuple[Pair, ...]:
        """`padding` in a static graph, where it is always numbers."""
        return cast("tuple[Pair, ...]", self.padding)

    def resolve(self, x: Tensor, weights: Tensor, bias: Tensor) -> Self:
        require_rank(self._RANK, input=x, weights=weights)
        window = self._window(x, weights)
        return attrs.evolve(self, padding=window.pads) if is_known(window.sizes) else self

    def infer(self, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        _check_channels(x, weights, bias, self.groups)
        require_range(*self.clamp)
        return x.like((x.shape[0], *self._window(x, weights).positions, weights.shape[0]))

    def _window(self, x: Tensor, weights: Tensor) -> Window:
        taps = weights.shape[1:-1]
        return Window.of(x.shape[1:-1], taps, self.strides, self.dilations, self.padding)


@attrs.frozen
class Conv2d(_Convolution):
    """x [N, H, W, C], weights [O, KH, KW, C / groups], bias [O] -> [N, OH, OW, O].

    A depthwise convolution has one group for each input channel.
    """

    _RANK = 4

    strides: Shape = (1, 1)
    padding: Padding = ((0, 0), (0, 0))
    dilations: Shape = (1, 1)
    groups: int = 1
    clamp: Bounds = UNBOUNDED
    rounding: Rounding = attrs.field(default=Rounding.DOUBLE, converter=Rounding)


@attrs.frozen
class Conv3d(_Convolution):
    """x [N, D, H, W, C], weights [O, KD, KH, KW, C / groups], bias [O] -> [N, OD, OH, OW, O]."""

    _RANK = 5

    strides: Shape = (1, 1, 1)
    padding: Padding = ((0, 0), (0, 0), (0, 0))
    dilations: Shape = (1, 1, 1)
    groups: int = 1
    clamp: Bounds = UNBOUNDED
    rounding: Rounding = attrs.field(default=Rounding.DOUBLE, converter=Rounding)


@attrs.frozen
class TransposeConv2d(Operator):
    """x [N, H, W, C], weights [O, KH, KW, C / groups], bias [O] -> [N, OH, OW, O].

    Input pixel `i` adds tap `k` to output `i * stride + k * dilation - crop_before`. A negative
    crop adds rows or columns that hold only the bias.
    """

    strides: Shape = (1, 1)
    crops: tuple[Pair, ...] = ((0, 0), (0, 0))
    dilations: Shape = (1, 1)
    groups: int = 1
    clamp: Bounds = UNBOUNDED
    rounding: Rounding = attrs.field(default=Rounding.DOUBLE, converter=Rounding)

    def infer(self, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        require_rank(4, input=x, weights=weights)
        _check_channels(x, weights, bias, self.groups)
        require_range(*self.clamp)
        taps = weights.shape[1:3]
        window = Window.of(x.shape[1:3], taps, self.strides, self.dilations, self.crops)
        return x.like((x.shape[0], *window.transposed_sizes, weights.shape[0]))


def _check_channels(x: Tensor, weights: Tensor, bias: Tensor, groups: int) -> None:
    require_real(x)
    require_weights(x, weights, bias)
    refuse_if(groups < 1 or weights.shape[0] % groups != 0, f"cannot make {groups} equal groups")
    expected = weights.shape[-1] * groups
    refuse_if(x.shape[-1] != expected, f"the weights expect {expected} input channels")

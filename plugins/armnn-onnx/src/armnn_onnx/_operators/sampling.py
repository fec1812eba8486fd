"""Operators that read an image between its pixels, at places that arrive as data."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.ops import BinaryKind, UnaryKind
from armnn.sizes import maximum
from armnn_onnx._operators.context import Context, choose, require_choice
from armnn_onnx._operators.convolution import kernel_size
from armnn_onnx._operators.registry import translates
from armnn_onnx._operators.windows import (
    tap_coordinates,
    window_of,
)

_Taps: TypeAlias = list[tuple[Tensor, Tensor]]  # Along one axis: whole places, and their weights.


def _nearest(net: Context, place: Tensor) -> _Taps:
    return [(net.unary(UnaryKind.ROUND, place), net.constant(1, place.dtype))]


def _linear(net: Context, place: Tensor) -> _Taps:
    low = net.floor(place)
    fraction = net.subtract(place, low)
    return [(low, net.subtract(1, fraction)), (net.add(low, 1), fraction)]


def _cubic(net: Context, place: Tensor) -> _Taps:
    """Keys' filter with a = -0.75, as polynomials in the place's fractional part."""
    low = net.floor(place)
    fraction = net.subtract(place, low)
    return [
        (net.add(low, -1), net.polynomial(fraction, [-0.75, 1.5, -0.75, 0])),
        (low, net.polynomial(fraction, [1.25, -2.25, 0, 1])),
        (net.add(low, 1), net.polynomial(fraction, [-1.25, 1.5, 0.75, 0])),
        (net.add(low, 2), net.polynomial(fraction, [0.75, -0.75, 0, 0])),
    ]


def _zero_outside(net: Context, taps: _Taps, size: int) -> _Taps:
    masked = []
    for at, weight in taps:
        is_inside = net.equal(net.limit(at, 0, size - 1), at)
        masked.append((at, net.where(is_inside, weight, 0)))
    return masked


def _as_index(net: Context, at: Tensor, size: int) -> Tensor:
    """It is limited before the cast, which could overflow, and again after, for NaN."""
    whole = net.cast(net.limit(at, 0, size), np.int64)
    return net.limit(whole, 0, size - 1)


def _terms(net: Context, images: Tensor, which: Tensor, taps: Sequence[_Taps]) -> Iterator[Tensor]:
    """Weighted pixels [..., C] of images [N, *sizes, C]. Places outside move to the edge."""
    sizes = images.shape[1:-1]
    refuse_if(0 in sizes, "the image is empty")
    net.limits.check("nodes", math.prod(map(len, taps)), "sampling an image")
    pixels = net.flatten(images, images.rank - 1)
    axes = (
        [(_as_index(net, at, size), weight) for at, weight in axis]
        for axis, size in zip(taps, sizes, strict=True)
    )
    for corner in itertools.product(*axes):
        index = which
        for (at, _), size in zip(corner, sizes, strict=True):
            index = net.add(net.multiply(index, size), at)
        weight = functools.reduce(net.multiply, (weight for _, weight in corner))
        yield net.multiply(net.gather(pixels, index, 0), net.unsqueeze(weight, -1))


@translates("AffineGrid")
def affine_grid(net: Context, theta: Tensor, size: Tensor, *, align_corners: int = 0) -> Tensor:
    """The specification's own function squeezes a batch of 1 away, and then fails."""
    sides = size.sizes[2:]
    rank = len(sides)
    fits = rank in (2, 3) and theta.shape == (size.sizes[0], rank, rank + 1)
    refuse_if(not fits, "theta does not fit the size")
    real = np.promote_types(theta.dtype, np.float32)
    matrices = net.reshape(net.cast(theta, real), (theta.shape[0], *[1] * rank, rank, rank + 1))
    *factors, grid = net.unstack(matrices, -1)
    for axis, (side, factor) in enumerate(zip(sides, factors[::-1], strict=True)):
        # Places are counted back from the end, 1, since that is where ONNX Runtime puts the only
        # pixel of an axis whose corners are aligned.
        span, margin = (maximum(side - 1, 1), 0) if align_corners else (side, 1)
        first = net.scalar(2 * (side - 1) + margin, real)
        behind = net.subtract(first, net.multiply(net.arange(side, real), 2))
        places = net.subtract(1, net.divide(behind, net.scalar(span, real)))
        places = net.along(places, axis + 1, rank + 2)
        grid = net.add(grid, net.multiply(places, factor))
    return net.cast(grid, theta.dtype)


@translates("GridSample")
def grid_sample(
    net: Context,
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Tensor:
    filters = {"nearest": _nearest, "linear": _linear, "cubic": _cubic}
    spread = choose("mode", mode.removeprefix("bi"), filters)
    require_choice("padding_mode", padding_mode, "zeros", "border", "reflection")
    fits = x.rank > 2 and grid.rank == x.rank and grid.shape[-1] == x.rank - 2
    refuse_if(not fits or grid.shape[0] != x.shape[0], "the grid does not fit the input")
    real = np.promote_types(x.dtype, np.promote_types(grid.dtype, np.float32))
    taps = []
    for size, unit in zip(x.shape[2:], net.unstack(net.cast(grid, real), -1)[::-1], strict=True):
        start, span = (0, size - 1) if align_corners else (-0.5, size)
        half_span = net.multiply(net.scalar(span, real), 0.5)
        place = net.add(net.multiply(net.add(unit, 1), half_span), start)
        axis = spread(net, place)
        if padding_mode == "reflection" and span:
            axis = [(_reflected(net, at, start, span), weight) for at, weight in axis]
        taps.append(_zero_outside(net, axis, size) if padding_mode == "zeros" else axis)
    images = net.channels_last(net.cast(x, real))
    terms = _terms(net, images, net.positions(grid.shape[:-1], 0), taps)
    return net.cast(net.channels_first(functools.reduce(net.add, terms)), x.dtype)


def _reflected(net: Context, at: Tensor, start: float, span: int) -> Tensor:
    phase = net.binary(BinaryKind.FLOOR_MOD, net.subtract(at, start), 2 * span)
    end = net.add(net.scalar(span, at.dtype), start)
    return net.subtract(end, net.absolute(net.subtract(phase, span)))


def _interpolated(net: Context, images: Tensor, places: Sequence[Tensor]) -> Tensor:
    """Linear samples [N, ..., C] of images [N, *sizes, C] that have zeros around them."""
    shape = places[0].shape
    which = net.positions(shape, 0)
    if len(places) != 2:
        axes = zip(places, images.shape[1:-1], strict=True)
        taps = [_zero_outside(net, _linear(net, place), size) for place, size in axes]
        return functools.reduce(net.add, _terms(net, images, which, taps))
    # `RoiAlign` of a region without extent is one sample, and stores none of its four corners.
    framed = net.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])
    corners = net.reshape(net.add(net.stack(places, -1), 1), (math.prod(shape), 2))
    inputs = (
        framed,
        net.pad(corners, [(0, 0), (0, 2)]),
        net.reshape(net.broadcast(which, shape), corners.shape[:1]),
    )
    samples = net.apply(ops.RoiAlign(ops.PoolKind.AVERAGE, (1, 1), samples=1), *inputs)
    return net.reshape(samples, (*shape, images.shape[3]))


@translates("DeformConv")
def deformable_conv(
    net: Context,
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    offset_group: int = 1,
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    """Samples each tap of each position into a row, which an ordinary convolution then weighs."""
    window = window_of(x.shape[2:], kernel_size(weights, kernel_shape), strides, dilations, pads)
    refuse_if(offset_group < 1, "offset_group starts at 1")
    batch, channels = x.shape[:2]
    rank = len(window.sizes)
    count = batch * offset_group  # Each group of channels is sampled as an image of its own.
    taps, positions = math.prod(window.taps), math.prod(window.positions)
    shifts = net.unstack(net.reshape(offsets, (count, taps, rank, positions)), 2)
    places = [
        net.add(shift, net.cast(net.transpose(regular, (1, 0)), shift.dtype))
        for shift, regular in zip(shifts, tap_coordinates(net, window), strict=True)
    ]
    images = net.reshape(x, (count, channels // offset_group, *window.sizes))
    samples = _interpolated(net, net.channels_last(images), places)
    if mask:
        samples = net.multiply(samples, net.reshape(mask, (count, taps, positions, 1)))
    samples = net.reshape(samples, (batch, offset_group, *samples.shape[1:]))
    rows = net.transpose(samples, (0, 3, 2, 1, 4))
    rows = net.reshape(rows, (batch, positions, taps, channels))
    filters = net.channels_last(net.reshape(weights, (*weights.shape[:2], 1, taps)))
    result = net.conv2d(rows, filters, bias, groups=group)
    return net.channels_first(net.reshape(result, (batch, *window.positions, weights.shape[0])))


@translates("RoiAlign")
def roi_align(
    net: Context,
    x: Tensor,
    regions: Tensor,
    images: Tensor,
    *,
    coordinate_transformation_mode: str | None = None,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    default = "half_pixel" if net.opset >= 16 else "output_half_pixel"
    coordinates = coordinate_transformation_mode or default
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0.0}
    shift = choose("coordinate_transformation_mode", coordinates, shifts)
    kind = choose("mode", mode, {"avg": ops.PoolKind.AVERAGE, "max": ops.PoolKind.MAX})
    refuse_if(regions.rank != 2 or regions.shape[1] != 4, "each region needs 4 numbers")
    # The file has (x1, y1, x2, y2), and the core takes (top, left, height, width).
    corners = net.subtract(net.multiply(net.flip(regions, 1), spatial_scale), shift)
    ends, starts = net.split(corners, [2, 2], 1)
    sizes = net.subtract(ends, starts)
    regions = net.concat([starts, sizes if shift else net.maximum(sizes, 1)], 1)
    op = ops.RoiAlign(kind, (output_height, output_width), max(sampling_ratio, 0))
    return net.channels_first(net.apply(op, net.channels_last(x), regions, images))

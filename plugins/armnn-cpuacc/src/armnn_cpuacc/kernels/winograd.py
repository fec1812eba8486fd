"""Winograd's transforms, which turn a 3 x 3 convolution into far fewer multiplications.

A tile of m x m outputs needs (m + 2) ** 2 products for each pair of channels, not 9 * m ** 2.
Filter and input are taken as polynomials, evaluated at a few points, multiplied point by point
(one matrix product for each), and interpolated back.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn.sizes import ceil_div
from armnn_cpuacc.jit.kernel import Call, Range, kernel, staged, subroutine
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import fma, load, opaque, store, when, where
from armnn_cpuacc.kernels.formula import Epilogue, EpilogueForm, Finisher
from armnn_cpuacc.kernels.view import Rows, View
from armnn_cpuacc.kernels.window import channel_lanes, repeated
from armnn_cpuacc.native.program import aligned_zeros

# The points are 0, these with both signs, and infinity. Points near 1 keep rounding errors small.
_A, _B = math.sqrt(0.5), math.sqrt(2)
_POINTS = {2: (1.0,), 4: (_A, _B)}


@np.errstate(all="ignore")  # Weights need not be finite.
def transform_filters(weights: NDArray[Any], tile: int) -> NDArray[Any]:
    """Turn packed weights [vector, 9 * C, lanes] into [pair of points, vector, C, lanes]."""
    points = [0.0, *(sign * point for point in _POINTS[tile] for sign in (1, -1))]
    rows = [
        np.array([1, point, point**2]) / math.prod(point - p for p in points if p != point)
        for point in points
    ]
    evaluate = np.array([*rows, [0, 0, 1]])
    both_axes = np.kron(evaluate, evaluate).astype(np.float32)
    vectors, depth, lanes = weights.shape
    transformed = aligned_zeros((len(both_axes), vectors, depth // 9, lanes), weights.dtype)
    for vector, taps in enumerate(weights):
        transformed[:, vector].reshape(len(both_axes), -1)[...] = both_axes @ taps.reshape(9, -1)
    return transformed


def _expand(d: Sequence[Value]) -> list[Value]:
    """The input transform along one axis."""
    if len(d) == 4:
        return [d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]]
    pairs = []
    for point, other in ((_A, _B), (_B, _A)):
        even, odd = fma(d[2], -(other**2), d[4]), fma(d[1], -(other**2), d[3])
        pairs += [fma(odd, point, even), fma(odd, -point, even)]
    middle = -(_A**2 + _B**2)
    return [fma(d[2], middle, d[0] + d[4]), *pairs, fma(d[3], middle, d[1] + d[5])]


def _contract(m: Sequence[Value]) -> list[Value]:
    """The output transform along one axis."""
    if len(m) == 4:
        return [m[0] + m[1] + m[2], m[1] - m[2] + m[3]]
    even_a, odd_a, even_b, odd_b = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return [
        m[0] + even_a + even_b,
        fma(odd_a, _A, odd_b * _B),
        fma(even_a, _A**2, even_b * _B**2),
        fma(odd_a, _A**3, fma(odd_b, _B**3, m[5])),
    ]


def _both_axes(
    transform: Callable[[Sequence[Value]], list[Value]], element: Callable[..., Value], side: int
) -> Any:
    """Yield the columns of a transformed square, lazily so that few values are live at once."""
    rows = [transform([element(i, j) for j in range(side)]) for i in range(side)]
    return map(transform, zip(*rows, strict=True))


@attrs.frozen
class WinogradVariant:
    tile: int
    lanes: int
    epilogue: EpilogueForm


class WinogradParameters(NamedTuple):
    channels: Word
    image: Word
    image_stride: Word
    row_stride: Word
    pixel_stride: Word
    height: Word
    width: Word
    pad_top: Word
    pad_left: Word
    tiles_down: Word
    tiles_across: Word
    points: Word  # Of tile 0. They lie as [pair of points, tile, channel].
    tile_stride: Word
    point_stride: Word
    extra: Word  # Zeros for the input transform, the bias for the output's.
    operands: Word


@subroutine
def _locate(v: WinogradVariant, p: WinogradParameters, tile: int) -> tuple[int, int, int]:
    band = tile // p.tiles_across
    y, x = band % p.tiles_down * v.tile, tile % p.tiles_across * v.tile
    return band // p.tiles_down, y - p.pad_top, x - p.pad_left


@staged
def _pixel(p: WinogradParameters, image: Word, y: Word, x: Word) -> tuple[Word, Value]:
    """Return a pixel's address, and whether it is inside the image."""
    inside = (y.view(np.uint64) < p.height) & (x.view(np.uint64) < p.width)
    return p.image + image * p.image_stride + y * p.row_stride + x * p.pixel_stride, inside


@kernel
def winograd_input(v: WinogradVariant, p: WinogradParameters, begin: int, end: int) -> None:
    """Units are tiles."""
    for tile in range(begin, end):
        image, y, x = _locate(v, p, tile)
        pixels = _input_pixels(v, p, image, y, x)
        for first in range(0, p.channels, v.lanes):
            channel = min(first, p.channels - v.lanes)
            _transform_input(v, p, pixels, p.points + tile * p.tile_stride, channel)


@staged
def _input_pixels(
    v: WinogradVariant, p: WinogradParameters, image: Word, y: Word, x: Word
) -> list[Word]:
    square = itertools.product(range(v.tile + 2), repeat=2)
    pixels = (_pixel(p, image, y + i, x + j) for i, j in square)
    return [where(inside, address, p.extra) for address, inside in pixels]


@staged
def _transform_input(
    v: WinogradVariant, p: WinogradParameters, pixels: list[Word], points: Word, channel: Word
) -> None:
    side = v.tile + 2
    offset = opaque(v.epilogue.itemsize * channel)

    def element(i: int, j: int) -> Value:
        return load(pixels[j * side + i] + offset, v.lanes, v.epilogue.dtype)

    address = points + offset
    for row in _both_axes(_expand, element, side):
        for value in row:
            store(address, value)
            address = opaque(address + p.point_stride)


@kernel
def winograd_output(v: WinogradVariant, p: WinogradParameters, begin: int, end: int) -> None:
    """Units are tiles."""
    for tile in range(begin, end):
        image, y, x = _locate(v, p, tile)
        for first in range(0, p.channels, v.lanes):
            channel = min(first, p.channels - v.lanes)
            _transform_output(v, p, p.points + tile * p.tile_stride, image, y, x, channel)


@staged
def _transform_output(
    v: WinogradVariant,
    p: WinogradParameters,
    points: Word,
    image: Word,
    y: Word,
    x: Word,
    channel: Word,
) -> None:
    finish = Finisher(v.epilogue, p.operands, channel, v.lanes)
    bias = load(p.extra + v.epilogue.itemsize * channel, v.lanes, v.epilogue.dtype)
    address = points + v.epilogue.itemsize * channel

    def element(i: int, j: int) -> Value:
        nonlocal address
        value = load(address, v.lanes, v.epilogue.dtype)
        address = opaque(address + p.point_stride)
        return value

    for j, column in enumerate(_both_axes(_contract, element, v.tile + 2)):
        for i, value in enumerate(column):
            pixel, inside = _pixel(p, image, y + i, x + j)
            with when(inside):
                row = (image * p.height + y + i) * p.width + x + j
                store(pixel + v.epilogue.itemsize * channel, finish(value + bias, row))


@attrs.frozen
class Tiling:
    """How the outputs of a batch are cut into tiles, which are numbered in reading order."""

    tile: int
    batch: int
    height: int
    width: int

    @property
    def grid(self) -> tuple[int, int]:
        return ceil_div(self.height, self.tile), ceil_div(self.width, self.tile)

    @property
    def count(self) -> int:
        return self.batch * math.prod(self.grid)

    @property
    def points(self) -> int:
        return (self.tile + 2) ** 2

    def expand(self, source: View, pads: Sequence[int], points: Rows, tiles: Range) -> Call:
        """Return the call that transforms some input tiles into the rows of `points`."""
        padding = repeated(source.itemsize * source.shape[3])
        plain = Epilogue(dtype=f"float{8 * source.itemsize}")
        return self._call(winograd_input, source, pads, points, tiles, padding, plain)

    def contract(
        self, points: Rows, bias: Word, result: View, tiles: Range, epilogue: Epilogue
    ) -> Call:
        """Return the call that transforms the rows of `points` into some output tiles."""
        return self._call(winograd_output, result, (0, 0), points, tiles, bias, epilogue)

    def _call(
        self,
        transform: kernel,
        image: View,
        pads: Sequence[int],
        points: Rows,
        tiles: Range,
        extra: Word,
        epilogue: Epilogue,
    ) -> Call:
        channels = image.shape[3]
        lanes = channel_lanes(channels, image.itemsize)
        variant = WinogradVariant(self.tile, lanes, epilogue.form)
        parameters = WinogradParameters(
            channels,
            image.address,
            *image.image_strides,
            *image.image_size,
            pads[0],
            pads[1],
            *self.grid,
            points.address - tiles.start * points.stride,
            points.stride,
            points.group_stride,
            extra,
            epilogue.table(),
        )
        cycles = self.count * self.points * 4 * channels // lanes
        call = transform(variant, parameters, units=self.count, cycles=cycles)
        return call.part(tiles)

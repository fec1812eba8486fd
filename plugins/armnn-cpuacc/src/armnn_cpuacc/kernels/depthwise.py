"""Depthwise convolution, a vector of channels and a small tile of pixels at a time."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn.sizes import at_least, ceil_div, estimate, is_known_to_be, is_open
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import fma, in_order, load, opaque, store, where
from armnn_cpuacc.kernels.formula import Epilogue, EpilogueForm, Finisher
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import Window, channel_lanes, source_row
from armnn_cpuacc.native.program import Address, aligned_zeros

MOST_TAPS = 128
_MOST_PRODUCTS = 400  # In one unrolled tile.


@attrs.frozen
class DepthwiseVariant:
    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    margin: int  # Only this many columns at each end of a tile's input can be padding.
    tile_height: int
    tile_width: int
    lanes: int
    pixel_bytes: int  # Or 0, to read it from the parameters.
    epilogue: EpilogueForm

    @property
    def weight_bytes(self) -> int:
        """Of a vector of channels: the bias, then each tap."""
        return self.epilogue.itemsize * self.lanes * (1 + self.size[0] * self.size[1])

    def readers(self, axis: int) -> dict[int, list[tuple[int, int]]]:
        """Map each input position along an axis to the (output, tap) pairs that read it."""
        outputs = range((self.tile_height, self.tile_width)[axis])
        readers: dict[int, list[tuple[int, int]]] = {}
        for output, tap in itertools.product(outputs, range(self.size[axis])):
            position = output * self.strides[axis] + tap * self.dilations[axis]
            readers.setdefault(position, []).append((output, tap))
        return dict(sorted(readers.items()))


class DepthwiseParameters(NamedTuple):
    channels: Word
    source: Word
    source_image: Word
    source_row: Word
    source_pixel: Word
    source_height: Word
    source_width: Word
    ring_rows: Word
    pad_top: Word
    pad_left: Word
    zeros: Word
    weights: Word
    target: Word
    target_image: Word
    target_row: Word
    target_pixel: Word
    height: Word
    width: Word
    operands: Word


@kernel
def depthwise(v: DepthwiseVariant, p: DepthwiseParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image. A row's last tile overlaps its neighbour."""
    while begin < end:
        image, y = begin // p.height, begin % p.height
        target = p.target + image * p.target_image + y * p.target_row
        rows = min(v.tile_height, min(end - begin, p.height - y))
        sources = _source_rows(v, p, image, y)
        for start in range(0, p.width, v.tile_width):
            x = min(start, p.width - v.tile_width)
            weights = p.weights
            for first in range(0, p.channels, v.lanes):
                channel = min(first, p.channels - v.lanes)
                sums = _convolve_tile(v, p, sources, x, channel, weights)
                _finish_tile(v, p, sums, target, begin, rows, x, channel)
                weights += v.weight_bytes
        begin += rows


@staged
def _source_rows(v: DepthwiseVariant, p: DepthwiseParameters, image: Word, y: Word) -> list[Word]:
    top = y * v.strides[0] - p.pad_top
    return [source_row(p, image, top + row, p.zeros) for row in v.readers(0)]


@staged
def _convolve_tile(
    v: DepthwiseVariant,
    p: DepthwiseParameters,
    sources: list[Word],
    x: Word,
    channel: Word,
    weights: Word,
) -> list[list[Value]]:
    left, columns = x * v.strides[1] - p.pad_left, v.readers(1)
    vector = functools.partial(load, lanes=v.lanes, dtype=v.epilogue.dtype)
    itemsize = v.epilogue.itemsize
    sums = [[vector(weights)] * v.tile_width for _ in range(v.tile_height)]
    tap = functools.cache(lambda number: vector(weights + itemsize * v.lanes * (1 + number)))
    for source, row_readers in zip(sources, v.readers(0).values(), strict=True):
        address, previous = opaque(source + left * p.source_pixel + itemsize * channel), 0
        for column, column_readers in columns.items():
            if v.pixel_bytes:
                address += (column - previous) * v.pixel_bytes
            else:
                address = opaque(address + (column - previous) * p.source_pixel)
            pixel, previous = address, column
            if not v.margin <= column <= max(columns) - v.margin:
                inside = (left + column).view(np.uint64) < p.source_width
                pixel = where(inside, address, p.zeros)
            value = vector(pixel)
            for (i, tap_y), (j, tap_x) in itertools.product(row_readers, column_readers):
                sums[i][j] = in_order(fma(value, tap(tap_y * v.size[1] + tap_x), sums[i][j]))
    return sums


@staged
def _finish_tile(
    v: DepthwiseVariant,
    p: DepthwiseParameters,
    sums: list[list[Value]],
    target: Word,
    row: Word,
    rows: Word,
    x: Word,
    channel: Word,
) -> None:
    finish = Finisher(v.epilogue, p.operands, channel, v.lanes)
    # A row that is not wanted goes where the first row then overwrites it. A branch here would
    # let LLVM move that row's arithmetic behind it, and spill every input.
    for i, totals in reversed(list(enumerate(sums))):
        down = where(i < rows, i, 0)
        address = target + down * p.target_row + x * p.target_pixel + v.epilogue.itemsize * channel
        for j, total in enumerate(totals):
            store(address, finish(total, (row + down) * p.width + x + j))
            address = opaque(address + p.target_pixel)


def pack(weights: NDArray[Any], bias: NDArray[Any]) -> NDArray[Any]:
    """Pack weights [C, KH, KW, 1] and bias [C] as [vector of channels, 1 + taps, lanes]."""
    channels, lanes = len(bias), channel_lanes(len(bias), bias.itemsize)
    table = np.column_stack([bias, weights.reshape(channels, -1)])
    starts = np.minimum(np.arange(0, channels, lanes), channels - lanes)
    table = table[starts[:, None] + np.arange(lanes)]
    packed = aligned_zeros((len(table), table.shape[2], lanes), bias.dtype)
    packed[...] = table.transpose(0, 2, 1)
    return packed


@functools.lru_cache(256)
def _tile_shape(window: Window, height: int, width: int, registers: int) -> tuple[int, int]:
    """Choose the tile that takes the fewest cycles for the whole image."""
    taps, spare = math.prod(window.size), registers - 1

    def cycles(tile: tuple[int, int]) -> float:
        sums, inputs = math.prod(tile), 1
        for axis, outputs in enumerate(tile):
            reach = (outputs - 1) * window.strides[axis] + window.span(axis)
            inputs *= min(reach, outputs * window.size[axis])
        live_rows = min((tile[0] - 1) * window.strides[0] + 1, window.size[0])
        spilled = 2 * max(sums + live_rows * window.size[1] - spare, 0) * window.size[0]
        work = max(sums, 6) * (taps + 2) + 0.8 * (inputs + taps) + spilled + 8
        return ceil_div(height, tile[0]) * ceil_div(width, tile[1]) * work

    tiles = itertools.product((1, 2), (1, 2, 3, 4, 6, 7, 8))
    fitting = [
        (h, w) for h, w in tiles if w <= width and h * w <= min(spare, _MOST_PRODUCTS / taps)
    ]
    return min(fitting, key=cycles)


def convolve(
    source: View,
    weights: Address,
    result: View,
    window: Window,
    epilogue: Epilogue,
    zeros: Address,
    ring: int = 0,
) -> list[Call]:
    """Return calls for NHWC views, each over all rows. `zeros` is as long as a source row.

    With `ring`, source row y lies in row y % ring.
    """
    batch, height, width, channels = result.shape
    lanes, taps = channel_lanes(channels, result.itemsize), math.prod(window.size)
    unpadded = attrs.evolve(window, pads=())
    variant = DepthwiseVariant(
        window.size,
        window.strides,
        window.dilations,
        int(max(window.span(1) // 2, *window.pads[1])),
        *_tile_shape(unpadded, estimate(height), estimate(width), cpu().registers),
        lanes,
        # Fixed offsets are a fifth faster for 5 x 5, which pays for a kernel for each width.
        source.strides[2] if taps > 9 and not is_open(source.strides[2]) else 0,
        epilogue.form,
    )
    parameters = DepthwiseParameters(
        channels,
        source.address,
        *source.image_strides,
        *source.image_size,
        source.shape[1] if is_known_to_be(ring, 0) else ring,
        window.pads[0][0],
        window.pads[1][0],
        zeros,
        weights,
        result.address,
        *result.image_strides,
        height,
        width,
        epilogue.table(),
    )
    units, cycles = batch * height, result.size * (taps + 4) * 3 // (5 * lanes)
    narrow = attrs.evolve(variant, tile_height=1, tile_width=1, pixel_bytes=0)
    fits = at_least(width, variant.tile_width)
    return [
        depthwise(variant, parameters, units=units, cycles=cycles).only_if(fits),
        depthwise(narrow, parameters, units=units, cycles=cycles).only_if(1 - fits),
    ]

"""Depthwise convolution over windows that are too large to unroll, or that have three axes.

A window is a list of *rows* of taps. One row is unrolled, for a tile of pixels that lie abreast.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import entry, fma, in_order, load, opaque, store, when
from armnn_cpuacc.kernels.formula import FLOAT, Epilogue, EpilogueForm, Finisher
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import channel_lanes
from armnn_cpuacc.native.program import Address

_LONGEST_ROW = 32


@attrs.frozen
class LineVariant:
    taps: int  # In a row.
    stride: int
    dilation: int
    tile: int
    lanes: int
    epilogue: EpilogueForm


class LineParameters(NamedTuple):
    channels: Word
    source: Word
    source_strides: Word  # From one image's, layer's and line's first window to the next's.
    source_pixel: Word
    rows: Word
    row_offsets: Word
    weights: Word
    target: Word
    depth: Word
    height: Word
    width: Word
    operands: Word


@kernel
def convolve_lines(v: LineVariant, p: LineParameters, begin: int, end: int) -> None:
    """Units are lines of the output. The last vector of channels overlaps its neighbour."""
    weights = p.weights
    for first in range(0, p.channels, v.lanes):
        channel = min(first, p.channels - v.lanes)
        for line in range(begin, end):
            layer = line // p.height
            source = p.source + FLOAT * channel + layer // p.depth * entry(p.source_strides, 0)
            source += layer % p.depth * entry(p.source_strides, 1)
            source += line % p.height * entry(p.source_strides, 2)
            for x in range(0, p.width, v.tile):
                sums, corner = _biases(v, weights), source + x * v.stride * p.source_pixel
                for row in range(p.rows):
                    taps = weights + FLOAT * v.lanes * (1 + row * v.taps)
                    sums = _add_row(v, p, sums, corner + entry(p.row_offsets, row), taps)
                _finish(v, p, sums, line * p.width + x, p.width - x, channel)
        weights += FLOAT * v.lanes * (1 + p.rows * v.taps)


@staged
def _biases(v: LineVariant, weights: Word) -> list[Value]:
    return [load(weights, v.lanes)] * v.tile


@staged
def _add_row(
    v: LineVariant, p: LineParameters, sums: list[Value], source: Word, weights: Word
) -> list[Value]:
    """Each pixel is loaded once, for all the outputs whose windows hold it."""
    weight = functools.cache(lambda tap: load(weights + FLOAT * v.lanes * tap, v.lanes))
    pairs = itertools.product(range(v.tile), range(v.taps))
    terms = sorted((x * v.stride + tap * v.dilation, x, tap) for x, tap in pairs)
    previous = 0
    for column, readers in itertools.groupby(terms, lambda term: term[0]):
        source, previous = opaque(source + (column - previous) * p.source_pixel), column
        pixel = load(source, v.lanes)
        for _, x, tap in readers:
            sums[x] = in_order(fma(pixel, weight(tap), sums[x]))
    return sums


@staged
def _finish(
    v: LineVariant, p: LineParameters, sums: list[Value], pixel: Word, count: Word, channel: Word
) -> None:
    finish = Finisher(v.epilogue, p.operands, channel, v.lanes)
    for x, total in enumerate(sums):
        with when(count > x):
            store(p.target + FLOAT * ((pixel + x) * p.channels + channel), finish(total, pixel + x))


def tile_width() -> int:
    """A register for each sum, and for each weight that the sums are still to meet."""
    return cpu().registers // 2 - 2


def convolve(
    source: View,
    weights: Address,
    result: View,
    taps: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    epilogue: Epilogue,
) -> Call:
    """Return the call for NDHWC views. `weights` is as `depthwise.pack` makes it.

    The source has its padding, and is wide enough for whole tiles. The result is dense.
    """
    images, depth, height, width, channels = result.shape
    row_taps = max(count for count in range(1, _LONGEST_ROW + 1) if taps[2] % count == 0)
    steps = [each * stride for each, stride in zip(dilations, source.strides[1:4], strict=True)]
    starts = itertools.product(range(taps[0]), range(taps[1]), range(0, taps[2], row_taps))
    offsets = tuple(z * steps[0] + y * steps[1] + x * steps[2] for z, y, x in starts)
    lanes = channel_lanes(channels)
    variant = LineVariant(row_taps, strides[2], dilations[2], tile_width(), lanes, epilogue.form)
    parameters = LineParameters(
        channels,
        source.address,
        (source.strides[0], strides[0] * source.strides[1], strides[1] * source.strides[2]),
        source.strides[3],
        len(offsets),
        offsets,
        weights,
        result.address,
        depth,
        height,
        width,
        epilogue.table(),
    )
    cycles = result.size * math.prod(taps) // (2 * lanes)
    return convolve_lines(variant, parameters, units=images * depth * height, cycles=cycles)

"""Depthwise convolution of 8-bit images.

A lane is a channel, and holds the pixels of a few rows, one above the other, so one `dot` does a
whole column of a window. The window slides along the rows with its columns in registers.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import attrs
import numpy as np

from armnn.graph import Array
from armnn_cpuacc.integer.kernels.rescale import REGISTERS, RescaleForm, enter, leave
from armnn_cpuacc.integer.kernels.vector import (
    LANE,
    as_operand,
    dot,
    interleave,
    is_widening,
    lane_terms,
    load_fixed,
    part,
    registers,
    weight_type,
)
from armnn_cpuacc.jit.branches import either
from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, splat
from armnn_cpuacc.jit.vector import in_order, join, load, minimum, opaque
from armnn_cpuacc.kernels.window import source_row

Column = list[Value]  # A vector for each stack of rows.

_MOST_WEIGHT_SHARE = 0.375  # Of the registers.


def group_registers() -> int:
    """Return how many registers make a vector of channels. NEON interleaves no fewer than two."""
    return 2 if cpu().isa == "neon" else 1


def group_lanes() -> int:
    return group_registers() * cpu().lanes


@attrs.frozen
class BandVariant:
    size: tuple[int, ...]
    strides: tuple[int, ...]
    channels: int  # In a vector.
    dtype: str
    terms: int  # How many parts the weights are the sum of.
    form: RescaleForm

    @property
    def tile_height(self) -> int:
        return tile_height(self.size, self.strides)

    @property
    def tile_width(self) -> int:
        return REGISTERS // self.tile_height

    @property
    def weight_vectors(self) -> int:
        """Of a vector of channels."""
        return len(readers(self.size, self.strides)) * self.size[1] * self.terms

    @property
    def weight_bytes(self) -> int:
        return self.weight_vectors * LANE * group_lanes()

    @property
    def table_bytes(self) -> int:
        return group_registers() * self.form.table_bytes


def tile_height(size: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """Two output rows share their stacks, where they read nearly the same rows."""
    return 2 if strides[0] == 1 < size[0] else 1


def readers(size: tuple[int, ...], strides: tuple[int, ...]) -> list[tuple[int, int]]:
    """Return the pairs of an output row of a tile, and a stack that it reads."""
    depth = lane_terms()
    return [
        (row, stack)
        for row in range(tile_height(size, strides))
        for stack in range(row // depth, (row + size[0] - 1) // depth + 1)
    ]


class BandParameters(NamedTuple):
    channels: Word
    vectors: Word
    source: Word
    source_image: Word
    source_row: Word
    source_pixel: Word
    source_height: Word
    source_width: Word
    ring_rows: Word
    pad_top: Word
    pad_left: Word
    zero_point: Word
    padding: Word  # A source row's worth of the zero point.
    weights: Word
    tables: Word
    target: Word
    target_image: Word
    target_row: Word
    target_pixel: Word
    first_row: Word
    last_row: Word
    bands: Word  # Of tiles, in each image.
    width: Word


@kernel
def convolve_bands(v: BandVariant, p: BandParameters, begin: int, end: int) -> None:
    """Units are the vectors of channels of each band. The last overlaps its neighbour."""
    enter(v.form)
    band, first = begin // p.vectors, begin % p.vectors
    while begin < end:
        image, y = band // p.bands, p.first_row + band % p.bands * v.tile_height
        rows, count = _source_rows(v, p, image, y), min(p.vectors - first, end - begin)
        target = p.target + image * p.target_image + y * p.target_row
        down = p.target_row if y < p.last_row else 0
        for vector in range(first, first + count):
            channel = min(vector * v.channels, p.channels - v.channels)
            weights = _weights(v, p.weights + vector * v.weight_bytes)
            table = p.tables + vector * v.table_bytes
            sources, at = _moved(rows, channel), -p.pad_left * p.source_pixel
            columns, at = _first_columns(v, p, sources, at)
            place = target + channel
            last = place + (p.width - 1) * p.target_pixel
            while place <= last:
                columns, at, sums = _slide(v, p, sources, at, columns, weights, table)
                _finish_tile(v, p, sums, table, place, last, down)
                place += v.tile_width * p.target_pixel
        begin, band, first = begin + count, band + 1, 0
    leave(v.form)


@staged
def _source_rows(v: BandVariant, p: BandParameters, image: Word, y: Word) -> list[Word]:
    top = y * v.strides[0] - p.pad_top
    rows = range(v.size[0] + v.tile_height - 1)
    return [source_row(p, image, top + row, p.padding) for row in rows]


@staged
def _moved(rows: list[Word], channel: Word) -> list[Word]:
    return [opaque(row + channel) for row in rows]


@staged
def _weights(v: BandVariant, address: Word) -> list[Value] | Word:
    """Return the weights themselves if they can stay in registers, or else their address."""
    if v.weight_vectors * group_registers() > _MOST_WEIGHT_SHARE * cpu().registers:
        return address
    return [_weight(address, index) for index in range(v.weight_vectors)]


def _weight(weights: list[Value] | Word, index: int) -> Value:
    if isinstance(weights, list):
        return weights[index]
    return load_fixed(weights + index * LANE * group_lanes(), count=group_registers())


def _column(v: BandVariant, p: BandParameters, sources: list[Word], at: Word) -> Column:
    """Load the column at a byte offset in the source rows, which may lie in the padding."""
    lanes, depth = group_lanes(), lane_terms()

    def stacks() -> Column:
        rows = [part(load(source + at, v.channels, v.dtype), 0, lanes) for source in sources]
        return [interleave(rows[top : top + depth]) for top in range(0, len(rows), depth)]

    def padding() -> Value:
        register = as_operand(splat(p.zero_point.astype(v.dtype), cpu().lanes * depth))
        # Left free, LLVM would copy it ahead of the branch, for every column.
        return join([in_order(register.view(np.int32))] * group_registers())

    inside = at.view(np.uint64) < (p.source_width * p.source_pixel).view(np.uint64)
    return either(inside, stacks, padding)


@staged
def _first_columns(
    v: BandVariant, p: BandParameters, sources: list[Word], at: Word
) -> tuple[list[Column], Word]:
    """Load the columns that the first window would share with one before it."""
    shared = max(v.size[1] - v.strides[1], 0)
    columns = [_column(v, p, sources, at + index * p.source_pixel) for index in range(shared)]
    return columns, at + shared * p.source_pixel


@staged
def _slide(
    v: BandVariant,
    p: BandParameters,
    sources: list[Word],
    at: Word,
    columns: list[Column],
    weights: list[Value] | Word,
    table: Word,
) -> tuple[list[Column], Word, list[list[Value]]]:
    """Return the next tile's shared columns and offset, and this one's sums by pixel and row."""
    width, stride = v.size[1], v.strides[1]
    pixels = []
    reads = list(itertools.product(range(v.terms), readers(v.size, v.strides)))
    for _ in range(v.tile_width):
        sums = [_first_sums(v, table) for _ in range(v.tile_height)]
        for x in range(width):
            if x == len(columns):
                # The new column can take the registers of one that these sums were last to need.
                sums = list(map(_computed, sums))
                columns = [*columns, _column(v, p, sources, at)]
                at = opaque(at + p.source_pixel)
            for index, (_, (row, stack)) in enumerate(reads, x * len(reads)):
                sums[row] = dot(sums[row], columns[x][stack], _weight(weights, index))
        pixels.append(sums)
        columns, at = columns[stride:], at + max(stride - width, 0) * p.source_pixel
    return columns, at, pixels


def _computed(sums: Value) -> Value:
    return join(list(map(in_order, registers(sums)))) if cpu().isa == "neon" else sums


def _first_sums(v: BandVariant, table: Word) -> Value:
    if cpu().isa != "neon":
        return v.form.start(table)
    # Loading them anew leaves the vector pipes free, and copying them does not.
    table = opaque(table)
    return join([v.form.start(table), v.form.start(table + v.form.table_bytes)])


@staged
def _finish_tile(
    v: BandVariant,
    p: BandParameters,
    pixels: list[list[Value]],
    table: Word,
    place: Word,
    last: Word,
    down: Word,
) -> None:
    """Pixels past the edges are stored first, in the place of the nearest inside."""
    places = [place] + [minimum(place + x * p.target_pixel, last) for x in range(1, len(pixels))]
    addresses = [each + row * down for each in places for row in range(v.tile_height)]
    rows = [registers(total) for sums in pixels for total in sums]
    v.form.store(rows, table, addresses, v.channels)


def lane_channels(channels: int) -> Array:
    """Return the channel in each lane of each vector."""
    lanes = group_lanes()
    starts = np.minimum(np.arange(0, channels, lanes), max(channels - lanes, 0))
    return np.minimum(starts[:, None] + np.arange(lanes), channels - 1)


def pack(terms: Array, strides: tuple[int, ...]) -> Array:
    """Pack [terms, channels, rows, columns] as [vector, column, term, reader, lane, row]."""
    size, depth = terms.shape[2:], lane_terms()
    padded = np.pad(terms, ((0, 0), (0, 0), (depth, depth), (0, 0)))
    tops = np.array([depth * stack - row for row, stack in readers(size, strides)])
    stacked = padded[:, :, depth + tops[:, None] + np.arange(depth)]
    by_lane = stacked[:, lane_channels(terms.shape[1])]
    packed = by_lane.transpose(1, 5, 0, 3, 2, 4)
    if is_widening():
        packed = packed.reshape(*packed.shape[:-1], 2, 2).swapaxes(-2, -3)
    return np.ascontiguousarray(packed, weight_type())

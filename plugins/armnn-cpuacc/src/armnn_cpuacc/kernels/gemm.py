"""Matrix multiplication by packed weights, which is also every convolution but the depthwise.

A row of the left matrix need not be contiguous: it is runs of floats at given offsets (a window's
taps) from the row's start, and rows start at a stride or wherever a table says.

The right matrix is packed a vector of columns at a time, so a tile of any width can read it.
Nothing is masked: where the columns do not fill the last vector, it overlaps the one before.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import Target, target
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import (
    broadcast,
    entry,
    fma,
    load,
    minimum,
    opaque,
    prefetch,
    store,
    when,
)
from armnn_cpuacc.kernels.formula import (
    FLOAT,
    Epilogue,
    EpilogueForm,
    Finisher,
    Spread,
    operand_row,
)
from armnn_cpuacc.native.program import CACHE_LINE, Address, aligned_zeros

Sums = list[list[Value]]
Tile = tuple[int, int]  # Rows, and vectors across.

K = dict(unroll=4, l1=24 << 10, l2=256 << 10, pf=1, small=256 << 10, tile=None, ahead=1)
_MOST_ROWS = 8  # Each takes a general register, and a way of the L1 cache at worst.


@attrs.frozen
class GemmVariant:
    rows: int
    widths: tuple[int, ...]  # The lanes of each vector across a tile.
    unroll: int
    windowed: bool
    biased: bool
    fetches: int
    epilogue: EpilogueForm

    @property
    def vectors(self) -> int:
        return len(self.widths)

    @property
    def lanes(self) -> int:
        return self.widths[0]


class GemmParameters(NamedTuple):
    rows: Word
    columns: Word
    vectors: Word
    panels: Word
    blocks: Word
    block_tiles: Word
    source: Word
    source_stride: Word
    source_starts: Word
    source_group: Word
    taps: Word
    tap_offsets: Word
    run_bytes: Word
    weights: Word
    vector_bytes: Word
    ahead_tile: Word
    ahead_step: Word
    bias: Word
    target: Word
    target_stride: Word
    group_columns: Word
    operands: Word


@kernel
def gemm(v: GemmVariant, p: GemmParameters, begin: int, end: int) -> None:
    """Units are tiles, ordered by group, block of rows, panel of columns, and row."""
    sweep, first = begin // p.block_tiles, begin % p.block_tiles
    band, panel = sweep // p.panels, sweep % p.panels
    group, block = band // p.blocks, band % p.blocks
    while begin < end:
        tiles = min(p.block_tiles - first, end - begin)
        source = p.source + group * p.source_group
        vector = min(panel * v.vectors, p.vectors - v.vectors)
        packed = p.weights + (group * p.vectors + vector) * p.vector_bytes
        columns = _first_columns(v, p, group, vector)
        # Each tile fetches its share of the next panel, which may be as far off as DRAM.
        ahead = packed + v.vectors * p.vector_bytes + first * p.ahead_tile
        row = (block * p.block_tiles + first) * v.rows
        last = min(row + tiles * v.rows, p.rows)
        while row < last:
            starts = _row_starts(v, p, source, row)
            sums = _start_tile(v, p, row, columns)
            weights = packed
            for tap in range(p.taps if v.windowed else 1):
                offset = entry(p.tap_offsets, tap) if v.windowed else 0
                stop = offset + p.run_bytes
                while True:
                    sums = _add_products(v, p, sums, starts, offset, weights, ahead)
                    weights += FLOAT * v.lanes * v.unroll
                    ahead += p.ahead_step
                    offset += FLOAT * v.unroll
                    if offset == stop:
                        break
            _finish_tile(v, p, sums, row, columns)
            row += v.rows
        begin, first, panel = begin + tiles, 0, panel + 1
        if panel == p.panels:
            panel, block = 0, block + 1
            if block == p.blocks:
                block, group = 0, group + 1


@staged
def _first_columns(v: GemmVariant, p: GemmParameters, group: Word, vector: Word) -> list[Word]:
    """Return the first column of each vector across a tile."""
    first = group * p.group_columns
    *whole, last = (first + (vector + index) * v.lanes for index in range(v.vectors))
    return [*whole, minimum(last, first + p.columns - v.widths[-1])]


@staged
def _row_starts(v: GemmVariant, p: GemmParameters, source: Word, row: Word) -> list[Word]:
    """Rows past the end repeat the last one, and are never stored."""
    if v.windowed:
        rows = (minimum(row + index, p.rows - 1) for index in range(v.rows))
        return [opaque(source + entry(p.source_starts, each)) for each in rows]
    starts, last = [source + row * p.source_stride], source + (p.rows - 1) * p.source_stride
    for _ in range(1, v.rows):
        starts.append(minimum(starts[-1] + p.source_stride, last))
    return [opaque(start) for start in starts]


@staged
def _start_tile(v: GemmVariant, p: GemmParameters, row: Word, columns: list[Word]) -> Sums:
    if v.fetches & 2:
        for index in range(v.rows):
            places = [p.target + (row + index) * p.target_stride] + [
                operand_row(p.operands, operand, row + index)
                for operand, spread in enumerate(v.epilogue.spreads)
                if spread is Spread.FULL
            ]
            for place in places:
                for offset in range(0, FLOAT * sum(v.widths), CACHE_LINE):
                    prefetch(place + FLOAT * columns[0] + offset, 1)
    if not v.biased:
        return [[constant(0, np.float32, lanes) for lanes in v.widths]] * v.rows
    return [[load(p.bias + FLOAT * c, w) for c, w in zip(columns, v.widths, strict=True)]] * v.rows


@staged
def _add_products(
    v: GemmVariant,
    p: GemmParameters,
    sums: Sums,
    starts: list[Word],
    offset: Word,
    weights: Word,
    ahead: Word,
) -> Sums:
    offset, weights = opaque(offset), opaque(weights)
    if v.fetches & 1:
        for line in range(0, v.unroll * FLOAT * sum(v.widths) // 4, CACHE_LINE):
            prefetch(ahead + line)
    for step in range(v.unroll):
        right = [
            load(weights + index * p.vector_bytes + step * FLOAT * v.lanes, lanes)
            for index, lanes in enumerate(v.widths)
        ]
        sums = [
            [
                fma(broadcast(start + offset + FLOAT * step, weight.lanes), weight, total)
                for weight, total in zip(right, row, strict=True)
            ]
            for start, row in zip(starts, sums, strict=True)
        ]
    return sums


@staged
def _finish_tile(
    v: GemmVariant, p: GemmParameters, sums: Sums, row: Word, columns: list[Word]
) -> None:
    finishers = [
        Finisher(v.epilogue, p.operands, column, lanes)
        for column, lanes in zip(columns, v.widths, strict=True)
    ]
    address = p.target + row * p.target_stride
    for index, totals in enumerate(sums):
        with when(row + index < p.rows):
            for column, finish, total in zip(columns, finishers, totals, strict=True):
                store(address + FLOAT * column, finish(total, row + index))
        address += p.target_stride


@attrs.frozen
class Packing:
    """How a matrix's columns are cut into vectors. The last ends at the last column."""

    columns: int

    @property
    def lanes(self) -> int:
        return min(target().lanes, 1 << (self.columns.bit_length() - 1))

    @property
    def vectors(self) -> int:
        return -(-self.columns // self.lanes)

    @property
    def last_lanes(self) -> int:
        """Half a vector costs less on some CPUs. Only a matrix of one panel can use it."""
        rest = self.columns % self.lanes
        halves = self.lanes == 16 and self.vectors <= 3 and 0 < rest <= 8
        return 8 if halves else self.lanes


@attrs.frozen
class Panels:
    """`groups` right-hand matrices of [depth, columns], packed as [group, vector, depth, lanes]."""

    address: Address
    depth: int
    columns: int
    groups: int = 1
    bias: Address | None = None  # [groups * columns]


def pack(matrices: NDArray[Any]) -> NDArray[np.float32]:
    """Pack [groups, depth, columns] for `Panels`."""
    groups, depth, columns = matrices.shape
    packing = Packing(columns)
    lanes, whole, last = packing.lanes, packing.vectors - 1, packing.last_lanes
    packed = aligned_zeros((groups, packing.vectors, depth, lanes))
    split = matrices[..., : whole * lanes].reshape(groups, depth, whole, lanes)
    packed[:, :-1] = split.transpose(0, 2, 1, 3)
    packed[:, -1, :, :last] = matrices[..., -last:]
    return packed


def tile_shape(rows: int, columns: int) -> Tile:
    """Choose a tile's rows and vectors: the fewest cycles for the whole product."""
    return _tile_shape(rows, columns, target())


@functools.lru_cache(1024)
def _tile_shape(rows: int, columns: int, cpu: Target) -> Tile:
    if K["tile"]:
        return K["tile"]
    packing, spare = Packing(columns), cpu.registers - 1
    vectors = packing.vectors
    if rows == 1:
        return 1, max(count for count in (1, 2, 4, 8) if count <= vectors)

    def cycles(shape: tuple[int, int]) -> float:
        height, width = shape
        step = max(height * width, height + width + 1, 9) + 0.1 * (height + 2 * width)
        return -(-rows // height) * -(-vectors // width) * step

    widths = [vectors] if packing.last_lanes < packing.lanes else range(1, min(vectors, 5) + 1)
    shapes = [
        (height, width)
        for width in widths
        for most in [min(spare // width - 1, _MOST_ROWS)]
        for height in range(max(most - 2, 2), most + 1)
    ]
    return min(shapes, key=cycles)


@attrs.frozen
class Rows:
    """The rows of a matrix. `group_stride` leads from one group's matrix to the next's."""

    address: Address
    stride: int
    group_stride: int = 0


@attrs.frozen(eq=False)
class Windows:
    """Rows that start at the offsets `starts`, each made of equal runs at the offsets `taps`."""

    address: Address
    starts: NDArray[np.int64]
    taps: Sequence[int]
    stride: int  # Roughly how many new bytes each row brings.
    group_stride: int = 0


def multiply(
    left: Rows | Windows,
    right: Panels,
    result: Rows,
    rows: range,
    epilogue: Epilogue = Epilogue(),  # noqa: B008 - It is immutable.
    tile: Tile | None = None,
    unroll: bool = True,
) -> Call:
    """Return the call that computes `left @ right`. `rows` numbers them for the epilogue.

    Calls that make parts of one result can share a kernel by giving the same `tile`.
    """
    packing = Packing(right.columns)
    height, width = tile or tile_shape(len(rows), right.columns)
    widths = (*[packing.lanes] * (width - 1), packing.last_lanes)
    tiles, panels = -(-len(rows) // height), -(-packing.vectors // width)
    vector_bytes = FLOAT * right.depth * packing.lanes
    taps = tuple(left.taps) if isinstance(left, Windows) else (0,)
    run = right.depth // len(taps)
    steps = next(count for count in (K["unroll"], 3, 1) if run % count == 0) if unroll else 1
    # With few weights, a block's rows stay in L1 from panel to panel. With many, in L2.
    small = packing.vectors * vector_bytes <= K["small"]
    block_bytes = K["l1"] if small else K["l2"]
    row_bytes = min(FLOAT * right.depth, left.stride) if isinstance(left, Windows) else 0
    row_bytes = (row_bytes or FLOAT * right.depth) + small * FLOAT * sum(widths)
    blocks = max(round(tiles / max(block_bytes / (row_bytes * height), 1)), 1) if panels > 1 else 1
    block_tiles = -(-tiles // blocks)
    step_bytes = steps * FLOAT * sum(widths)
    ahead_step = min(-(-step_bytes // block_tiles), -(-step_bytes // 4 // CACHE_LINE) * CACHE_LINE)
    parameters = GemmParameters(
        rows=len(rows),
        columns=right.columns,
        vectors=packing.vectors,
        panels=panels,
        blocks=blocks,
        block_tiles=block_tiles,
        source=left.address,
        source_stride=left.stride,
        source_starts=left.starts if isinstance(left, Windows) else None,
        source_group=left.group_stride,
        taps=len(taps),
        tap_offsets=taps,
        run_bytes=FLOAT * run,
        weights=right.address,
        vector_bytes=vector_bytes,
        ahead_tile=ahead_step * right.depth // steps,
        ahead_step=ahead_step,
        bias=right.bias,
        target=result.address,
        target_stride=result.stride,
        group_columns=result.group_stride // FLOAT,
        operands=epilogue.table(rows.start),
    )
    units = right.groups * blocks * panels * block_tiles
    windowed, biased = isinstance(left, Windows), right.bias is not None
    variant = GemmVariant(height, widths, steps, windowed, biased, K["pf"], epilogue.form)
    cycles = units * max(height, 4) * width * (right.depth + 4) / 2
    return gemm(variant, parameters, units=units, cycles=cycles)

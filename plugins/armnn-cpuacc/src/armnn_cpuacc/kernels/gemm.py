"""Matrix multiplication by packed weights, which is also every convolution but the depthwise.

A row of the left matrix need not be contiguous: it is runs of floats at given offsets (a window's
taps) from the row's start, and rows start at a stride or wherever a table says.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import broadcast, entry, fma, load, minimum, prefetch, store, when
from armnn_cpuacc.kernels.formula import FLOAT, Epilogue, EpilogueForm, Finisher
from armnn_cpuacc.native.program import CACHE_LINE, Address, aligned_zeros

Tile = list[list[Value]]

_MOST_ROWS = 8  # Each takes a general register, and a way of the L1 cache at worst.
_L1_BYTES = 24 << 10
_BLOCK_BYTES = 256 << 10  # Of left rows, which stay in L2 while the weights pass by.
_NO_BIAS = aligned_zeros(128)


@attrs.frozen
class GemmVariant:
    rows: int
    widths: tuple[int, ...]  # The lanes of each vector across a tile.
    ragged: bool  # Whether the last panel has columns to spare.
    epilogue: EpilogueForm

    @property
    def columns(self) -> int:
        return sum(self.widths)

    @property
    def starts(self) -> list[int]:
        return [sum(self.widths[:index]) for index in range(len(self.widths))]


class GemmParameters(NamedTuple):
    rows: Word
    columns: Word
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
    panel_bytes: Word
    ahead_tile: Word
    ahead_step: Word
    bias: Word
    bias_panel: Word
    target: Word
    target_stride: Word
    group_columns: Word
    operands: Word


@kernel
def gemm(v: GemmVariant, p: GemmParameters, begin: int, end: int) -> None:
    """Units are tiles, ordered by group, block of rows, panel of columns, and row."""
    while begin < end:
        sweep, first = begin // p.block_tiles, begin % p.block_tiles
        tiles = min(p.block_tiles - first, end - begin)
        begin += tiles
        band, panel = sweep // p.panels, sweep % p.panels
        group, block = band // p.blocks, band % p.blocks
        source = p.source + group * p.source_group
        packed = p.weights + (group * p.panels + panel) * p.panel_bytes
        bias = p.bias + (group * p.panels + panel) * p.bias_panel
        column = group * p.group_columns + panel * v.columns
        spare = p.columns - panel * v.columns
        for tile in range(first, first + tiles):
            row = (block * p.block_tiles + tile) * v.rows
            if row >= p.rows:
                break
            if p.source_starts:
                starts = _listed_starts(v, p, source, row)
            else:
                starts = _strided_starts(v, p, source, row)
            sums = _start_tile(v, bias)
            weights = packed
            # Each tile fetches its share of the next panel, which may be as far off as DRAM.
            ahead = packed + p.panel_bytes + tile * p.ahead_tile
            for tap in range(p.taps):
                offset = entry(p.tap_offsets, tap)
                stop = offset + p.run_bytes
                while True:
                    sums = _add_outer_product(v, sums, starts, offset, weights, ahead)
                    weights += FLOAT * v.columns
                    ahead += p.ahead_step
                    offset += FLOAT
                    if offset == stop:
                        break
            _finish_tile(v, p, sums, row, column, spare)


@staged
def _strided_starts(v: GemmVariant, p: GemmParameters, source: Word, row: Word) -> list[Word]:
    """Rows past the end repeat the last one, and are never stored."""
    first, last = source + row * p.source_stride, source + (p.rows - 1) * p.source_stride
    return [minimum(first + index * p.source_stride, last) for index in range(v.rows)]


@staged
def _listed_starts(v: GemmVariant, p: GemmParameters, source: Word, row: Word) -> list[Word]:
    return [source + entry(p.source_starts, minimum(row + i, p.rows - 1)) for i in range(v.rows)]


def _load_across(v: GemmVariant, address: Word) -> list[Value]:
    return [load(address + FLOAT * at, lanes) for at, lanes in zip(v.starts, v.widths, strict=True)]


@staged
def _start_tile(v: GemmVariant, bias: Word) -> Tile:
    return [_load_across(v, bias)] * v.rows


@staged
def _add_outer_product(
    v: GemmVariant, sums: Tile, starts: list[Word], offset: Word, weights: Word, ahead: Word
) -> Tile:
    if len(v.widths) > 1:
        prefetch(ahead)
    right = _load_across(v, weights)
    return [
        [fma(broadcast(start + offset, w.lanes), w, s) for w, s in zip(right, row, strict=True)]
        for start, row in zip(starts, sums, strict=True)
    ]


@staged
def _finish_tile(
    v: GemmVariant, p: GemmParameters, sums: Tile, row: Word, column: Word, spare: Word
) -> None:
    counts = [spare - start if v.ragged else None for start in v.starts]
    finishers = [
        Finisher(v.epilogue, p.operands, column + start, lanes, count)
        for start, lanes, count in zip(v.starts, v.widths, counts, strict=True)
    ]
    address = p.target + row * p.target_stride + FLOAT * column
    for index, totals in enumerate(sums):
        with when(row + index < p.rows):
            for start, count, finish, total in zip(
                v.starts, counts, finishers, totals, strict=True
            ):
                store(address + FLOAT * start, finish(total, row + index), count)
        address += p.target_stride


def panel_widths(columns: int) -> tuple[int, ...]:
    """Choose the vectors across a tile. Half a vector is cheaper where the units are narrow."""
    lanes = target().lanes
    widest = 4 if target().registers == 32 else 2
    if columns <= (widest + 1) * lanes:
        whole, rest = divmod(columns, lanes)
        return (lanes,) * whole + (max(lanes // 2, 4) if 2 * rest <= lanes else lanes,) * (rest > 0)
    vectors = -(-columns // lanes)

    def cost(count: int) -> float:
        return -(-vectors // count) * count * {2: 1.06, 3: 1.0, 4: 0.995, 5: 1.02}[count]

    return (lanes,) * min(range(2, widest + 2), key=cost)


def tile_rows(rows: int, vectors: int) -> int:
    """Choose a tile's rows: as many as the registers hold, unless that leaves many over."""
    most = min((target().registers - 1) // vectors - 1, _MOST_ROWS)
    if rows == 1:
        return 1
    for height in (most, most - 1, most - 2):
        if -rows % height <= 0.04 * rows:
            return height
    return min((most, most - 1, most - 2), key=lambda height: -rows % height)


@attrs.frozen
class Panels:
    """`groups` right-hand matrices of [depth, columns], each packed as [panel, depth, width]."""

    address: Address
    depth: int
    columns: int
    groups: int = 1
    bias: Address | None = None  # Packed as a matrix of depth 1.

    @property
    def width(self) -> int:
        return sum(panel_widths(self.columns))

    @property
    def count(self) -> int:
        return -(-self.columns // self.width)


def pack(matrices: NDArray[Any]) -> NDArray[np.float32]:
    """Pack [groups, depth, columns] for `Panels`."""
    groups, depth, columns = matrices.shape
    width = sum(panel_widths(columns))
    packed = aligned_zeros((groups, -(-columns // width), depth, width))
    for panel, start in enumerate(range(0, columns, width)):
        part = matrices[..., start : start + width]
        packed[:, panel, :, : part.shape[-1]] = part
    return packed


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
    height: int = 0,
) -> Call:
    """Return the call that computes `left @ right`. `rows` numbers them for the epilogue.

    Calls that make parts of one result can share a kernel by giving the same tile `height`.
    """
    widths, width, panels = panel_widths(right.columns), right.width, right.count
    height = height or tile_rows(len(rows), len(widths))
    tiles = -(-len(rows) // height)
    panel_bytes = FLOAT * right.depth * width
    # With few weights, a block's rows stay in L1 from panel to panel. With many, in L2.
    block_bytes = _L1_BYTES if panels * panel_bytes <= _BLOCK_BYTES else _BLOCK_BYTES
    row_bytes = min(FLOAT * right.depth, left.stride) if isinstance(left, Windows) else 0
    row_bytes = (row_bytes or FLOAT * right.depth) + (block_bytes == _L1_BYTES) * FLOAT * width
    blocks = max(round(tiles / max(block_bytes / (row_bytes * height), 4)), 1)
    block_tiles = -(-tiles // blocks)
    ahead_step = min(-(-FLOAT * width // block_tiles), CACHE_LINE)
    taps = tuple(left.taps) if isinstance(left, Windows) else (0,)
    parameters = GemmParameters(
        rows=len(rows),
        columns=right.columns,
        panels=panels,
        blocks=blocks,
        block_tiles=block_tiles,
        source=left.address,
        source_stride=left.stride,
        source_starts=left.starts if isinstance(left, Windows) else None,
        source_group=left.group_stride,
        taps=len(taps),
        tap_offsets=taps,
        run_bytes=FLOAT * right.depth // len(taps),
        weights=right.address,
        panel_bytes=panel_bytes,
        ahead_tile=ahead_step * right.depth,
        ahead_step=ahead_step,
        bias=right.bias or _NO_BIAS,
        bias_panel=FLOAT * width if right.bias else 0,
        target=result.address,
        target_stride=result.stride,
        group_columns=result.group_stride // FLOAT,
        operands=epilogue.table(rows.start),
    )
    units = right.groups * blocks * panels * block_tiles
    variant = GemmVariant(height, widths, right.columns % width != 0, epilogue.form)
    cycles = units * max(height, 4) * len(widths) * (right.depth + 4)
    return gemm(variant, parameters, units=units, cycles=cycles)

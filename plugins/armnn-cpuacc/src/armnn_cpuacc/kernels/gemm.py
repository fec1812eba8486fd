"""The kernel of matrix multiplication, which is also every convolution but the depthwise.

A row of the left matrix need not be contiguous: it is runs of floats at given offsets (a window's
taps) from the row's start, and rows start at a stride or as the windows of images do.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import NamedTuple

import attrs
from llvmlite import ir

from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import (
    broadcast,
    entry,
    fma,
    in_order,
    join,
    load,
    minimum,
    opaque,
    prefetch,
    shuffle,
    store,
    when,
    where,
)
from armnn_cpuacc.kernels.formula import EpilogueForm, Finisher, Spread, operand_row
from armnn_cpuacc.kernels.panels import Packing
from armnn_cpuacc.native.program import CACHE_LINE

Sums = list[list[Value]]
Cursor = tuple[Word, Word, Word]


@attrs.frozen
class GemmVariant:
    rows: int
    widths: tuple[int, ...]  # The lanes of each vector across a tile.
    folded: Packing | None
    unroll: int
    windowed: bool
    biased: bool
    sliced: bool  # Whether a call may do only a slice of the depth.
    epilogue: EpilogueForm

    @property
    def dtype(self) -> str:
        return self.epilogue.dtype

    @property
    def itemsize(self) -> int:
        return self.epilogue.itemsize

    @property
    def vectors(self) -> int:
        return len(self.widths)

    @property
    def lanes(self) -> int:
        return self.widths[0]

    @property
    def step_bytes(self) -> int:
        """What one step reads of each row of the left matrix."""
        return self.itemsize * (self.folded.fold if self.folded else 1)

    @property
    def tile_bytes(self) -> int:
        return self.itemsize * self.rows * self.vectors * self.lanes

    @property
    def result_widths(self) -> tuple[int, ...]:
        return tuple(map(len, self.folded.unfolded.spans())) if self.folded else self.widths


class GemmParameters(NamedTuple):
    rows: Word
    columns: Word
    vectors: Word
    panels: Word
    blocks: Word
    block_tiles: Word
    source: Word
    source_stride: Word
    source_group: Word
    taps: Word
    tap_offsets: Word
    run_bytes: Word
    weights: Word
    vector_bytes: Word
    bias: Word
    target: Word
    target_stride: Word
    group_columns: Word
    operands: Word
    # A slice starts from the sums that the last one left, and leaves its own for the next.
    resumed_sums: Word
    unfinished_sums: Word
    # What is fetched before it is needed.
    ahead_tile: Word
    ahead_step: Word
    row_period: Word
    source_lead: Word
    source_fetch: Word
    target_lead: Word
    # Of windows: how many an image has across and down, and what lies between the last of a line
    # or an image and the next one, beyond the stride. Then the offset of the very last.
    width: Word = 0
    height: Word = 0
    line_gap: Word = 0
    image_gap: Word = 0
    last_window: Word = 0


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
        row = (block * p.block_tiles + first) * v.rows
        cursor = _find_window(v, p, source, row)
        for tile in range(tiles):
            if row >= p.rows:
                break
            if v.windowed and cursor[1] + v.rows >= p.width:
                starts, cursor = _windows_across_lines(v, p, source, cursor)
            else:
                starts, cursor = _row_starts(v, p, source, row, cursor)
            sums = _start_tile(v, p, columns)
            if v.sliced and p.resumed_sums:
                sums = _load_sums(v, p.resumed_sums + (begin + tile) * v.tile_bytes)
            # Each tile fetches its share of the next panel, which may be as far off as DRAM.
            # Where rows are far off too, it fetches one every `row_period` bytes of weights.
            ahead = packed + v.vectors * p.vector_bytes + (first + tile) * p.ahead_tile
            weights, due, fetched = packed, packed + p.row_period, 0
            for tap in range(p.taps if v.windowed else 1):
                offset = entry(p.tap_offsets, tap) if v.windowed else 0
                stop = offset + p.run_bytes
                while True:
                    sums = _add_products(v, p, sums, starts, offset, weights, ahead)
                    weights += v.itemsize * v.lanes * v.unroll
                    ahead += p.ahead_step
                    offset += v.step_bytes * v.unroll
                    if weights >= due:
                        _fetch_result_row(v, p, row + p.target_lead + fetched, columns)
                        coming = _first(starts) + p.source_lead + fetched * p.source_stride
                        for line in range(0, 0 if panel else p.source_fetch, CACHE_LINE):
                            prefetch(coming + line)
                        due, fetched = due + p.row_period, fetched + 1
                    if offset == stop:
                        break
            if v.sliced and p.unfinished_sums:
                _store_sums(v, p.unfinished_sums + (begin + tile) * v.tile_bytes, sums)
            else:
                _finish_tile(v, p, sums, row, columns)
            row += v.rows
        begin, first, panel = begin + tiles, 0, panel + 1
        if panel == p.panels:
            panel, block = 0, block + 1
            if block == p.blocks:
                block, group = 0, group + 1


@staged
def _first_columns(v: GemmVariant, p: GemmParameters, group: Word, vector: Word) -> list[Word]:
    """Return the first column of each vector of results across a tile."""
    first, widths = group * p.group_columns, v.result_widths
    *whole, last = (first + (vector + index) * widths[0] for index in range(len(widths)))
    return [*whole, minimum(last, first + p.columns - widths[-1])]


@staged
def _find_window(v: GemmVariant, p: GemmParameters, source: Word, row: Word) -> Cursor:
    """Return a cursor: the address of a row's window, and its place across and down the image."""
    if not v.windowed:
        return source, row, row
    line = row // p.width
    address = source + row * p.source_stride + line * p.line_gap + line // p.height * p.image_gap
    return address, row % p.width, line % p.height


@staged
def _row_starts(
    v: GemmVariant, p: GemmParameters, source: Word, row: Word, cursor: Cursor
) -> tuple[list[Word], Cursor]:
    """Return each row's address, and the next cursor. Rows past the end repeat the last one."""
    if v.windowed:
        address, x, y = cursor
        starts = [opaque(address + index * p.source_stride) for index in range(v.rows)]
        return starts, (address + v.rows * p.source_stride, x + v.rows, y)
    starts, last = [source + row * p.source_stride], source + (p.rows - 1) * p.source_stride
    for _ in range(1, v.rows):
        starts.append(minimum(starts[-1] + p.source_stride, last))
    return [opaque(start) for start in starts], cursor


@staged
def _windows_across_lines(
    v: GemmVariant, p: GemmParameters, source: Word, cursor: Cursor
) -> tuple[list[Word], Cursor]:
    """As `_row_starts`, for a tile that reaches the end of a line of windows."""
    if not v.windowed:  # It is never called.
        return [source] * v.rows, cursor
    (address, x, y), starts = cursor, []
    for _ in range(v.rows):
        starts.append(opaque(minimum(address, source + p.last_window)))
        ends_line = (x + 1).equals(p.width)
        ends_image = ends_line & (y + 1).equals(p.height)
        address += p.source_stride + where(ends_line, p.line_gap, 0)
        address += where(ends_image, p.image_gap, 0)
        x, y = where(ends_line, 0, x + 1), where(ends_image, 0, where(ends_line, y + 1, y))
    return starts, (address, x, y)


@staged
def _first(starts: list[Word]) -> Word:
    return starts[0]


def _biases(v: GemmVariant, p: GemmParameters, columns: list[Word]) -> list[Value]:
    pairs = zip(columns, v.result_widths, strict=True)
    return [load(p.bias + v.itemsize * column, lanes, v.dtype) for column, lanes in pairs]


@staged
def _start_tile(v: GemmVariant, p: GemmParameters, columns: list[Word]) -> Sums:
    if v.biased and not v.folded:
        return [_biases(v, p, columns)] * v.rows
    return [[constant(0, v.dtype, lanes) for lanes in v.widths]] * v.rows


@staged
def _load_sums(v: GemmVariant, address: Word) -> Sums:
    if not v.sliced:
        return [[constant(0, v.dtype, lanes) for lanes in v.widths]] * v.rows
    offsets = iter(range(0, v.tile_bytes, v.itemsize * v.lanes))
    return [
        [load(address + next(offsets), lanes, v.dtype) for lanes in v.widths] for _ in range(v.rows)
    ]


@staged
def _store_sums(v: GemmVariant, address: Word, sums: Sums) -> None:
    for index, total in enumerate(total for row in sums for total in row if v.sliced):
        store(address + v.itemsize * v.lanes * index, total)


@staged
def _fetch_result_row(v: GemmVariant, p: GemmParameters, row: Word, columns: list[Word]) -> None:
    """Fetch what a tile writes of a row, and what its epilogue reads."""
    whole = (index for index, spread in enumerate(v.epilogue.spreads) if spread is Spread.FULL)
    rows = p.target + row * p.target_stride, *(operand_row(p.operands, i, row) for i in whole)
    for start in rows:
        for offset in range(0, v.itemsize * sum(v.result_widths), CACHE_LINE):
            prefetch(start + v.itemsize * columns[0] + offset)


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
    for index in range(v.vectors if v.rows > 1 else 0):
        prefetch(ahead + index * p.vector_bytes)
    for step in range(v.unroll):
        right = [
            load(weights + index * p.vector_bytes + step * v.itemsize * v.lanes, lanes, v.dtype)
            for index, lanes in enumerate(v.widths)
        ]
        addresses = [start + offset + step * v.step_bytes for start in starts]
        sums = [
            _add_to_row(v, left, right, totals)
            for left, totals in zip(_lefts(v, addresses), sums, strict=True)
        ]
    return sums


def _lefts(v: GemmVariant, addresses: list[Word]) -> Iterator[Value]:
    """Yield what each row gives to a step, in one lane or repeated."""
    fold = v.step_bytes // v.itemsize
    if target().isa == "neon" and fold == 1:
        # FMLA picks a lane for nothing, where a load that repeats it takes a turn of the vector
        # pipes. Each is loaded a row ahead, for the cores that run in order.
        scalar = load(addresses[0], 1, v.dtype)
        for address in addresses[1:]:
            ready, scalar = scalar, load(address, 1, v.dtype)
            yield _first_lane(ready)
        yield _first_lane(scalar)
    elif v.step_bytes <= 8:  # As one number, which every CPU can repeat while it loads.
        for address in addresses:
            yield broadcast(address, v.lanes // fold, f"f{v.step_bytes}").view(v.dtype)
    else:
        yield from (load(address, fold, v.dtype) for address in addresses)


def _first_lane(scalar: Value) -> Value:
    """Keep LLVM from merging the load of a one-lane vector with the repeating of it."""
    anything = Value(ir.Constant(scalar.ir.type, ir.Undefined), scalar.dtype)
    rest = [1] * (target().vector_bytes // scalar.dtype.itemsize - 1)
    register = in_order(shuffle(scalar, anything, [0, *rest]))
    return shuffle(register, register, [0])


def _add_to_row(
    v: GemmVariant, left: Value, right: list[Value], totals: list[Value]
) -> list[Value]:
    repeated = [lane % left.lanes for lane in range(v.lanes)]
    return [
        in_order(fma(shuffle(left, left, repeated[: weight.lanes]), weight, total))
        for weight, total in zip(right, totals, strict=True)
    ]


def _unfold(packing: Packing, totals: list[Value]) -> Iterator[Value]:
    """Add up the lanes of each column of a row, and yield its vectors of results."""
    lanes, fold = packing.lanes, packing.fold
    joined = join([shuffle(each, each, range(lanes)) for each in totals])
    places = {
        index: number * lanes + lane
        for number, span in reversed(list(enumerate(packing.spans())))
        for lane, index in enumerate(span)
    }
    for columns in packing.unfolded.spans():
        wanted = range(columns.start * fold, columns.stop * fold)
        parts = shuffle(joined, joined, [places[index] for index in wanted])
        while parts.lanes > len(columns):
            even, odd = (shuffle(parts, parts, range(first, parts.lanes, 2)) for first in (0, 1))
            parts = even + odd
        yield parts


@staged
def _finish_tile(
    v: GemmVariant, p: GemmParameters, sums: Sums, row: Word, columns: list[Word]
) -> None:
    finishers = [
        Finisher(v.epilogue, p.operands, column, lanes)
        for column, lanes in zip(columns, v.result_widths, strict=True)
    ]
    biases = _biases(v, p, columns) if v.biased and v.folded else []
    address = p.target + row * p.target_stride
    for index, totals in enumerate(sums):
        with when(row + index < p.rows):
            results = list(_unfold(v.folded, totals)) if v.folded else totals
            if biases:
                results = list(map(operator.add, results, biases))
            for column, finish, result in zip(columns, finishers, results, strict=True):
                store(address + v.itemsize * column, finish(result, row + index))
        address += p.target_stride

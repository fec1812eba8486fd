"""Multiplication by packed 8-bit weights, which is also every convolution but the depthwise.

The rows of the result are cut into blocks, whose inputs are staged in a buffer that stays in
cache. A row's inputs are a list of steps from its start there, each a lane or two wide, so a window
is no different from a plain row. The columns are cut into panels, each with its own list of steps.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import attrs
import numpy as np

from armnn.sizes import ceil_div
from armnn_cpuacc.integer.kernels.dynamic import FloatForm
from armnn_cpuacc.integer.kernels.rescale import REGISTERS, RescaleForm, SumForm, enter, leave
from armnn_cpuacc.integer.kernels.tiles import Broadcasting, Sums
from armnn_cpuacc.integer.kernels.vector import LANE
from armnn_cpuacc.jit.kernel import kernel, staged, subroutine
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Word, constant
from armnn_cpuacc.jit.vector import entry, load, minimum, on_stack, opaque, prefetch, read, store
from armnn_cpuacc.native.primitives import invoke
from armnn_cpuacc.native.program import CODE, PARAMETERS

Form: TypeAlias = RescaleForm | SumForm | FloatForm

SLACK = 128  # Tables are read and written by whole vectors and tiles.
FIRST_SUMS_BYTES = REGISTERS * 64  # A row of the widest panel, in the widest registers.


@attrs.frozen
class ByteGemmVariant:
    rows: int
    columns: int
    form: Form
    tiling: Broadcasting

    @property
    def vectors(self) -> int:
        return ceil_div(self.columns, cpu().lanes)

    @property
    def vector_bytes(self) -> int:
        return cpu().vector_bytes

    @property
    def step_bytes(self) -> int:
        """Of the weights."""
        return self.tiling.depth * self.vectors * cpu().vector_bytes

    @property
    def table_bytes(self) -> int:
        return self.vectors * self.form.table_bytes


class ByteGemmParameters(NamedTuple):
    staging: Word  # The call that stages a block.
    buffer: Word
    starts: Word  # Room for the int32 offset of each of a block's rows, and `SLACK` bytes more.
    bands: Word  # The blocks in each image.
    image_rows: Word
    block_rows: Word
    block_width: Word  # Its rows are lines of this many pixels.
    down: Word  # In the buffer, from a line to the next.
    across: Word
    panels: Word
    first_columns: Word
    steps: Word
    step_offsets: Word  # int32 [panels, steps], along a row of the buffer. Both have `SLACK` too.
    step_rows: Word  # The same, for the row. None if it is always the first.
    row_bytes: Word
    offsets: Word  # Room to combine the two for one panel.
    weights: Word  # [panels, steps, vectors]
    ahead_step: Word
    tables: Word
    target: Word
    target_stride: Word
    floats: Word  # `FloatWords`, for a `FloatForm`.


@kernel
def multiply_blocks(v: ByteGemmVariant, p: ByteGemmParameters, begin: int, end: int) -> None:
    """Units are the panels of each block."""
    enter(v.form)
    list_rows(v, p)
    block, first_panel = begin // p.panels, begin % p.panels
    while begin < end:
        first, rows = stage(p, block)
        panels = min(p.panels - first_panel, end - begin)
        for panel in range(first_panel, first_panel + panels):
            packed = p.weights + panel * p.steps * v.step_bytes
            offsets = list_steps(v, p, panel)
            stop, table = offsets + LANE * p.steps, p.tables + panel * v.table_bytes
            # The tiles share the fetching of the next panel, which may be as far off as DRAM.
            ahead = packed + p.steps * v.step_bytes
            initial = store_first_sums(v, p, table, on_stack(FIRST_SUMS_BYTES))
            row = 0
            while row < rows:
                starts, sums = _row_starts(v, p, row), _start_tile(v, initial)
                step, weights = offsets, packed
                while True:
                    sums = _add_products(v, sums, starts, step, weights, ahead)
                    step, weights, ahead = step + LANE, weights + v.step_bytes, ahead + p.ahead_step
                    if step == stop:
                        break
                column = entry(p.first_columns, panel)
                finish_tile(v, p, sums, table, first + row, first + rows - 1, column)
                row += v.rows
        begin, block, first_panel = begin + panels, block + 1, 0
    leave(v.form)


@subroutine
def stage(p: ByteGemmParameters, block: int) -> tuple[int, int]:
    """Put a block in the buffer. Return its first row in the result, and how many it has."""
    invoke(entry(p.staging, CODE), entry(p.staging, PARAMETERS), block, block + 1)
    done = block % p.bands * p.block_rows
    return block // p.bands * p.image_rows + done, min(p.block_rows, p.image_rows - done)


@staged
def read_offset(address: Word) -> Word:
    return read(address, np.uint32).astype(np.int64)


@subroutine
def list_rows(v: ByteGemmVariant, p: ByteGemmParameters) -> None:
    """Work out where a block's rows start. Each line covers what the one before overshot."""
    first, line, line_bytes = 0, p.starts, LANE * p.block_width
    stop = p.starts + LANE * p.block_rows
    while line < stop:
        for at in range(0, line_bytes, v.vector_bytes):
            _store_starts(line + at, first + at // LANE * p.across, p.across)
        first, line = first + p.down, line + line_bytes
    for at in range(0, LANE * v.rows, v.vector_bytes):  # For the rest of the last tile.
        _store_starts(stop + at, 0, 0)


@staged
def _store_starts(address: Word, first: Word, step: Word) -> None:
    lanes = cpu().lanes
    store(address, constant(range(lanes), np.int32, lanes) * step + first)


@subroutine
def list_steps(v: ByteGemmVariant, p: ByteGemmParameters, panel: int) -> int:
    """Return the address of the offsets, from a row's start, at which a panel's steps read."""
    offsets: int = p.step_offsets + LANE * panel * p.steps
    if p.step_rows:
        for at in range(0, LANE * p.steps, v.vector_bytes):
            _combine_offsets(p, LANE * panel * p.steps, at)
        offsets = p.offsets
    return offsets


@staged
def _combine_offsets(p: ByteGemmParameters, panel: Word, at: Word) -> None:
    tables = p.step_rows, p.step_offsets
    rows, offsets = (load(table + panel + at, cpu().lanes, np.int32) for table in tables)
    store(p.offsets + at, rows * p.row_bytes + offsets)


@staged
def _row_starts(v: ByteGemmVariant, p: ByteGemmParameters, row: Word) -> list[Word]:
    starts = p.starts + LANE * row
    return [opaque(p.buffer + read_offset(starts + LANE * index)) for index in range(v.rows)]


@staged
def store_first_sums(v: ByteGemmVariant, p: ByteGemmParameters, table: Word, address: Word) -> Word:
    """Store what the sums of a panel's columns begin at, and return their address."""
    size = cpu().vector_bytes
    assert v.vectors * size <= FIRST_SUMS_BYTES
    for vector in range(v.vectors):
        own = table + vector * v.form.table_bytes
        first = v.form.start(own, p.floats) if isinstance(v.form, FloatForm) else v.form.start(own)
        store(address + vector * size, first)
    return opaque(address)


@staged
def _start_tile(v: ByteGemmVariant, initial: Word) -> Sums:
    return v.tiling.start(initial, v.rows, v.vectors)


@staged
def _add_products(
    v: ByteGemmVariant, sums: Sums, starts: list[Word], step: Word, weights: Word, ahead: Word
) -> Sums:
    offset = read_offset(step)
    prefetch(ahead)
    return v.tiling.add(sums, [start + offset for start in starts], weights)


@staged
def finish_tile(
    v: ByteGemmVariant,
    p: ByteGemmParameters,
    sums: Sums,
    table: Word,
    row: Word,
    last: Word,
    column: Word,
) -> None:
    """Rows past the last are stored first, in its place."""
    sums = v.tiling.by_row(sums)
    table, left = opaque(table), p.target + v.form.itemsize * column
    addresses, bottom = [left + row * p.target_stride], left + last * p.target_stride
    for _ in range(1, len(sums)):
        addresses.append(minimum(addresses[-1] + p.target_stride, bottom))
    if isinstance(v.form, FloatForm):
        rows = [minimum(row + index, last) for index in range(len(sums))]
        v.form.store(sums, table, addresses, v.columns, p.floats, rows, column)
    else:
        v.form.store(sums, table, addresses, v.columns)

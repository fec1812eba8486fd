"""The product of `gemm`, on the tile registers of Intel's AMX.

Such a register holds up to 16 rows of 64 bytes, which must lie evenly apart in memory: they are
plain rows, or the windows along one line. Four registers hold the sums of a tile's two halves for
32 columns, two the operands, and two the weights. The sums are finished from the stack, while the
next tile is multiplied.
"""

from __future__ import annotations

import itertools

import numpy as np
from llvmlite import ir

from armnn.sizes import ceil_div, round_up
from armnn_cpuacc.integer.kernels.gemm import (
    FIRST_SUMS_BYTES,
    ByteGemmParameters,
    ByteGemmVariant,
    finish_tile,
    list_rows,
    list_steps,
    read_offset,
    stage,
    store_first_sums,
)
from armnn_cpuacc.integer.kernels.rescale import enter, leave
from armnn_cpuacc.integer.kernels.tiles import Sums
from armnn_cpuacc.integer.kernels.vector import LANE
from armnn_cpuacc.jit.kernel import kernel, staged, subroutine
from armnn_cpuacc.jit.value import Word, as_value, constant
from armnn_cpuacc.jit.vector import call_llvm, entry, load, on_stack, pointer, prefetch, store
from armnn_cpuacc.native.program import CACHE_LINE

_SIDE = 16
_ROW_BYTES = LANE * _SIDE
_SUMS, _OPERANDS, _WEIGHTS = 0, 4, 6  # The first register of each.
_SUMS_STRIDE = 4 * _ROW_BYTES  # On the stack, which has room for the widest panel.
_SUMS_BYTES = 2 * _SIDE * _SUMS_STRIDE
_FINISHED_ROWS = 4  # At a time.


@kernel
def multiply_in_tiles(v: ByteGemmVariant, p: ByteGemmParameters, begin: int, end: int) -> None:
    """Units are the panels of each block."""
    enter(v.form)
    _configure(v)
    list_rows(v, p)
    block, first_panel = begin // p.panels, begin % p.panels
    while begin < end:
        first, rows = stage(p, block)
        panels = min(p.panels - first_panel, end - begin)
        for panel in range(first_panel, first_panel + panels):
            _multiply_panel(v, p, panel, first, rows)
        begin, block, first_panel = begin + panels, block + 1, 0
    _release()
    leave(v.form)


@subroutine
def _multiply_panel(
    v: ByteGemmVariant, p: ByteGemmParameters, panel: int, first: int, rows: int
) -> None:
    table, column = p.tables + panel * v.table_bytes, entry(p.first_columns, panel)
    starts = store_first_sums(v, p, table, on_stack(FIRST_SUMS_BYTES))
    offsets = list_steps(v, p, panel)
    packed = p.weights + panel * p.steps * v.step_bytes
    ahead, passes = packed + p.steps * v.step_bytes, v.vectors // 2
    half, share = v.rows // 2, _share(v)
    sums, earlier_sums = on_stack(_SUMS_BYTES), on_stack(_SUMS_BYTES)
    for row in range(0, rows + v.rows, v.rows):
        for number in range(passes):
            at = 2 * _ROW_BYTES * number
            if row < rows:
                _start(starts + at)
                upper = p.buffer + read_offset(p.starts + LANE * row)
                lower = p.buffer + read_offset(p.starts + LANE * (row + half))
                for step in range(p.steps):
                    offset = read_offset(offsets + LANE * step)
                    _load_weights(v, packed + step * v.step_bytes + at)
                    _add_upper(upper + offset, p.across)
                    if row + half < rows:
                        _add_lower(lower + offset, p.across)
                    for line in range(0, p.ahead_step, CACHE_LINE):
                        prefetch(ahead + line)
                    ahead += p.ahead_step
            if row:
                top = first + row - v.rows
                count = min(v.rows, first + rows - top)
                for each in range(number * share, min((number + 1) * share, count), _FINISHED_ROWS):
                    tile = _read_sums(v, earlier_sums + each * _SUMS_STRIDE)
                    finish_tile(v, p, tile, table, top + each, top + count - 1, column)
            if row < rows:
                _store_sums(v, sums + at)
        sums, earlier_sums = earlier_sums, sums


@staged
def _share(v: ByteGemmVariant) -> int:
    """Return how many of a tile's rows are finished after each pair of vectors is multiplied."""
    return round_up(ceil_div(v.rows, v.vectors // 2), _FINISHED_ROWS)


def _instruction(name: str, *operands: ir.Value | int) -> None:
    """An int is the number of a register."""
    arguments = (ir.IntType(8)(each) if isinstance(each, int) else each for each in operands)
    call_llvm(f"llvm.x86.{name}", ir.VoidType(), *arguments)


def _load(register: int, address: Word, stride: Word) -> None:
    _instruction("tileloadd64", register, pointer(address), as_value(stride).ir)


@staged
def _configure(v: ByteGemmVariant) -> None:
    """Give each register its width and its height."""
    settings, address = np.zeros(64, np.uint8), on_stack(64)
    settings[0] = 1  # The palette.
    settings[16:32:2] = _ROW_BYTES
    settings[48:56] = [v.rows // 2] * _WEIGHTS + [_SIDE] * 2
    store(address, constant(settings, np.uint8, 64))
    _instruction("ldtilecfg", pointer(address))


@staged
def _release() -> None:
    """Spare the operating system from saving 8 KiB whenever it switches this thread."""
    _instruction("tilerelease")


@staged
def _start(starts: Word) -> None:
    for register in range(4):
        _load(_SUMS + register, starts + register % 2 * _ROW_BYTES, 0)


@staged
def _load_weights(v: ByteGemmVariant, weights: Word) -> None:
    for side in range(2):
        _load(_WEIGHTS + side, weights + side * _ROW_BYTES, v.vectors * _ROW_BYTES)


def _add_products(half: int, source: Word, stride: Word) -> None:
    _load(_OPERANDS + half, source, stride)
    for side in range(2):
        _instruction("tdpbusd", _SUMS + 2 * half + side, _OPERANDS + half, _WEIGHTS + side)


@staged
def _add_upper(source: Word, stride: Word) -> None:
    _add_products(0, source, stride)


@staged
def _add_lower(source: Word, stride: Word) -> None:
    _add_products(1, source, stride)


@staged
def _store_sums(v: ByteGemmVariant, sums: Word) -> None:
    for register, (half, side) in enumerate(itertools.product(range(2), repeat=2), _SUMS):
        address = sums + half * (v.rows // 2) * _SUMS_STRIDE + side * _ROW_BYTES
        _instruction("tilestored64", register, pointer(address), as_value(_SUMS_STRIDE).ir)


@staged
def _read_sums(v: ByteGemmVariant, sums: Word) -> Sums:
    rows = [sums + row * _SUMS_STRIDE for row in range(_FINISHED_ROWS)]
    return [[load(row + _ROW_BYTES * n, _SIDE, np.int32) for n in range(v.vectors)] for row in rows]

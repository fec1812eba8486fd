"""Moving elements of any size: strided copies, transposes and padding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn_cpuacc.jit.kernel import Call, kernel, staged, subroutine
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import entry, load, store, transpose
from armnn_cpuacc.kernels.view import Loop, View, merged_loops
from armnn_cpuacc.native.program import Address

_SQUARE = 8  # The side of a transposed tile.
_LONGEST_RUN = 4096  # A plain copy is cut into runs, for threads to share.


@attrs.frozen
class RunVariant:
    """A run of bytes is copied in pieces of a power of two. The last may overlap, so none masks."""

    piece: int

    @classmethod
    def of(cls, run_bytes: int) -> RunVariant:
        return cls(min(1 << (run_bytes.bit_length() - 1), cpu().vector_bytes))


@staged
def _copy_piece(v: RunVariant, source: Word, target: Word) -> None:
    store(target, load(source, v.piece, np.uint8))


@subroutine
def copy_run(v: RunVariant, source: int, target: int, run_bytes: int) -> None:
    offset, last = 0, run_bytes - v.piece
    while offset < last:
        _copy_piece(v, source + offset, target + offset)
        offset += v.piece
    _copy_piece(v, source + last, target + last)


class CopyParameters(NamedTuple):
    source: Word
    target: Word
    outer_count: Word
    outer: Word  # For each outer loop, innermost first: its size and two strides.
    size: Word
    source_step: Word
    target_step: Word
    run: Word  # Bytes to copy or, in a transpose, the size of the other axis.


@subroutine
def _locate(p: CopyParameters, index: int) -> tuple[int, int]:
    source, target = p.source, p.target
    for loop in range(0, 3 * p.outer_count, 3):
        position = index % entry(p.outer, loop)
        index //= entry(p.outer, loop)
        source += position * entry(p.outer, loop + 1)
        target += position * entry(p.outer, loop + 2)
    return source, target


@kernel
def copy_runs(v: RunVariant, p: CopyParameters, begin: int, end: int) -> None:
    """Units are runs."""
    while begin < end:
        source, target = _locate(p, begin // p.size)
        first = begin % p.size
        last = min(p.size, first + end - begin)
        begin += last - first
        for index in range(first, last):
            copy_run(v, source + index * p.source_step, target + index * p.target_step, p.run)


@attrs.frozen
class SquareVariant:
    itemsize: int


@kernel
def transpose_squares(v: SquareVariant, p: CopyParameters, begin: int, end: int) -> None:
    """Units are bands of target rows. The last square on each axis overlaps its neighbour."""
    bands = (p.size + _SQUARE - 1) // _SQUARE
    for unit in range(begin, end):
        source, target = _locate(p, unit // bands)
        row = min(unit % bands * _SQUARE, p.size - _SQUARE)
        source += row * v.itemsize
        target += row * p.target_step
        for start in range(0, p.run, _SQUARE):
            column = min(start, p.run - _SQUARE)
            _transpose_square(v, p, source + column * p.source_step, target + column * v.itemsize)


@staged
def _transpose_square(v: SquareVariant, p: CopyParameters, source: Word, target: Word) -> None:
    rows = [load(source + i * p.source_step, _SQUARE, f"u{v.itemsize}") for i in range(_SQUARE)]
    for index, column in enumerate(transpose(rows)):
        store(target + index * p.target_step, column)


def copy(source: View, target: View) -> list[Call]:
    """Return calls that copy a view to another of the same shape."""
    if not target.size:
        return []
    item, loops = target.itemsize, merged_loops(source, target)
    run = item * loops.pop().size if loops and loops[-1].strides == (item, item) else item
    cycles = target.size * item * (0.1 + 2 / run)

    def parameters(inner: Loop, run: int) -> CopyParameters:
        outer = tuple(word for loop in reversed(loops) for word in (loop.size, *loop.strides))
        addresses, steps = (source.address, target.address), (inner.strides[0], inner.strides[1])
        return CopyParameters(*addresses, len(loops), outer, inner.size, *steps, run)

    if not loops and run >= 2 * _LONGEST_RUN:
        ends = [View(view.address, (run,), (1,), 1) for view in (source, target)]
        whole = run - run % _LONGEST_RUN
        runs = parameters(Loop(whole // _LONGEST_RUN, (_LONGEST_RUN,) * 2), _LONGEST_RUN)
        rest = copy(*(view[-_LONGEST_RUN:] for view in ends)) if whole < run else []
        return [copy_runs(RunVariant.of(run), runs, units=runs.size, cycles=cycles), *rest]

    wide = [loop for loop in loops if loop.size >= _SQUARE]
    down = next((loop for loop in wide if loop.strides[0] == item), None)
    across = next((loop for loop in wide if loop.strides[1] == item), None)
    if run == item and down and across and down != across:
        loops.remove(down)
        loops.remove(across)
        squares = parameters(Loop(down.size, (across.strides[0], down.strides[1])), across.size)
        units = math.prod(loop.size for loop in loops) * -(-down.size // _SQUARE)
        return [transpose_squares(SquareVariant(item), squares, units=units, cycles=cycles / 3)]

    # Starting the inner loop costs divisions, so a short one gives way to a longer.
    inner = (wide or loops or [Loop(1, (0, 0))])[-1]
    units = math.prod(loop.size for loop in loops)
    if loops:
        loops.remove(inner)
    return [copy_runs(RunVariant.of(run), parameters(inner, run), units=units, cycles=cycles)]


def fill(target: View, value: NDArray[Any]) -> list[Call]:
    """Return calls that set every element to `value`, a scalar of the target's element size."""
    *outer, last = merged_loops(target) or [Loop(1, (0,))]
    if last.size > _LONGEST_RUN and not last.size % 64:
        outer, last = (
            [*outer, Loop(last.size // 64, (64 * last.strides[0],))],
            Loop(64, last.strides),
        )
    sizes, strides = zip(*((loop.size, *loop.strides) for loop in (*outer, last)), strict=True)
    pattern = np.full(last.size if last.size <= _LONGEST_RUN else 1, value)
    source = View.dense(Address(pattern), pattern.shape, target.itemsize).broadcast(sizes)
    return copy(source, View(target.address, sizes, strides, target.itemsize))


def pad(source: View, target: View, before: Sequence[int], value: NDArray[Any]) -> list[Call]:
    """Return calls that copy `source` into `target` at `before`, and fill the rest with `value`."""
    calls = []
    for axis, (start, size) in enumerate(zip(before, source.shape, strict=True)):
        calls += fill(target.along(axis, slice(start)), value)
        calls += fill(target.along(axis, slice(start + size, None)), value)
        target = target.along(axis, slice(start, start + size))
    return calls + copy(source, target)

"""Moving elements of any size: strided copies, transposes and padding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn.sizes import (
    at_least,
    ceil_div,
    estimate,
    is_known_shape,
    is_known_to_be,
    is_open,
    minimum,
)
from armnn_cpuacc.jit.kernel import Call, kernel, staged, subroutine
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import entry, load, store, transpose
from armnn_cpuacc.kernels.view import StridedLoop, View, merged_loops
from armnn_cpuacc.native.program import Address

_SQUARE = 8  # The least side of a transposed tile.
_STRETCH = 256  # So many source rows stay in cache while each band takes its part of them.
_LONGEST_RUN = 4096  # A plain copy is cut into runs, for threads to share.


@attrs.frozen
class RunVariant:
    """A run of bytes is copied in pieces of a power of two. The last may overlap, so none masks."""

    piece: int
    may_be_short: bool = False  # Whether a run may be less than a piece.
    repeats: bool = False  # Whether the source is one piece, of which every piece is a copy.
    is_one_piece: bool = False

    @classmethod
    def of(cls, run_bytes: int, *, repeats: bool = False) -> RunVariant:
        if is_open(run_bytes):
            return cls(cpu().vector_bytes, True, repeats)
        return cls(min(1 << (run_bytes.bit_length() - 1), cpu().vector_bytes), False, repeats)

    def for_exactly(self, run_bytes: int) -> RunVariant:
        """Return the variant for runs that all have this length. One piece needs no loop."""
        return attrs.evolve(self, is_one_piece=is_known_to_be(run_bytes, self.piece))


@staged
def _copy_piece(v: RunVariant, source: Word, target: Word, offset: Word) -> None:
    store(target + offset, load(source if v.repeats else source + offset, v.piece, np.uint8))


@staged
def _copy_short_run(v: RunVariant, source: Word, target: Word, count: Word) -> None:
    if v.may_be_short:
        store(target, load(source, v.piece, np.uint8, count), count)


@subroutine
def copy_run(v: RunVariant, source: int, target: int, run_bytes: int) -> None:
    offset, last = 0, 0 if v.is_one_piece else run_bytes - v.piece
    if v.may_be_short and last < 0:
        _copy_short_run(v, source, target, run_bytes)
        return
    while offset < last:
        _copy_piece(v, source, target, offset)
        offset += v.piece
    _copy_piece(v, source, target, last)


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
    """Units are runs. The two innermost loops need no divisions."""
    lines = entry(p.outer, 0)
    while begin < end:
        line, first = begin // p.size, begin % p.size
        source, target = _locate(p, line)
        stop = min(end, (line - line % lines + lines) * p.size)
        while begin < stop:
            last = min(p.size, first + stop - begin)
            for index in range(first, last):
                copy_run(v, source + index * p.source_step, target + index * p.target_step, p.run)
            begin, first = begin + last - first, 0
            source, target = source + entry(p.outer, 1), target + entry(p.outer, 2)


@attrs.frozen
class SquareVariant:
    itemsize: int
    side: int


@kernel
def transpose_squares(v: SquareVariant, p: CopyParameters, begin: int, end: int) -> None:
    """Units are bands of target rows, stretch after stretch of their columns.

    The last square on each axis overlaps its neighbour.
    """
    bands, stretches = (p.size + v.side - 1) // v.side, (p.run + _STRETCH - 1) // _STRETCH
    while begin < end:
        block, first = begin // bands, begin % bands
        last, left = min(bands, first + end - begin), block % stretches * _STRETCH
        begin += last - first
        sources, targets = _locate(p, block // stretches)
        for band in range(first, last):
            row = min(band * v.side, p.size - v.side)
            source, target = sources + row * v.itemsize, targets + row * p.target_step
            for start in range(left, min(left + _STRETCH, p.run), v.side):
                at = min(start, p.run - v.side)
                _transpose_square(v, p, source + at * p.source_step, target + at * v.itemsize)


@staged
def _transpose_square(v: SquareVariant, p: CopyParameters, source: Word, target: Word) -> None:
    rows = [load(source + i * p.source_step, v.side, f"u{v.itemsize}") for i in range(v.side)]
    for index, column in enumerate(transpose(rows)):
        store(target + index * p.target_step, column)


def copy(source: View, target: View) -> list[Call]:
    """Return calls that copy a view to another of the same shape."""
    if is_known_to_be(target.size, 0):
        return []
    item, loops = target.itemsize, merged_loops(source, target)
    is_contiguous = bool(loops) and is_known_shape(loops[-1].strides, (item, item))
    run = item * loops.pop().size if is_contiguous else item
    runs = _runs(source.address, target.address, loops, run, repeats=False)
    wide = _wide(loops)
    down = next((loop for loop in wide if is_known_to_be(loop.strides[0], item)), None)
    across = next((loop for loop in wide if is_known_to_be(loop.strides[1], item)), None)
    if is_contiguous or down is None or across is None or down is across:
        return runs
    outer = [loop for loop in loops if loop is not down and loop is not across]
    inner = StridedLoop(down.size, (across.strides[0], down.strides[1]))
    shortest = minimum(down.size, across.size)
    fills_lines = item == 4 and cpu().lanes == 16 and not is_open(shortest) and shortest >= 16
    side = 16 if fills_lines else _SQUARE
    blocks = math.prod(loop.size for loop in outer) * ceil_div(across.size, _STRETCH)
    squares = transpose_squares(
        SquareVariant(item, side),
        _parameters(source.address, target.address, outer, inner, across.size),
        units=blocks * ceil_div(down.size, side),
        cycles=target.size * (item + 20) // 30,
    )
    fits = at_least(shortest, _SQUARE)
    return [squares.only_if(fits), *(call.only_if(1 - fits) for call in runs)]


def fill(target: View, value: NDArray[Any]) -> list[Call]:
    """Return calls that set every element to `value`, a scalar of the target's element size."""
    if is_known_to_be(target.size, 0):
        return []
    item = target.itemsize
    loops = [StridedLoop(loop.size, (0, *loop.strides)) for loop in merged_loops(target)]
    is_contiguous = bool(loops) and is_known_to_be(loops[-1].strides[1], item)
    run = item * loops.pop().size if is_contiguous else item
    return _runs(Address(pattern(value)), target.address, loops, run, repeats=True)


def pattern(value: NDArray[Any]) -> NDArray[Any]:
    """Return the source of a run that `repeats` a scalar."""
    return np.full(cpu().vector_bytes // value.itemsize, value)


def pad(source: View, target: View, before: Sequence[int], value: NDArray[Any]) -> list[Call]:
    """Return calls that copy `source` into `target` at `before`, and fill the rest with `value`."""
    calls = []
    for axis, (start, size) in enumerate(zip(before, source.shape, strict=True)):
        calls += fill(target.narrow(axis, 0, start), value)
        calls += fill(target.narrow(axis, start + size, target.shape[axis] - start - size), value)
        target = target.narrow(axis, start, size)
    return calls + copy(source, target)


def _runs(
    source: Address, target: Address, loops: Sequence[StridedLoop], run: int, *, repeats: bool
) -> list[Call]:
    variant = RunVariant.of(run, repeats=repeats).for_exactly(run)

    def call(source: Address, target: Address, loops: Sequence[StridedLoop], run: int) -> Call:
        # Starting the inner loop costs divisions, so a short one gives way to a longer.
        inner = (_wide(loops) or loops or [StridedLoop(1, (0, 0))])[-1]
        outer = [loop for loop in loops if loop is not inner] or [StridedLoop(1, (0, 0))]
        # Neighbours in the source come next, while its cache lines are still at hand.
        outer.sort(key=lambda loop: is_known_to_be(loop.strides[0], run))
        units = math.prod(loop.size for loop in loops)
        parameters = _parameters(source, target, outer, inner, run)
        return copy_runs(variant, parameters, units=units, cycles=units * (run + 20) // 10)

    if loops or not (is_open(run) or run >= 2 * _LONGEST_RUN):
        return [call(source, target, loops, run)]
    whole = StridedLoop(run // _LONGEST_RUN, (0 if repeats else _LONGEST_RUN, _LONGEST_RUN))
    last = minimum(run, _LONGEST_RUN)  # It overlaps the one before.
    rest = call(source if repeats else source + run - last, target + run - last, [], last)
    return [
        call(source, target, [whole], _LONGEST_RUN),
        rest.only_if(minimum(run % _LONGEST_RUN, 1)),
    ]


def _wide(loops: Sequence[StridedLoop]) -> list[StridedLoop]:
    return [loop for loop in loops if estimate(loop.size) >= _SQUARE]


def _parameters(
    source: Address, target: Address, outer: Sequence[StridedLoop], inner: StridedLoop, run: int
) -> CopyParameters:
    words = tuple(word for loop in reversed(outer) for word in (loop.size, *loop.strides))
    source_step, target_step = inner.strides
    return CopyParameters(
        source, target, len(outer), words, inner.size, source_step, target_step, run
    )

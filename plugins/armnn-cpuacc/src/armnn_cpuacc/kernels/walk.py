"""Walking row by row over tensors that broadcast, for the element-wise kernels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from armnn.sizes import ceil_div, is_known_to_be, minimum
from armnn_cpuacc.jit.kernel import staged, subroutine
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import entry
from armnn_cpuacc.kernels.view import StridedLoop, View, merged_loops


class WalkVariant(Protocol):
    @property
    def along_row(self) -> tuple[bool, ...]:
        """For each input: whether it changes along a row."""


class WalkParameters(NamedTuple):
    rows: Word  # In a plane.
    columns: Word
    size: Word  # Of all planes. The last row may be short.
    addresses: Word  # These two have an entry for each input, and then the output.
    row_strides: Word
    outer_count: Word
    outer: Word  # For each loop around the planes, innermost first: its size, and such strides.
    table: Word = None  # The kernel's constants.


class Walk(NamedTuple):
    parameters: WalkParameters
    along_row: tuple[bool, ...]
    rows: int  # Of all planes.


def plan_walk(inputs: Sequence[View], result: View, longest_row: int) -> Walk:
    """A flat tensor is cut into rows of `longest_row` elements, for threads to share."""
    views = [*(view.broadcast(result.shape) for view in inputs), result]
    loops, items = merged_loops(*views), tuple(view.itemsize for view in views)
    if not loops or not all(map(_is_fixed_or_dense, loops[-1].strides, items)):
        loops.append(StridedLoop(1, items))
    width, steps = loops.pop()
    if not loops:
        loops = [
            StridedLoop(ceil_div(width, longest_row), tuple(longest_row * step for step in steps))
        ]
        width = minimum(width, longest_row)
    *planes, rows = loops
    outer = tuple((loop.size, *loop.strides) for loop in reversed(planes))
    addresses = tuple(view.address for view in views)
    parameters = WalkParameters(
        rows.size, width, result.size, addresses, rows.strides, len(outer), outer
    )
    return Walk(parameters, tuple(map(bool, steps[:-1])), math.prod(size for size, _ in loops))


def _is_fixed_or_dense(stride: int, itemsize: int) -> bool:
    return is_known_to_be(stride, 0) or is_known_to_be(stride, itemsize)


@subroutine
def row_starts(v: WalkVariant, p: WalkParameters, row: int) -> list[Word]:
    """Return the address of a row in each input, and then in the output."""
    starts, plane = advance(_entries(v, p.addresses), p.row_strides, row % p.rows), row // p.rows
    for number in range(p.outer_count):
        loop = entry(p.outer, number)
        starts = advance(starts, loop + 8, plane % entry(loop, 0))
        plane //= entry(loop, 0)
    return starts


@staged
def advance(starts: list[Word], strides: Word, count: Word) -> list[Word]:
    return [start + count * entry(strides, index) for index, start in enumerate(starts)]


@staged
def _entries(v: WalkVariant, table: Word) -> list[Word]:
    return [entry(table, index) for index in range(len(v.along_row) + 1)]

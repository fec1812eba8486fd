"""Picking runs of bytes by indices that arrive as data, each of which is checked."""

from __future__ import annotations

import math
from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import Call, kernel, staged, subroutine
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import entry, read, store
from armnn_cpuacc.kernels.copy import RunVariant, copy_run
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.native.program import Address


@attrs.frozen
class GatherVariant:
    run: RunVariant
    index_type: str
    axes: int  # How many coordinates a pick has.


class GatherParameters(NamedTuple):
    source: Word
    target: Word
    indices: Word
    picks: Word
    outer_indices: Word  # From one outer position's indices to the next's.
    sizes: Word
    wraps: Word
    run: Word
    fault: Word


@kernel
def gather_runs(v: GatherVariant, p: GatherParameters, begin: int, end: int) -> None:
    """[outer, *sizes, run] -> [outer, picks, run]. An index out of range is noted at `fault`."""
    outer, pick = begin // p.picks, begin % p.picks
    for unit in range(begin, end):
        row = locate(v, p, outer, outer * p.outer_indices + pick * v.axes)
        copy_run(v.run, p.source + row * p.run, p.target + unit * p.run, p.run)
        pick += 1
        if pick == p.picks:
            outer, pick = outer + 1, 0


@subroutine
def locate(v: GatherVariant, p: GatherParameters, row: int, first: int) -> int:
    """Return the run that the indices from `first` on pick, within this row of the outer axes."""
    for axis in range(v.axes):
        size, index = entry(p.sizes, axis), _read_index(v, p.indices, first + axis)
        if not -size * p.wraps <= index < size:
            store(p.fault, 1)
            store(p.fault + 8, index)
            index = 0
        row = row * size + (index + size if index < 0 else index)
    return row


@staged
def _read_index(v: GatherVariant, indices: Word, position: Word) -> Word:
    return read(indices + position * np.dtype(v.index_type).itemsize, v.index_type).astype(np.int64)


def gather(
    source: View, axes: range, indices: View, target: Address, wraps: bool, fault: Word
) -> Call:
    """Return the call that picks along neighbouring `axes`. All three tensors are dense.

    `indices` is signed, and is [picks, axes] or else [all earlier axes, picks, axes].
    `fault` is two words: a bad index sets the first to 1, and the second to itself.
    """
    run, picks = source.itemsize * math.prod(source.shape[axes.stop :]), indices.shape[-2]
    variant = GatherVariant(RunVariant.of(run).for_exactly(run), f"i{indices.itemsize}", len(axes))
    parameters = GatherParameters(
        source.address,
        target,
        indices.address,
        picks,
        picks * len(axes) if len(indices.shape) > 2 else 0,
        source.shape[axes.start : axes.stop],
        wraps,
        run,
        fault,
    )
    units = math.prod(source.shape[: axes.start]) * picks
    return gather_runs(variant, parameters, units=units, cycles=units * (4 * len(axes) + run // 10))

"""Gathering runs of bytes by indices that arrive as data, each of which is checked."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import Call, kernel, staged, subroutine
from armnn_cpuacc.jit.value import Value, Word, as_value
from armnn_cpuacc.jit.vector import call_llvm, entry
from armnn_cpuacc.kernels.copy import RunVariant, copy_run
from armnn_cpuacc.kernels.indices import read_index, report
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.native.program import Address


@attrs.frozen
class GatherVariant:
    run: RunVariant
    index_type: str
    axes: int  # How many coordinates a lookup has.


class GatherParameters(NamedTuple):
    source: Word
    target: Word
    indices: Word
    lookups: Word
    outer_indices: Word  # From one outer position's indices to the next's.
    sizes: Word
    wraps: Word
    run: Word
    fault: Word


@kernel
def gather_runs(v: GatherVariant, p: GatherParameters, begin: int, end: int) -> None:
    """[outer, *sizes, run] -> [outer, lookups, run]. An index out of range is noted at `fault`."""
    run = v.run.piece if v.run.is_one_piece else p.run
    outer, first = begin // p.lookups, begin % p.lookups
    while begin < end:
        last = min(p.lookups, first + end - begin)
        target = p.target + (begin - first) * run
        for lookup in range(first, last):
            row = locate(v, p, outer, outer * p.outer_indices + lookup * v.axes)
            copy_run(v.run, p.source + row * run, target + lookup * run, run)
        begin += last - first
        outer, first = outer + 1, 0


class IndexFormat(Protocol):
    """What `locate` needs of a variant."""

    @property
    def index_type(self) -> str: ...

    @property
    def axes(self) -> int: ...


@subroutine
def locate(v: IndexFormat, p: Word, row: int, first: int) -> int:
    """Return the run that the indices from `first` on select, within this row of the outer axes.

    `p` has `indices`, `sizes`, `wraps` and `fault`, as `GatherParameters` does.
    """
    for axis in range(v.axes):
        size, index = entry(p.sizes, axis), read_index(p.indices, first + axis, v.index_type)
        if _is_outside(index, size):
            if -size * p.wraps <= index < 0:
                index += size
            else:
                report(p.fault, index)
                index = 0
        row = row * size + index
    return row


@staged
def _is_outside(index: Word, size: Word) -> Word:
    """One comparison tells, and LLVM is told that it seldom holds."""
    outside = index.view(np.uint64) >= size.view(np.uint64)
    rare = call_llvm("llvm.expect.i1", outside.ir.type, outside.ir, as_value(False).ir)
    return Value(rare, np.bool_)


def gather(
    source: View, axes: range, indices: View, target: Address, wraps: bool, fault: Word
) -> Call:
    """Return the call that gathers along neighbouring `axes`. All three tensors are dense.

    `indices` is signed, and is [lookups, axes] or else [all earlier axes, lookups, axes].
    `fault` is two words: a bad index sets the first to 1, and the second to itself.
    """
    run, lookups = source.itemsize * math.prod(source.shape[axes.stop :]), indices.shape[-2]
    variant = GatherVariant(RunVariant.of(run).for_exactly(run), f"i{indices.itemsize}", len(axes))
    parameters = GatherParameters(
        source.address,
        target,
        indices.address,
        lookups,
        lookups * len(axes) if len(indices.shape) > 2 else 0,
        source.shape[axes.start : axes.stop],
        wraps,
        run,
        fault,
    )
    units = math.prod(source.shape[: axes.start]) * lookups
    return gather_runs(variant, parameters, units=units, cycles=units * (4 * len(axes) + run // 10))

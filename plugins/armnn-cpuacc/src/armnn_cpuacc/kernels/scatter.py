"""Merging runs of elements into a tensor, at indices that arrive as data and are each checked."""

from __future__ import annotations

import math

import attrs

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import load, store
from armnn_cpuacc.kernels.copy import RunVariant
from armnn_cpuacc.kernels.formula import FUNCTIONS
from armnn_cpuacc.kernels.gather import GatherParameters, GatherVariant, locate
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.native.program import Address

# Keyed as `ScatterKind` is.
_MERGES = {"add": "add", "mul": "mul", "max": "maximum", "min": "minimum"}


@attrs.frozen
class ScatterVariant(GatherVariant):
    kind: str
    dtype: str


@kernel
def scatter_runs(v: ScatterVariant, p: GatherParameters, _begin: int, _end: int) -> None:
    """[lookups, run] -> [*sizes, run]. Indices may repeat, so one thread takes them in order."""
    run = v.run.piece if v.run.is_one_piece else p.run
    whole = run - run % v.run.piece
    for lookup in range(p.lookups):
        source, target = p.source + lookup * run, p.target + locate(v, p, 0, lookup * v.axes) * run
        for offset in range(0, whole, v.run.piece):
            _merge(v, source + offset, target + offset, None)
        if whole < run:
            _merge(v, source + whole, target + whole, run - whole)


@staged
def _merge(v: ScatterVariant, source: Word, target: Word, count_bytes: Word) -> None:
    itemsize = int(v.dtype[1:])
    lanes, count = v.run.piece // itemsize, None if count_bytes is None else count_bytes // itemsize
    values = load(source, lanes, v.dtype, count)
    if v.kind in _MERGES:
        values = FUNCTIONS[_MERGES[v.kind]](load(target, lanes, v.dtype, count), values)
    store(target, values, count)


def scatter(
    kind: str,
    dtype_kind: str,
    updates: Address,
    indices: View,
    result: View,
    wraps: bool,
    fault: Word,
) -> Call:
    """Return the call for dense tensors. `indices` is [lookups, axes]; `fault` is as a gather's."""
    lookups, axes = indices.shape
    run = result.itemsize * math.prod(result.shape[axes:])
    dtype = f"{dtype_kind if kind in _MERGES else 'u'}{result.itemsize}"
    pieces = RunVariant.of(run).for_exactly(run)
    variant = ScatterVariant(pieces, f"i{indices.itemsize}", axes, kind, dtype)
    sizes = result.shape[:axes]
    parameters = GatherParameters(
        updates, result.address, indices.address, lookups, 0, sizes, wraps, run, fault
    )
    return scatter_runs(variant, parameters, units=1, cycles=0)

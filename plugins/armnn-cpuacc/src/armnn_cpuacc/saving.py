"""Saves a linked plan, for a later process to run without the lowerings or the kernels' source."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from armnn.backend import PlanContext, SavedFunction
from armnn.errors import ReplanError
from armnn_cpuacc.jit import cache
from armnn_cpuacc.linking import Linked
from armnn_cpuacc.native.fault import Fault
from armnn_cpuacc.native.image import Image
from armnn_cpuacc.native.pool import ThreadPool
from armnn_cpuacc.native.program import aligned_zeros
from armnn_cpuacc.native.relocation import Constants


class _Description(NamedTuple):
    """Each mapping is by the position of a word in the image's table."""

    threads: int
    compiler: str  # The digest of its source.
    image: Image  # Without its codes, arrays and bases.
    symbols: Mapping[int, str]
    constants: bytes  # The small arrays that kernels read.
    offsets: Mapping[int, int]  # Into those.
    faults: Sequence[Fault]
    fault_numbers: Mapping[int, int]
    bases: Sequence[int]  # The position for each handle.


def save(linked: Linked, threads: int) -> SavedFunction | None:
    image, file = linked.image, io.BytesIO()
    if (symbols := cache.symbols_of(image.codes.values())) is None:
        return None
    numbers = {id(fault.words): number for number, fault in enumerate(linked.faults)}
    constants, offsets, fault_numbers = Constants(file), {}, {}
    for position, array in image.arrays.items():
        if id(array) in numbers:
            fault_numbers[position] = numbers[id(array)]
        else:
            offsets[position] = constants.offset(array)
    constants.finish()
    description = _Description(
        threads,
        cache.compiler_digest(),
        image._replace(codes={}, arrays={}, bases={}),
        dict(zip(image.codes, symbols, strict=True)),
        file.getvalue(),
        offsets,
        linked.faults,
        fault_numbers,
        list(image.bases.values()),
    )
    return SavedFunction(description, list(image.bases))


def restore(function: SavedFunction, pool: ThreadPool, context: PlanContext) -> Linked:
    saved: _Description = function.description
    if saved.threads != pool.threads or saved.compiler != cache.compiler_digest():
        raise ReplanError("it was made for other cores, or by another compiler")
    if (kernels := cache.stored_addresses(saved.symbols.values())) is None:
        raise ReplanError("its kernels are gone")
    words = saved.image.words.copy()
    words[list(saved.symbols)] = [kernels[symbol] for symbol in saved.symbols.values()]
    constants = aligned_zeros(len(saved.constants), np.uint8)
    constants[:] = memoryview(saved.constants)
    faults = [fault._replace(words=np.zeros_like(fault.words)) for fault in saved.faults]
    arrays = {position: constants[offset:] for position, offset in saved.offsets.items()}
    arrays |= {position: faults[number].words for position, number in saved.fault_numbers.items()}
    bases = dict(zip(function.handles, saved.bases, strict=True))
    image = saved.image._replace(words=words, arrays=arrays, bases=bases)
    return Linked(image, faults, pool, context)

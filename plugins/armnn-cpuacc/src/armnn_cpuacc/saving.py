"""Saves a linked plan, for a later process to run without the lowerings or the kernels' source."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from armnn.backend import PlanContext, Precompiled, TensorHandle
from armnn.errors import ReplanError
from armnn.graph import Node
from armnn_cpuacc.jit import cache
from armnn_cpuacc.linking import Linked
from armnn_cpuacc.native import relocation
from armnn_cpuacc.native.fault import Fault
from armnn_cpuacc.native.image import Image
from armnn_cpuacc.native.pool import ThreadPool

# A session may need another execution at any time, even after the cache has been emptied.
_addresses: weakref.WeakKeyDictionary[Precompiled, list[int]] = weakref.WeakKeyDictionary()


class _Description(NamedTuple):
    threads: int
    symbols: Sequence[str]
    arrays: Sequence[tuple[int, int]]  # The offset and bytes of the words, steps and relocations.
    thread: int
    entry: int
    call_count: int
    is_parallel: bool
    port_words: Sequence[int | None]
    faults: Sequence[tuple[str, str, Sequence[int], int]]
    arena_bytes: int


def save(
    linked: Linked,
    threads: int,
    ports: Sequence[TensorHandle],
    offsets: Mapping[TensorHandle, int],
    arena_bytes: int,
    file: BinaryIO,
) -> object:
    image, faults, constants = linked.image, linked.faults, relocation.Constants(file)
    kernels = list(dict.fromkeys(image.codes.values()))
    if (symbols := cache.symbols_of(kernels)) is None:
        return None
    offsets = {**offsets, **dict.fromkeys(ports, 0)}  # Each run binds the ports anew.
    words, relocations, fault_offsets = relocation.relocatable(
        image, faults, offsets, arena_bytes, kernels, constants
    )
    arrays = [(constants.offset(each), each.nbytes) for each in (words, image.steps, relocations)]
    constants.finish()
    pairs = zip(faults, fault_offsets, strict=True)
    return _Description(
        threads,
        symbols,
        arrays,
        image.thread,
        image.entry,
        image.call_count,
        image.is_parallel,
        [image.bases.get(port) for port in ports],
        [(fault.node, fault.message, fault.sizes, offset) for fault, offset in pairs],
        fault_offsets.stop,
    )


class Restored:
    """A `Precompiled` node, before its arena has an address."""

    def __init__(self, node: Node, pool: ThreadPool, context: PlanContext) -> None:
        op = cast("Precompiled", node.op)
        self._saved = saved = _Description(*op.description)
        kernels = _addresses.get(op) or cache.stored_addresses(saved.symbols)
        if kernels is None or saved.threads != pool.threads:
            raise ReplanError("its kernels are gone, or it was made for other cores")
        _addresses[op] = kernels
        self._kernels, self._pool, self._context = np.array(kernels, np.int64), pool, context
        self._data = context.precompiled(op).array
        self._arena: Any = context.scratch((max(saved.arena_bytes, 1),))
        self._ports = [context.handle(tensor) for tensor in (*node.inputs, *node.outputs)]

    def __call__(self) -> None:
        self.link()()

    def link(self) -> Linked:
        saved, arena = self._saved, self._arena.array
        stored, steps, relocations = (self._data[at : at + size] for at, size in saved.arrays)
        words = stored.view(np.int64).copy()
        positions, kinds = np.divmod(relocations.view(np.uint32), 4)
        words[positions[kinds == relocation.IN_CONSTANTS]] += self._data.ctypes.data
        words[positions[kinds == relocation.IN_ARENA]] += arena.ctypes.data
        calls = positions[kinds == relocation.IN_KERNELS]
        words[calls] = self._kernels[words[calls]]
        pairs = zip(self._ports, saved.port_words, strict=True)
        image = Image(
            words,
            steps.view(np.int64),
            saved.thread,
            saved.entry,
            saved.call_count,
            saved.is_parallel,
            pointers=positions[kinds == relocation.IN_TABLE].tolist(),
            codes={},
            arrays={},
            bases={port: word for port, word in pairs if word is not None},
        )
        faults = [
            Fault(n, m, tuple(s), arena[at : at + 16].view(np.int64))
            for n, m, s, at in saved.faults
        ]
        return Linked(image, faults, self._pool, self._context)

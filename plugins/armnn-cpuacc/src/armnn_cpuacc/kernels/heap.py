"""A heap of ranks, the highest first.

A *rank* is an int64 that orders by a *key* in its high half, and then puts the lower index first.
"""

from __future__ import annotations

import numpy as np

from armnn_cpuacc.jit.kernel import staged, subroutine
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import read, store, where

RANK = 8  # Bytes.
INDEX_BITS = 2**32 - 1


def key_of(values: Value) -> Value:
    """Return int32s that are ordered as the values are, with NaN as the greatest."""
    if values.dtype.kind != "f":
        return values.astype(np.int32)
    bits = (values + 0.0).view(np.int32)  # Adding 0 makes the two zeros one.
    return where(values.differs(values), 2**31 - 1, bits ^ (bits >> 31 & 2**31 - 1))


@staged
def rank_of(score: Word, index: Word) -> Word:
    return key_of(score).astype(np.int64) << 32 | INDEX_BITS - index


@staged
def index_of(rank: Word) -> Word:
    return INDEX_BITS - (rank & INDEX_BITS)


@subroutine
def sink(heap: int, size: int, place: int, rank: int) -> None:
    """Put a rank at this place or below it, so that no child is above its parent."""
    child = 2 * place + 1
    while child < size:
        child += read(heap + RANK * child) < read(heap + RANK * min(child + 1, size - 1))
        if read(heap + RANK * child) < rank:
            break
        store(heap + RANK * place, read(heap + RANK * child))
        place, child = child, 2 * child + 1
    store(heap + RANK * place, rank)


@subroutine
def heapify(heap: int, size: int) -> None:
    for parent in range(size // 2 - 1, -1, -1):
        sink(heap, size, parent, read(heap + RANK * parent))


@subroutine
def pop(heap: int, size: int) -> int:
    """Remove the highest of `size` ranks, and return it."""
    highest: int = read(heap)
    sink(heap, size - 1, 0, read(heap + RANK * (size - 1)))
    return highest

"""Writes an image out for another process, with offsets in place of its addresses."""

from __future__ import annotations

import ctypes
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from armnn.backend import TensorHandle
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.native.fault import Fault
from armnn_cpuacc.native.image import Image
from armnn_cpuacc.native.program import CACHE_LINE

# What a word is an offset into, as in library/c/description.h's `enum relocation`.
IN_TABLE, IN_CONSTANTS, IN_ARENA, IN_KERNELS = range(4)


class Constants:
    """Read-only data, written to a file as it comes. Equal arrays are kept once."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._by_contents: dict[bytes, int] = {}
        self._by_place: dict[tuple[int, int], tuple[NDArray[Any], int]] = {}

    def offset(self, values: NDArray[Any]) -> int:
        """Return where the first element lies. The others keep their strides."""
        start, stop = place = byte_bounds(values)
        if place not in self._by_place:  # Plans share weights, which need hashing only once.
            memory = memoryview((ctypes.c_char * (stop - start)).from_address(start))
            self._by_place[place] = values, self._write(memory)
        return self._by_place[place][1] + values.ctypes.data - start

    def finish(self) -> None:
        self._file.write(bytes(CACHE_LINE))  # A vector may be read from an array's last element.

    def _write(self, memory: memoryview) -> int:
        digest = hashlib.sha256(memory).digest()
        if digest not in self._by_contents:
            self._file.write(bytes(-self._file.tell() % CACHE_LINE))
            self._by_contents[digest] = self._file.tell()
            self._file.write(memory)
        return self._by_contents[digest]


class Relocatable(NamedTuple):
    words: NDArray[np.int64]
    relocations: NDArray[np.uint32]  # Each is a word's position times 4, plus its kind.
    fault_offsets: range  # Their words follow the tensors, so it stops at the arena's end.


def relocatable(
    image: Image,
    faults: Sequence[Fault],
    offsets: Mapping[TensorHandle, int],
    arena_bytes: int,
    kernels: Sequence[Code],
    constants: Constants,
) -> Relocatable:
    """`offsets` are in the arena. Any other handle holds weights, which go into `constants`."""
    fault_offsets = range(arena_bytes, arena_bytes + CACHE_LINE * len(faults), CACHE_LINE)
    by_words = dict(zip((id(fault.words) for fault in faults), fault_offsets, strict=True))
    numbers = {code: number for number, code in enumerate(kernels)}
    words, kinds = image.words.copy(), dict.fromkeys(image.pointers, IN_TABLE)
    for position, code in image.codes.items():
        words[position], kinds[position] = numbers[code], IN_KERNELS
    for position, values in image.arrays.items():
        if id(values) in by_words:
            words[position], kinds[position] = by_words[id(values)], IN_ARENA
        else:
            words[position], kinds[position] = constants.offset(values), IN_CONSTANTS
    for handle, position in image.bases.items():
        if handle in offsets:
            words[position], kinds[position] = offsets[handle], IN_ARENA
        else:
            words[position], kinds[position] = constants.offset(handle.array), IN_CONSTANTS
    relocations = [position << 2 | kind for position, kind in sorted(kinds.items())]
    return Relocatable(words, np.array(relocations, np.uint32), fault_offsets)

"""Lays a list of kernel calls out as the tables of int64 that the runner and the kernels read."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn_cpuacc.jit.kernel import Call, Code

CACHE_LINE = 64

# Handing a chunk to another thread costs a few hundred cycles, and moves its data between caches.
_SMALLEST_CHUNK_CYCLES = 4000
_CHUNKS_PER_THREAD = 4


@attrs.frozen
class Address:
    """A byte offset into an array, or into memory whose place is known only when linking."""

    base: Any
    offset: int = 0

    def __add__(self, offset: int) -> Address:
        return Address(self.base, self.offset + offset)

    def __sub__(self, offset: int) -> Address:
        return Address(self.base, self.offset - offset)


@attrs.frozen(eq=False)
class PerThread:
    """The base of memory that each thread has its own `size` bytes of, one after another."""

    start: Address
    size: int


def aligned_zeros(shape: int | Sequence[int], dtype: Any = np.float32) -> NDArray[Any]:
    """Return an array that starts on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, offset=-raw.ctypes.data % CACHE_LINE)


def codes_of(calls: Iterable[Any]) -> Iterator[Code]:
    """Yield the kernel of every call, and of every call among their parameters."""
    for item in calls:
        if isinstance(item, Call):
            yield item.code
            yield from codes_of(item.parameters)
        elif isinstance(item, tuple):
            yield from codes_of(item)


class Program:
    """The tables for running `calls` in order, in one copy for each thread.

    A parameter becomes one word: an int is itself, a float its float32 bits, and an `Address` or
    array the address. A tuple becomes the address of its own words, and a call that of the words
    (code, parameters, begin, end, chunks). A thread's table starts with the address of the tuple
    (number of calls, *calls). The copies differ in their `PerThread` addresses.
    """

    def __init__(
        self,
        calls: Sequence[Call],
        threads: int,
        code_addresses: Mapping[Code, int],
        resolve: Callable[[Any], int],
    ) -> None:
        self.calls = tuple(call for call in calls if call.units)  # Keeps their arrays alive.
        self.threads = threads
        self.is_parallel = any(self._chunks(call) > 1 for call in self.calls)
        self._code_addresses = code_addresses
        self._words = [0]
        self._placed: dict[int, tuple[Any, int]] = {}
        self._uses: dict[Hashable, list[int]] = defaultdict(list)
        self._thread_strides: dict[int, int] = {}
        self._write(0, (len(self.calls), *self.calls))

        self.tables = np.tile(np.array(self._words, np.int64), (threads, 1))
        own_words = self._uses.pop(self)
        self.tables[:, own_words] += self.tables.ctypes.data
        self._thread_strides.update(dict.fromkeys(own_words, self.tables.strides[0]))
        strides = np.outer(np.arange(threads), list(self._thread_strides.values()))
        self.tables[:, list(self._thread_strides)] += strides
        self._positions = {base: np.array(words) for base, words in self._uses.items()}
        self._offsets = {base: self.tables[:, words] for base, words in self._positions.items()}
        self._bound: dict[Any, int | None] = dict.fromkeys(self._positions)
        for base in self._positions:
            self.bind(base, resolve(base))
        del self._words, self._placed, self._uses, self._thread_strides

    @property
    def bases(self) -> Iterable[Any]:
        """The memory, arrays aside, that the calls refer to."""
        return self._bound.keys()

    def bind(self, base: Hashable, address: int) -> None:
        """Point every use of `base` at `address`."""
        if address != self._bound[base]:
            self._bound[base] = None  # An interrupt must not leave a stale address looking right.
            self.tables[:, self._positions[base]] = self._offsets[base] + address
            self._bound[base] = address

    def _chunks(self, call: Call) -> int:
        if self.threads == 1:
            return 1
        chunks = min(int(call.cycles / _SMALLEST_CHUNK_CYCLES), _CHUNKS_PER_THREAD * self.threads)
        if chunks > self.threads:
            chunks -= chunks % self.threads
        return max(min(chunks, len(call.units)), 1)

    def _place(self, item: Call | tuple[Any, ...]) -> int:
        """Append the words of a call or tuple, once, and return the position of the first."""
        if id(item) not in self._placed:
            fields = item
            if isinstance(item, Call):
                code, units = self._code_addresses[item.code], item.units
                fields = (code, item.parameters, units.start, units.stop, self._chunks(item))
            assert isinstance(fields, tuple)
            start = len(self._words)
            self._placed[id(item)] = item, start
            self._words += [0] * len(fields)
            for position, field in enumerate(fields, start):
                self._write(position, field)
        return self._placed[id(item)][1]

    def _write(self, position: int, field: Any) -> None:
        if isinstance(field, int | np.integer):
            self._words[position] += int(field)
        elif isinstance(field, Address):
            self._words[position] += field.offset
            self._write(position, field.base)
        elif isinstance(field, float | np.floating):
            self._words[position] = struct.unpack("<I", np.float32(field).tobytes())[0]
        elif isinstance(field, np.ndarray):
            self._words[position] += field.ctypes.data
        elif isinstance(field, Call | tuple):
            self._words[position] = 8 * self._place(field)
            self._uses[self].append(position)
        elif isinstance(field, PerThread):
            self._thread_strides[position] = field.size
            self._write(position, field.start)
        elif field is not None:
            self._uses[field].append(position)

"""Lays a list of kernel calls out as the tables of int64 that the runner and the kernels read."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn.sizes import (
    Binding,
    Evaluation,
    OpenSize,
    Step,
    StepKind,
    at_least,
    is_known_to_be,
    maximum,
    minimum,
)
from armnn_cpuacc.jit.kernel import Call, Code

CACHE_LINE = 64
CODE, PARAMETERS, BEGIN, END, CHUNKS = range(5)  # The words of a call in a program's table.
STEP_BYTES = 8 * len(Step._fields)

# Handing a chunk to another thread costs a few hundred cycles, and moves its data between caches.
_SMALLEST_CHUNK_CYCLES = 4000
_CHUNKS_PER_THREAD = 4


@attrs.frozen(eq=False)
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


@attrs.frozen(eq=False)
class Trips:
    """A loop's parameter. It becomes the addresses of the table, of the index and of its steps."""

    index: int


def aligned_zeros(shape: int | Sequence[int], dtype: Any = np.float32) -> NDArray[Any]:
    """Return an array that starts on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, offset=-raw.ctypes.data % CACHE_LINE)


def codes_of(calls: Iterable[Any]) -> Iterator[Code]:
    """Yield the kernel of every call, and of every call among their parameters."""
    for item in calls:
        if isinstance(item, Call) and _may_run(item):
            yield item.code
            yield from codes_of(item.parameters)
        elif isinstance(item, tuple):
            yield from codes_of(item)


def _may_run(call: Call) -> bool:
    return not is_known_to_be(call.units.count * call.condition, 0)


class Program:
    """The tables for running `calls` in order, in one copy for each thread.

    A parameter becomes one word: an int is itself, a float its float32 bits, and an `Address` or
    array the address. A tuple becomes the address of its own words, and a call that of the words
    (code, parameters, begin, end, chunks). The word at `entry` is the address of the tuple
    (number of calls, *calls).

    A table is also the registers of an `Evaluation`. Its `steps` fill in each word that depends
    on an open size, on where a tensor lies or on the thread. Take them after `set_sizes` or `bind`.
    """

    def __init__(
        self,
        calls: Sequence[Call],
        threads: int,
        code_addresses: Mapping[Code, int],
        sizes: Binding,
    ) -> None:
        self.calls = tuple(filter(_may_run, calls))  # Keeps their arrays alive.
        self.threads = threads
        self.is_parallel = any(not is_known_to_be(self._chunks(call), 1) for call in self.calls)
        self._code_addresses = code_addresses
        self._evaluation = Evaluation(sizes.symbols)
        self._words = self._evaluation.registers
        self._placed: dict[int, tuple[Any, int]] = {}
        self._bases: dict[Hashable, int] = {}  # The word that holds each one's address.
        self._pointers: list[int] = []  # Words that are offsets into their own table.
        self._loops: dict[int, int] = {}  # The word for a loop's steps, by its index's register.
        self._thread, self.entry = self._append(1), self._append(1)
        self._write(self.entry, (len(self.calls), *self.calls))

        self._steps = {loop: _as_words(steps) for loop, steps in self._evaluation.steps.items()}
        self.steps = self._steps[None]
        for loop, word in self._loops.items():
            self._words[word] = self._steps[loop].ctypes.data
        self.tables = aligned_zeros((threads, -(-len(self._words) // 8) * 8), np.int64)
        self.tables[:, : len(self._words)] = self._words
        self.tables[:, self._thread] = np.arange(threads)
        starts = self.tables.ctypes.data + self.tables.strides[0] * np.arange(threads)
        self.tables[:, self._pointers] += starts[:, None]
        del self._evaluation, self._words, self._placed, self._pointers, self._loops

    @property
    def bases(self) -> list[Any]:
        """The memory, arrays aside, that the calls refer to."""
        return [base for base in self._bases if not isinstance(base, PerThread)]

    def bind(self, bases: Sequence[Hashable], address_of: Callable[[Any], int]) -> None:
        """Say where these lie."""
        self.tables[:, [self._bases[base] for base in bases]] = list(map(address_of, bases))

    def set_sizes(self, sizes: Binding) -> None:
        self.tables[:, : len(sizes.values)] = sizes.values

    def _chunks(self, call: Call) -> int:
        if self.threads == 1:
            return 1
        most = _CHUNKS_PER_THREAD * self.threads
        chunks = minimum(call.cycles // _SMALLEST_CHUNK_CYCLES, most)
        chunks -= chunks % self.threads * at_least(chunks, self.threads)
        return maximum(minimum(chunks, call.units.count), 1)

    def _append(self, count: int) -> int:
        """Add words to the table, and return the position of the first."""
        self._words += [0] * count
        return len(self._words) - count

    def _place(self, item: Call | tuple[Any, ...], is_nested: bool) -> int:
        """Append the words of a call or tuple, once, and return the position of the first."""
        if id(item) not in self._placed:
            fields = self._fields_of(item, is_nested) if isinstance(item, Call) else item
            start = self._append(len(fields))
            self._placed[id(item)] = item, start
            for position, field in enumerate(fields, start):
                self._write(position, field, is_nested or isinstance(item, Call))
        return self._placed[id(item)][1]

    def _fields_of(self, call: Call, is_nested: bool) -> tuple[Any, ...]:
        if not _may_run(call):
            return (0,) * 5
        count = call.units.count * call.condition
        chunks = 1 if is_nested else self._chunks(call)
        if self.threads > 1 and not is_nested:
            chunks = maximum(minimum(chunks, count), 0)  # With none, every thread passes it by.
        code, start = self._code_addresses[call.code], call.units.start
        return code, call.parameters, start, start + count, chunks

    def _write(self, position: int, field: Any, is_nested: bool = False) -> None:
        if isinstance(field, int | np.integer):
            self._words[position] = int(field)
        elif isinstance(field, OpenSize):
            self._add_step(position, self._evaluation.register_of(0), field)
        elif isinstance(field, float | np.floating):
            self._words[position] = struct.unpack("<I", np.float32(field).tobytes())[0]
        elif isinstance(field, np.ndarray):
            self._words[position] = field.ctypes.data
        elif isinstance(field, Call | tuple):
            self._point(position, self._place(field, is_nested))
        elif isinstance(field, Trips):
            start, index = self._append(3), self._evaluation.register_of(field.index)
            self._point(position, start)
            self._point(start, 0)
            self._point(start + 1, index)
            self._loops[index] = start + 2
        elif field is not None:
            address = field if isinstance(field, Address) else Address(field)
            self._add_step(position, self._word_of(address.base), address.offset)

    def _point(self, position: int, at: int) -> None:
        self._words[position] = 8 * at
        self._pointers.append(position)

    def _word_of(self, base: Any) -> int:
        """The position of a word that holds the address of `base`."""
        if isinstance(base, np.ndarray | tuple):
            word = self._append(1)
            self._write(word, base)
            return word
        if base not in self._bases:
            word = self._append(1)
            if isinstance(base, PerThread):
                word_of_start = self._append(1)
                self._write(word_of_start, base.start)
                size = self._evaluation.register_of(base.size)
                step = Step(StepKind.MULTIPLY_ADD, word, self._thread, size, word_of_start)
                self._evaluation.steps[None].append(step)
            self._bases[base] = word
        return self._bases[base]

    def _add_step(self, position: int, word: int, size: Any) -> None:
        """Have `position` hold the sum of a word and a size."""
        one, added = self._evaluation.register_of(1), self._evaluation.register_of(size)
        step = Step(StepKind.MULTIPLY_ADD, position, word, one, added)
        self._evaluation.steps[self._evaluation.loop_of(size)].append(step)


def _as_words(steps: Sequence[Step]) -> NDArray[np.int64]:
    """Their number, and then each with its registers as offsets in bytes."""
    words = np.array(steps, np.int64).reshape(-1, len(Step._fields))
    words[:, 1:] *= 8
    return np.append(len(steps), words)

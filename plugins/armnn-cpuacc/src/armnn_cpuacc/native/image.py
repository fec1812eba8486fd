"""Lays a list of kernel calls out as a table of int64 that holds no address yet."""

from __future__ import annotations

import struct
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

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
    pinned,
)
from armnn_cpuacc.jit.kernel import Call, Code
from armnn_cpuacc.native.program import Address, PerThread, Trips

# Handing a chunk to another thread costs a few hundred cycles, and moves its data between caches.
_SMALLEST_CHUNK_CYCLES = 4000
_CHUNKS_PER_THREAD = 4


def _may_run(call: Call) -> bool:
    return not is_known_to_be(call.units.count * call.condition, 0)


class Image(NamedTuple):
    """The table for making calls in order, and what must be added to it to bind it to memory.

    `Tables` binds it in this process, and library/c/session.c in a compiled library.

    A parameter becomes one word: an int is itself, a float its float32 bits, and an `Address` or
    array the address. A tuple becomes the address of its own words, and a call that of the words
    (code, parameters, begin, end, chunks). The word at `entry` is the address of the tuple
    (number of calls, *calls). Each thread has a copy, with its number in the word at `thread`.

    A table is also the registers of an `Evaluation`. Its `steps` fill in each word that depends
    on an open size, on where a tensor lies or on the thread.
    """

    words: NDArray[np.int64]
    steps: NDArray[np.int64]
    thread: int
    entry: int
    call_count: int
    is_parallel: bool
    # The words that are to hold addresses, by their positions.
    pointers: Sequence[int]  # These hold offsets into their own table.
    codes: Mapping[int, Code]
    arrays: Mapping[int, NDArray[Any]]
    bases: Mapping[Any, int]  # The position for each handle.


def image_of(calls: Sequence[Call], threads: int, sizes: Binding) -> Image:
    return _Builder(threads, sizes).build(tuple(filter(_may_run, calls)))


class _Builder:
    def __init__(self, threads: int, sizes: Binding) -> None:
        self._threads, self._has_symbols = threads, bool(sizes.symbols)
        self._evaluation = Evaluation(sizes.symbols)
        self._words = self._evaluation.registers
        self._pointers: list[int] = []
        self._codes: dict[int, Code] = {}
        self._arrays: dict[int, NDArray[Any]] = {}
        self._bases: dict[Hashable, int] = {}
        self._placed: dict[int, tuple[Any, int]] = {}
        self._per_thread: dict[Hashable, int] = {}
        self._loops: dict[int, int] = {}  # The word for a loop's steps, by its index's register.
        self._thread = self._append(1)

    def build(self, calls: Sequence[Call]) -> Image:
        entry = self._append(1)
        self._write(entry, (len(calls), *calls))
        self._append(-len(self._words) % 8)  # Each thread's copy starts on a cache line.
        steps = self._evaluation.steps
        loops = {word: as_words(steps[loop]) for loop, word in self._loops.items()}
        return Image(
            np.array(self._words, np.int64),
            as_words(steps[None]),
            self._thread,
            entry,
            len(calls),
            any(not is_known_to_be(self._chunks(call), 1) for call in calls),
            self._pointers,
            self._codes,
            self._arrays | loops,
            self._bases,
        )

    def _chunks(self, call: Call) -> int:
        if self._threads == 1:
            return 1
        most = _CHUNKS_PER_THREAD * self._threads
        chunks = minimum(call.cycles // _SMALLEST_CHUNK_CYCLES, most)
        chunks -= chunks % self._threads * at_least(chunks, self._threads)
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
        if self._threads > 1 and not is_nested:
            chunks = maximum(minimum(chunks, count), 0)  # With none, every thread passes it by.
        start = call.units.start
        return call.code, call.parameters, start, start + count, chunks

    def _write(self, position: int, field: Any, is_nested: bool = False) -> None:
        if isinstance(field, int | np.integer):
            self._words[position] = int(field)
        elif isinstance(field, OpenSize):
            self._add_step(position, self._evaluation.register_of(0), field)
        elif isinstance(field, float | np.floating):
            self._words[position] = struct.unpack("<I", np.float32(field).tobytes())[0]
        elif isinstance(field, np.ndarray):
            self._arrays[position] = field
        elif isinstance(field, Code):
            # A size in a variant is compiled in, so an open one holds the plan to its value.
            self._codes[position] = pinned(field) if self._has_symbols else field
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
        if isinstance(base, PerThread):
            return self._word_of_own_part(base)
        if base not in self._bases:
            self._bases[base] = self._append(1)
        return self._bases[base]

    def _word_of_own_part(self, memory: PerThread) -> int:
        if memory not in self._per_thread:
            word, start = self._append(1), self._append(1)
            self._write(start, memory.start)
            size = self._evaluation.register_of(memory.size)
            step = Step(StepKind.MULTIPLY_ADD, word, self._thread, size, start)
            self._evaluation.steps[None].append(step)
            self._per_thread[memory] = word
        return self._per_thread[memory]

    def _add_step(self, position: int, word: int, size: Any) -> None:
        """Have `position` hold the sum of a word and a size."""
        one, added = self._evaluation.register_of(1), self._evaluation.register_of(size)
        step = Step(StepKind.MULTIPLY_ADD, position, word, one, added)
        self._evaluation.steps[self._evaluation.loop_of(size)].append(step)


def as_words(steps: Sequence[Step]) -> NDArray[np.int64]:
    """Their number, and then each with its registers as offsets in bytes."""
    words = np.array(steps, np.int64).reshape(-1, len(Step._fields))
    words[:, 1:] *= 8
    return np.append(len(steps), words)

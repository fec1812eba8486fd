"""The arguments of many launches in one table, which follows open sizes and moving memory."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from armnn.graph import Tensor
from armnn.sizes import Binding, Evaluation, is_open
from armnn_gpuacc.device.library import set_argument
from armnn_gpuacc.execution.places import Location
from armnn_gpuacc.launch import Divisor, Launch, Number, as_bytes, numbers_of

WORD = 8  # In bytes. Each argument starts a word.


class Parameter(NamedTuple):
    """Where one of a kernel's arguments is in its row. A buffer's word stays empty."""

    start: int
    size: int
    buffer: Location | None = None
    varies: bool = False


def layout(launch: Launch) -> list[tuple[int, int]]:
    """The first byte and the size of each of the kernel's arguments. Word 0 is left free."""
    sizes: list[int] = []
    for argument in launch.arguments:
        if isinstance(argument, Tensor):
            sizes += (WORD, WORD)
        else:
            sizes.append(sum(12 if type(x) is Divisor else 4 for x in numbers_of(argument)))
    starts = itertools.accumulate((size + -size % WORD for size in sizes), initial=WORD)
    return list(zip(starts, sizes, strict=False))


class ArgumentTable:
    """A row for each launch. `ranges` has their global sizes, and is what the driver reads."""

    def __init__(
        self, launches: Sequence[tuple[Launch, Callable[[Tensor], Location]]], sizes: Binding
    ) -> None:
        layouts = [layout(launch) for launch, _ in launches]
        width = max(sum(spans[-1]) for spans in layouts) // WORD + 1
        self.words = np.zeros((len(launches), width), np.uint64)
        self.ranges = np.zeros(len(launches), np.uintp)
        self.parameters: list[list[Parameter]] = []
        self.has_changed = True  # Its reader resets this.
        self._bytes, self._address = self.words.view(np.uint8), self.words.ctypes.data
        self._offsets: defaultdict[Location, list[tuple[int, int]]] = defaultdict(list)
        self._ints: list[tuple[int, int]] = []  # Each open size, and its index as an int32.
        self._divisors: list[tuple[int, int]] = []
        for row, (launch, place_of) in enumerate(launches):
            self.parameters.append(self._fill(row, launch, iter(layouts[row]), place_of))
        self._moving = [place for place in self._offsets if place.moves]
        ranges = [launch.global_size[0] for launch, _ in launches]
        opened = [size for size, _ in (*self._ints, *self._divisors)]
        self._evaluation = Evaluation(sizes.symbols, [*ranges, *opened])
        self._int_indices = np.array([index for _, index in self._ints], np.intp)
        self._divisor_indices = np.add.outer([index for _, index in self._divisors], range(3))

    def resize(self, sizes: Binding) -> bool:
        """Take other sizes, and tell whether any buffer that is not expected to has changed."""
        values, ints = iter(self._evaluation(sizes.values)), self.words.view(np.int32).reshape(-1)
        self.ranges[:] = list(itertools.islice(values, len(self.ranges)))
        ints[self._int_indices] = np.array(list(itertools.islice(values, len(self._ints))))
        if divisors := list(values):
            spelt = {value: bytes(Divisor(value)) for value in set(divisors)}
            triples = np.frombuffer(b"".join(map(spelt.__getitem__, divisors)), np.int32)
            ints[self._divisor_indices] = triples.reshape(-1, 3)
        self.has_changed = True
        return any([self._follow(place, sizes) and not place.moves for place in self._offsets])  # noqa: C419

    def follow_moves(self, sizes: Binding) -> set[Location]:
        """Look again at the inputs and outputs, and give those that are somewhere else now."""
        return {place for place in self._moving if place.is_stale and self._follow(place, sizes)}

    def set_arguments(self, kernel: cl.Kernel, row: int, *, all_of_them: bool) -> None:
        address = self._address + row * self.words.strides[0]
        for position, (start, size, place, varies) in enumerate(self.parameters[row]):
            if not (varies or all_of_them):
                continue
            if place:
                kernel.set_arg(position, place.buffer)
            else:
                set_argument(kernel, position, address + start, size)

    def _follow(self, place: Location, sizes: Binding) -> bool:
        before = place.offset
        has_moved = place.update(sizes)
        if place.offset != before:
            self.has_changed = True
            for word in self._offsets[place]:
                self.words[word] = place.offset
        return has_moved

    def _fill(
        self,
        row: int,
        launch: Launch,
        spans: Iterator[tuple[int, int]],
        place_of: Callable[[Tensor], Location],
    ) -> list[Parameter]:
        parameters = []
        for argument in launch.arguments:
            if isinstance(argument, Tensor):
                place = place_of(argument)
                parameters.append(Parameter(*next(spans), place, place.moves))
                parameters.append(Parameter(*next(spans), None, place.moves or place.slides))
                self._offsets[place].append((row, parameters[-1].start // WORD))
            else:
                start, size = next(spans)
                count = len(self._ints) + len(self._divisors)
                self._write(row, start, list(numbers_of(argument)))
                varies = len(self._ints) + len(self._divisors) > count
                parameters.append(Parameter(start, size, None, varies))
        return parameters

    def _write(self, row: int, start: int, numbers: Sequence[Number]) -> None:
        spelt = bytearray()
        for number in numbers:
            size: Any = number.value if isinstance(number, Divisor) else number
            if is_open(size):
                index = (row * self._bytes.shape[1] + start + len(spelt)) // 4
                (self._ints if size is number else self._divisors).append((size, index))
                spelt += as_bytes(0 if size is number else Divisor(1))
            else:
                spelt += as_bytes(number)
        self._bytes[row, start : start + len(spelt)] = np.frombuffer(spelt, np.uint8)

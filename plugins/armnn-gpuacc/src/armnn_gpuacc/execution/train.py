"""Running many small launches as one, on NVIDIA, whose OpenCL has no graphs.

A launch costs its host 7 us or more, which is longer than most layers of a small batch take. So the
kernels of a partition become branches of one program, kernels/train.cl, and a run of launches
becomes the cars of a train. A car starts about as soon after the last as a CUDA graph's node does.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyopencl as cl

from armnn.errors import BackendError
from armnn.sizes import is_open
from armnn_gpuacc.device import Stream
from armnn_gpuacc.device.programs import Programs
from armnn_gpuacc.device.splicing import with_splices
from armnn_gpuacc.execution.arguments import WORD, ArgumentTable, layout
from armnn_gpuacc.execution.command import Command
from armnn_gpuacc.execution.places import Place
from armnn_gpuacc.execution.ptx import Block, as_block
from armnn_gpuacc.launch import Launch, Target, for_hopper, read_source, with_most_registers

_ITEMS, _REGISTERS = 256, 128  # So two work-groups fit a unit.
_GROUPS_PER_UNIT = 2  # A car of more would take two turns, and cost more than a launch.
_FEWEST_CARS, _MOST_CARS, _BUFFERS = 3, 48, 32  # Each buffer adds to the cost of a launch.
_ROW_BITS = 16


class Railway:
    """Makes trains of the rows of one table. `limits` has the largest range of each as a car."""

    def __init__(self, launches: Sequence[Launch], table: ArgumentTable, stream: Stream) -> None:
        self.table, self._stream, device = table, stream, stream.device
        self.items = np.array([launch.local_size[0] for launch in launches], np.uintp)
        self.limits = self.items * (_GROUPS_PER_UNIT * device.info.max_compute_units)
        target = device.target
        kinds: dict[tuple[Block, int], int] = {}
        blocks: dict[Hashable, Block | None] = {}
        for row, launch in enumerate(launches):
            (size,), (items,) = launch.global_size, launch.local_size
            key = launch.source, launch.kernel, items
            is_small = launch.is_light and (is_open(size) or size <= self.limits[row])
            if is_small and key not in blocks:
                blocks[key] = _as_car(launch, device.programs, target)
            if is_small and (block := blocks[key]):
                table.words[row, 0] = kinds.setdefault((block, items), len(kinds))
            else:
                self.limits[row] = 0
        self.program = None
        if np.count_nonzero(self.limits) >= _FEWEST_CARS and len(launches) < 2**_ROW_BITS:
            with suppress(BackendError):  # Each launch still runs by itself.
                self.program = device.programs.build(_source(kinds, target))
        if self.program is None:
            self.limits[:] = 0
        self.words = cl.Buffer(device.context, cl.mem_flags.READ_ONLY, table.words.nbytes)
        self.finished = self.new_buffer(np.zeros(1, np.uint32))

    def trains(self, rows: Sequence[int]) -> Iterator[Sequence[int]]:
        """Cut a run of small launches into trains, and into single ones where too few are left."""
        cars: list[int] = []
        owners: set[Hashable] = set()
        for row in rows:
            own = {x.buffer.owner for x in self.table.parameters[row] if x.buffer}
            if cars and (len(cars) == _MOST_CARS or len(owners | own) > _BUFFERS):
                yield from _whole_or_single(cars)
                cars, owners = [], set()
            cars.append(row)
            owners |= own
        yield from _whole_or_single(cars)

    def send_table(self) -> None:
        if self.program and self.table.has_changed:
            self.table.has_changed, stream = False, self._stream
            copy = cl.enqueue_copy(stream.queue, self.words, self.table.words, is_blocking=False)
            stream.copies.append(copy)

    def new_buffer(self, array: np.typing.NDArray[np.generic]) -> cl.Buffer:
        return cl.Buffer(self._stream.device.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


class Train(Command):
    def __init__(self, label: str, railway: Railway, rows: Sequence[int]) -> None:
        assert railway.program
        table, kernel = railway.table, cl.Kernel(railway.program, "train")
        super().__init__(label, kernel, table, rows, np.zeros(1, np.uintp), _ITEMS)
        self._rows, self._items = np.array(rows, np.uintp), railway.items[list(rows)]
        # Like the table, but with the number from 1 of the buffer that each word stands for.
        slots = np.zeros((len(rows), table.words.shape[1]), np.uint8)
        owners: dict[Hashable, tuple[int, Place]] = {}
        for car, row in enumerate(rows):
            for start, _, place, _ in table.parameters[row]:
                if place:
                    slot, _ = owners.setdefault(place.owner, (len(owners), place))
                    slots[car, start // WORD] = slot + 1
        self._places = [place for _, place in owners.values()]
        self._slots = railway.new_buffer(slots)
        shared = railway.words, self._slots, railway.finished, np.int32(slots.shape[1])
        for position, value in enumerate([*[None] * _BUFFERS, *shared]):
            kernel.set_arg(position, value)

    def update(self, *, all_of_them: bool = False) -> None:
        for position, place in enumerate(self._places):
            if place.moves or all_of_them:
                self.kernel.set_arg(position, place.buffer)
        groups = self.table.ranges[self._rows] // self._items
        ends, cars = groups.cumsum(), np.full(_MOST_CARS, 2**32 - 1, np.uint32)
        cars[: len(groups)] = (ends - groups) << _ROW_BITS | self._rows
        self.size[0] = ends[-1] * _ITEMS
        self.kernel.set_arg(_BUFFERS + 4, cars)


def _whole_or_single(rows: Sequence[int]) -> list[Sequence[int]]:
    return [rows] if len(rows) >= _FEWEST_CARS else [[row] for row in rows]


def _as_car(launch: Launch, programs: Programs, target: Target) -> Block | None:
    (items,), spans = launch.local_size, layout(launch)
    if items > _ITEMS or sum(spans[-1]) > _ITEMS * WORD:
        return None
    ptx = programs.binary(programs.build(launch.source)).decode(errors="replace")
    block = as_block(ptx, launch.kernel, [start for start, _ in spans], items)
    return block if block and block.local_bytes <= target.roomy_local_bytes else None


def _source(kinds: Mapping[tuple[Block, int], int], target: Target) -> str:
    defines = {
        **for_hopper(target.hopper),
        "ITEMS": _ITEMS,
        "MOST_CARS": _MOST_CARS,
        "ROW_BITS": _ROW_BITS,
        "LOCAL_BYTES": max(16, *(block.local_bytes for block, _ in kinds)),
        "BUFFERS(X)": " ".join(f"X({number})" for number in range(_BUFFERS)),
        "CARS": " ".join(f"CAR({number}, {items})" for (_, items), number in kinds.items()),
    }
    lines = (f"#define {name} {value}" for name, value in defines.items() if value)
    source = with_most_registers("\n".join([*lines, read_source("train.cl")]), _REGISTERS)
    return with_splices(source, [block.text for block, _ in kinds])

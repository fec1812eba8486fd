"""Running many small launches as one, on NVIDIA, whose OpenCL has no graphs.

A launch costs its host 7 us or more, which is longer than most layers of a small batch take. So the
kernels of a partition become branches of one program, kernels/megakernel.cl, and a run of launches
becomes the members of one launch of that. Each starts about as soon after the last as a CUDA
graph's node does.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyopencl as cl

from armnn.errors import BackendError
from armnn.sizes import is_open
from armnn_gpuacc.device import Stream
from armnn_gpuacc.device.library import set_argument
from armnn_gpuacc.device.programs import Programs
from armnn_gpuacc.device.splicing import with_splices
from armnn_gpuacc.execution.arguments import WORD, ArgumentTable, layout
from armnn_gpuacc.execution.command import Command
from armnn_gpuacc.execution.places import Location
from armnn_gpuacc.execution.ptx import InlinedKernel, inlined
from armnn_gpuacc.launch import Launch, Target, for_hopper, read_source, with_most_registers

_ITEMS, _REGISTERS = 256, 128  # So two work-groups fit a unit.
_GROUPS_PER_UNIT = 2  # A member of more would take two turns, and cost more than a launch.
_FEWEST_MEMBERS, _MOST_MEMBERS, _BUFFERS = 3, 48, 32  # Each buffer adds to the cost of a launch.
_ROW_BITS = 16


class MegakernelProgram:
    """Merges the rows of one table. `limits` has the largest range that each may have for that."""

    def __init__(self, launches: Sequence[Launch], table: ArgumentTable, stream: Stream) -> None:
        self.table, self._stream, device = table, stream, stream.device
        self.items = np.array([launch.local_size[0] for launch in launches], np.uintp)
        self.limits = self.items * (_GROUPS_PER_UNIT * device.info.max_compute_units)
        target = device.target
        kinds: dict[tuple[InlinedKernel, int], int] = {}
        blocks: dict[Hashable, InlinedKernel | None] = {}
        for row, launch in enumerate(launches):
            (size,), (items,) = launch.global_size, launch.local_size
            key = launch.source, launch.kernel, items
            is_small = launch.can_merge and (is_open(size) or size <= self.limits[row])
            if is_small and key not in blocks:
                blocks[key] = _as_member(launch, device.programs, target)
            if is_small and (block := blocks[key]):
                table.words[row, 0] = kinds.setdefault((block, items), len(kinds))
            else:
                self.limits[row] = 0
        self.program = None
        if np.count_nonzero(self.limits) >= _FEWEST_MEMBERS and len(launches) < 2**_ROW_BITS:
            with suppress(BackendError):  # Each launch still runs by itself.
                self.program = device.programs.build(_source(kinds, target))
        if self.program is None:
            self.limits[:] = 0
        self.words = cl.Buffer(device.context, cl.mem_flags.READ_ONLY, table.words.nbytes)
        self.finished = self.new_buffer(np.zeros(1, np.uint32))

    def groups_of(self, rows: Sequence[int]) -> Iterator[Sequence[int]]:
        """Cut a run of small launches into those of each megakernel, or else into single ones."""
        members: list[int] = []
        owners: set[Hashable] = set()
        for row in rows:
            own = {x.buffer.owner for x in self.table.parameters[row] if x.buffer}
            if members and (len(members) == _MOST_MEMBERS or len(owners | own) > _BUFFERS):
                yield from _whole_or_single(members)
                members, owners = [], set()
            members.append(row)
            owners |= own
        yield from _whole_or_single(members)

    def send_table(self) -> None:
        if self.program and self.table.has_changed:
            self.table.has_changed = False
            self._stream.write(self.words, 0, self.table.words)

    def new_buffer(self, array: np.typing.NDArray[np.generic]) -> cl.Buffer:
        return cl.Buffer(self._stream.device.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


class Megakernel(Command):
    def __init__(self, label: str, merger: MegakernelProgram, rows: Sequence[int]) -> None:
        assert merger.program
        table, kernel = merger.table, cl.Kernel(merger.program, "megakernel")
        super().__init__(label, kernel, table, rows, np.zeros(1, np.uintp), _ITEMS)
        self._rows, self._items = np.array(rows, np.uintp), merger.items[list(rows)]
        # Like the table, but with the number from 1 of the buffer that each word stands for.
        slots = np.zeros((len(rows), table.words.shape[1]), np.uint8)
        owners: dict[Hashable, tuple[int, Location]] = {}
        for member, row in enumerate(rows):
            for start, _, place, _ in table.parameters[row]:
                if place:
                    slot, _ = owners.setdefault(place.owner, (len(owners), place))
                    slots[member, start // WORD] = slot + 1
        self._places = [place for _, place in owners.values()]
        self._slots = merger.new_buffer(slots)
        shared = merger.words, self._slots, merger.finished, np.int32(slots.shape[1])
        for position, value in enumerate([*[None] * _BUFFERS, *shared]):
            kernel.set_arg(position, value)

    def update(self, *, all_of_them: bool = False) -> None:
        for position, place in enumerate(self._places):
            if place.moves or all_of_them:
                self.kernel.set_arg(position, place.buffer)
        groups = self.table.ranges[self._rows] // self._items
        ends, members = groups.cumsum(), np.full(_MOST_MEMBERS, 2**32 - 1, np.uint32)
        members[: len(groups)] = (ends - groups) << _ROW_BITS | self._rows
        self.size[0] = ends[-1] * _ITEMS
        set_argument(self.kernel, _BUFFERS + 4, members.ctypes.data, members.nbytes)


def _whole_or_single(rows: Sequence[int]) -> list[Sequence[int]]:
    return [rows] if len(rows) >= _FEWEST_MEMBERS else [[row] for row in rows]


def _as_member(launch: Launch, programs: Programs, target: Target) -> InlinedKernel | None:
    (items,), spans = launch.local_size, layout(launch)
    if items > _ITEMS or sum(spans[-1]) > _ITEMS * WORD:
        return None
    ptx = programs.binary(programs.build(launch.source)).decode(errors="replace")
    block = inlined(ptx, launch.kernel, [start for start, _ in spans], items)
    return block if block and block.local_bytes <= target.usable_local_bytes else None


def _source(kinds: Mapping[tuple[InlinedKernel, int], int], target: Target) -> str:
    defines = {
        **for_hopper(target.hopper),
        "ITEMS": _ITEMS,
        "MOST_MEMBERS": _MOST_MEMBERS,
        "ROW_BITS": _ROW_BITS,
        "LOCAL_BYTES": max(16, *(block.local_bytes for block, _ in kinds)),
        "BUFFERS(X)": " ".join(f"X({number})" for number in range(_BUFFERS)),
        "MEMBERS": " ".join(f"MEMBER({kind}, {items})" for (_, items), kind in kinds.items()),
    }
    lines = (f"#define {name} {value}" for name, value in defines.items() if value)
    source = with_most_registers("\n".join([*lines, read_source("megakernel.cl")]), _REGISTERS)
    return with_splices(source, [block.text for block, _ in kinds])

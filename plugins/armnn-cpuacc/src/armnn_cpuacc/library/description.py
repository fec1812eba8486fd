"""A library's model as the C data that c/description.h declares."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from armnn.backend import Library, LibraryPlan, LibraryPort, TensorHandle
from armnn.graph import Constant, Tensor
from armnn.sizes import Evaluation, round_up
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.library.source import array, string, struct
from armnn_cpuacc.native.fault import Fault
from armnn_cpuacc.native.image import as_words
from armnn_cpuacc.native.program import CACHE_LINE
from armnn_cpuacc.native.relocation import Constants, relocatable


def _pointer(constants: Constants, values: Any, dtype: DTypeLike | None = None) -> str:
    return f"AT({constants.offset(np.asarray(values, dtype))})"


def describe(library: Library, constants: Constants, codes: Sequence[Code]) -> str:
    """Return the initialiser of `struct description`. A table names a kernel by its position."""
    ranges = [sizes for port in library.inputs for sizes in port.ranges]
    dimensions = (
        struct(step=sizes.step, tie=tie) for sizes, tie in zip(ranges, library.ties, strict=True)
    )
    schedules = (
        _schedule(threads, [_PlanStruct(plan, library, constants, codes) for plan in plans])
        for threads, plans in library.plans.items()
    )
    sizes = (round_up(_nbytes(each), CACHE_LINE) for each in library.variables)
    *starts, state_bytes = itertools.accumulate(sizes, initial=0)
    variables = map(_variable, library.variables, starts, itertools.repeat(constants))
    return struct(
        inputs=array("model_tensor", (_tensor(port, constants) for port in library.inputs)),
        outputs=array("model_tensor", (_tensor(port, constants) for port in library.outputs)),
        dimensions=array("struct dimension", dimensions),
        variables=array("struct variable", variables),
        state_bytes=state_bytes,
        schedules=array("struct schedule", schedules),
        schedule_count=len(library.plans),
    )


def _nbytes(constant: Constant) -> int:
    return math.prod(constant.shape) * constant.dtype.itemsize


def _variable(initial: Constant, offset: int, constants: Constants) -> str:
    value = initial.read()
    is_zero = not value.reshape(-1).view(np.uint8).any()
    contents = "NULL" if is_zero else _pointer(constants, value)
    return struct(offset=offset, bytes=value.nbytes, initial=contents)


def _tensor(port: LibraryPort, constants: Constants) -> str:
    info, quantization = port.info, port.info.quantization
    largest = [sizes[-1] for sizes in port.ranges]
    fields = {
        "name": string(port.name),
        "type": f"MODEL_{info.dtype.name.upper()}",
        "element_size": info.dtype.itemsize,
        "rank": len(port.ranges),
        "shape": _pointer(constants, [-1 if n is None else n for n in info.shape or ()], np.int64),
        "min_shape": _pointer(constants, [sizes.start for sizes in port.ranges], np.int64),
        "max_shape": _pointer(constants, largest, np.int64),
        "max_bytes": math.prod(largest) * info.dtype.itemsize,
        "quantized_axis": -1,
    }
    if quantization:
        count = len(quantization.scales)
        zero_points = np.broadcast_to(quantization.zero_points, count).tolist()
        fields |= {
            "scale_count": count,
            "scales": _pointer(constants, quantization.scales, np.float32),
            "zero_points": _pointer(constants, zero_points, np.int64),
            "quantized_axis": -1 if quantization.axis is None else quantization.axis,
        }
    return struct(**fields)


def _schedule(threads: int, plans: Sequence[_PlanStruct]) -> str:
    return struct(
        threads=threads,
        plans=array("struct plan", (plan.initialiser for plan in plans)),
        plan_count=len(plans),
        most_sizes=max(plan.size_count for plan in plans),
        most_words=max(len(plan.image.words) for plan in plans),
        most_calls=max(plan.image.call_count for plan in plans),
        arena_bytes=max(plan.arena_bytes for plan in plans),
    )


class _PlanStruct:
    """A `struct plan`."""

    def __init__(
        self, plan: LibraryPlan, library: Library, constants: Constants, codes: Sequence[Code]
    ) -> None:
        self._plan, self._library, self._constants = plan, library, constants
        self.image, faults = plan.linked
        words, relocations, offsets = relocatable(
            self.image, faults, plan.offsets, plan.arena_bytes, codes, constants
        )
        self.arena_bytes = offsets.stop
        self._sizes = Evaluation(plan.sizes.symbols)
        ports = array("struct port", self._ports())
        exclusions = [
            struct(size=self._sizes.register_of(size), low=f"{low}LL", high=f"{high}LL")
            for size, low, high in plan.exclusions
        ]
        self.size_count = len(self._sizes.registers)
        self.initialiser = struct(
            sizes=_pointer(constants, self._sizes.registers, np.int64),
            size_count=self.size_count,
            size_steps=_pointer(constants, as_words(self._sizes.steps[None])),
            sources=_pointer(constants, plan.sources, np.int32),
            symbol_count=len(plan.sources),
            exclusions=array("struct exclusion", exclusions),
            exclusion_count=len(exclusions),
            ports=ports,
            words=_pointer(constants, words),
            word_count=len(words),
            steps=_pointer(constants, self.image.steps),
            relocations=_pointer(constants, relocations, np.uint32),
            relocation_count=len(relocations),
            thread_word=self.image.thread,
            entry_word=self.image.entry,
            is_parallel=int(self.image.is_parallel),
            faults=array("struct fault", map(_fault, faults, offsets)),
            fault_count=len(faults),
        )

    def _ports(self) -> Iterator[str]:
        plan = self._plan
        inputs, outputs = len(self._library.inputs), len(self._library.outputs)
        updates = dict(zip(plan.arguments[inputs:], plan.results[outputs:], strict=True))
        holders: dict[TensorHandle, int] = {}  # The first port that has each one's memory.
        for number, tensor in enumerate([*plan.arguments, *plan.results]):
            fields: dict[str, object] = {
                "bytes": self._sizes.register_of(tensor.nbytes),
                "shape": self._registers(tensor.shape),
                "element_size": tensor.dtype.itemsize,
            }
            handle = self._root(tensor)
            if handle is None:
                if number >= len(plan.arguments):
                    fields |= self._known(tensor)
            elif handle in holders:
                fields |= {"kind": "COPY_OF_PORT", "source": holders[handle]}
            else:
                holders[handle] = number
                stays = tensor in updates and self._root(updates[tensor]) is handle
                fields |= {
                    "kind": "IN_STATE" if stays else "IN_ARENA",
                    "source": number,
                    "offset": plan.offsets[handle],
                    "word": self.image.bases.get(handle, -1),
                }
            yield struct(**fields)

    def _root(self, tensor: Tensor) -> TensorHandle | None:
        handle = self._plan.handles.get(tensor)
        return handle.root if handle else None

    def _known(self, result: Tensor) -> dict[str, object]:
        if result.constant:
            return {"kind": "CONSTANT", "offset": self._constants.offset(result.value)}
        return {"kind": "SIZES", "elements": self._registers(result.sizes)}

    def _registers(self, sizes: Sequence[int]) -> str:
        return _pointer(self._constants, list(map(self._sizes.register_of, sizes)), np.int32)


def _fault(fault: Fault, offset: int) -> str:
    cause = "NULL" if "{value}" in fault.message else string(fault.message)
    return struct(offset=offset, node=string(fault.node), cause=cause)

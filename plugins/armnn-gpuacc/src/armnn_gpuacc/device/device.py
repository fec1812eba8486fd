"""A device with its context, which all the sessions on it share."""

from __future__ import annotations

import threading
from contextlib import suppress
from typing import Any

import attrs
import pyopencl as cl

from armnn.errors import BackendUnavailableError, InvalidArgumentError
from armnn.memory import HOST_ALIGNMENT
from armnn_gpuacc.device.choice import choose, is_nvidia
from armnn_gpuacc.device.errors import driver_errors
from armnn_gpuacc.device.lifetime import require_driver
from armnn_gpuacc.device.pocl import name_unknown_cpu
from armnn_gpuacc.device.programs import Programs
from armnn_gpuacc.launch import Target

# A context takes a good part of a second to make on a card, so each lasts as long as the process.
_OPENED: dict[cl.Device, Device] = {}
_OPENING = threading.Lock()


@attrs.frozen(eq=False)
class Device:
    info: cl.Device
    context: cl.Context
    queue: cl.CommandQueue
    """For work outside any run. It is the user's own, if they gave one."""
    programs: Programs
    alignment: int
    """In bytes: where a sub-buffer may start."""
    svm_capabilities: int
    shares_host_memory: bool
    overlaps_copies: bool
    """Kernels can read one part of a buffer while another queue writes the next. OpenCL does not
    promise that, so it is true only of the drivers where we have seen it work."""

    @classmethod
    def open(cls, wanted: int | str | None = None, queue: cl.CommandQueue | None = None) -> Device:
        """The device of the user's queue, in its context; or else the one that `choose` gives."""
        require_driver()
        if queue is not None:
            if not isinstance(queue, cl.CommandQueue):
                raise InvalidArgumentError(
                    f"GpuAcc's queue is a pyopencl.CommandQueue, not {type(queue).__name__}"
                )
            if wanted is not None:
                raise InvalidArgumentError("give GpuAcc a device or a queue, not both")
            return cls._of(queue)
        info = choose(wanted)
        with _OPENING:
            if info not in _OPENED:
                try:
                    _OPENED[info] = cls._of(cl.CommandQueue(cl.Context([info])))
                except cl.Error as error:
                    raise BackendUnavailableError(
                        f"{info.name} cannot be opened ({error}); it may be full or reserved"
                    ) from error
            return _OPENED[info]

    @classmethod
    def _of(cls, queue: cl.CommandQueue) -> Device:
        info, context, svm = queue.device, queue.context, 0
        name_unknown_cpu(info)
        with suppress(cl.Error):  # OpenCL 1.2 does not know the question.
            svm = info.svm_capabilities
        alignment = max(info.mem_base_addr_align // 8, HOST_ALIGNMENT)
        programs, shared = Programs(context, info), bool(info.host_unified_memory)
        return cls(info, context, queue, programs, alignment, svm, shared, is_nvidia(info))

    @property
    def is_gpu(self) -> bool:
        return bool(self.info.type & cl.device_type.GPU)

    @property
    def takes_ptx(self) -> bool:
        return is_nvidia(self.info) and self.info.compute_capability_major_nv >= 8

    @property
    def target(self) -> Target:
        info = self.info
        return Target(
            compute_units=info.max_compute_units,
            max_work_group_size=min(info.max_work_group_size, info.max_work_item_sizes[0]),
            local_memory_bytes=info.local_mem_size,
            is_gpu=self.is_gpu,
            largest_buffer=info.max_mem_alloc_size,
            has_local_memory=info.local_mem_type == cl.device_local_mem_type.LOCAL,
            exact_division=self.programs.exact_division,
            extensions=frozenset(info.extensions.split()),
            ptx=self.takes_ptx,
            hopper=self.takes_ptx and info.compute_capability_major_nv == 9,
        )

    def new_queue(self, *, profiled: bool = False) -> cl.CommandQueue:
        require_driver()
        properties: Any = cl.command_queue_properties.PROFILING_ENABLE if profiled else 0
        with driver_errors("make a command queue"):
            return cl.CommandQueue(self.context, self.info, properties)

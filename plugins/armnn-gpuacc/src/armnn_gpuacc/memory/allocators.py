"""Sources of regions. Whatever lies beneath, a region's storage is a `pyopencl.Buffer`."""

from contextlib import ExitStack, suppress
from enum import Enum, auto

import attrs
import pyopencl as cl

from armnn.memory import HostAllocator, IAllocator, ICustomAllocator, Region
from armnn_gpuacc.device import Device, driver_errors

_READ_WRITE = cl.mem_flags.READ_WRITE


class MemoryKind(Enum):
    FINE_GRAINED_SVM = auto()
    COARSE_GRAINED_SVM = auto()
    HOST_ACCESSIBLE = auto()
    DEVICE = auto()
    BORROWED = auto()  # From a custom allocator, or a caller's own.


@attrs.define(eq=False)
class ClRegion(Region):
    kind: MemoryKind = MemoryKind.BORROWED
    is_mapped: bool = False


class _DeviceAllocator(IAllocator):
    def __init__(self, device: Device) -> None:
        self.device, self.alignment = device, device.alignment
        self.largest = device.target.largest_buffer

    def _buffer(self, size: int, kind: MemoryKind) -> ClRegion:
        where = cl.mem_flags.ALLOC_HOST_PTR if kind is MemoryKind.HOST_ACCESSIBLE else 0
        with driver_errors(f"allocate {size:,} bytes"):
            buffer = cl.Buffer(self.device.context, _READ_WRITE | where, size)
        return ClRegion(buffer, size, buffer.release, kind)


class BufferAllocator(_DeviceAllocator):
    """Ordinary buffers, in the memory that is nearest to the device."""

    def allocate(self, size: int, alignment: int) -> ClRegion:
        shared = self.device.shares_host_memory
        return self._buffer(size, MemoryKind.HOST_ACCESSIBLE if shared else MemoryKind.DEVICE)


class LadderAllocator(_DeviceAllocator):
    """Memory that the host sees too: fine-grained SVM, or else coarse, or else a buffer."""

    def allocate(self, size: int, alignment: int) -> ClRegion:
        able, fine = cl.device_svm_capabilities, cl.svm_mem_flags.SVM_FINE_GRAIN_BUFFER
        for kind, capability, flags in (
            (MemoryKind.FINE_GRAINED_SVM, able.FINE_GRAIN_BUFFER, fine),
            (MemoryKind.COARSE_GRAINED_SVM, able.COARSE_GRAIN_BUFFER, 0),
        ):
            if self.device.svm_capabilities & capability:
                with suppress(cl.Error):  # Which is how PyOpenCL tells of a null pointer.
                    return self._shared(size, flags, kind)
        return self._buffer(size, MemoryKind.HOST_ACCESSIBLE)

    def _shared(self, size: int, flags: int, kind: MemoryKind) -> ClRegion:
        with ExitStack() as cleanup:
            memory = cl.SVMAllocation(self.device.context, size, 0, _READ_WRITE | flags)
            cleanup.callback(memory.release)
            buffer = memory.as_buffer(self.device.context)
            cleanup.callback(buffer.release)
            return ClRegion(buffer, size, cleanup.pop_all().close, kind)


class BorrowingAllocator(_DeviceAllocator):
    """Buffers over the host memory of a custom allocator."""

    def __init__(self, device: Device, custom: ICustomAllocator) -> None:
        super().__init__(device)
        self._host = HostAllocator(custom)

    def allocate(self, size: int, alignment: int) -> ClRegion:
        with ExitStack() as cleanup, driver_errors(f"use {size:,} bytes of the custom allocator"):
            block = self._host.allocate(size, max(alignment, self.alignment))
            cleanup.callback(block.free)
            flags = _READ_WRITE | cl.mem_flags.USE_HOST_PTR
            buffer = cl.Buffer(self.device.context, flags, hostbuf=block.storage)
            cleanup.callback(buffer.release)
            return ClRegion(buffer, size, cleanup.pop_all().close)

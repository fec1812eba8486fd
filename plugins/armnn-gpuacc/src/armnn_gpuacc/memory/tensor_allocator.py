"""A tensor's OpenCL memory: allocating it, importing it and mapping it for the host."""

from __future__ import annotations

import math
from contextlib import ExitStack
from typing import NamedTuple, cast

import numpy as np
import pyopencl as cl

from armnn.backend import Status, TensorHandle
from armnn.errors import InvalidArgumentError
from armnn.graph import Array, Shape, Tensor, refuse_if
from armnn.memory import IAllocator, MemoryGroup
from armnn.sizes import Binding
from armnn_gpuacc.device import Device, driver_errors
from armnn_gpuacc.memory.allocators import ClRegion, LadderAllocator
from armnn_gpuacc.memory.imports import misfit
from armnn_gpuacc.memory.mapping import map_bytes, unmap


class QuantizationArrays(NamedTuple):
    """On the device, for a tensor with a scale for each channel: float32 and int32."""

    scales: cl.Buffer | None = None
    offsets: cl.Buffer | None = None  # None if every zero point is 0.


class _Mapping(NamedTuple):
    array: Array
    raw: Array
    region: ClRegion


class ClTensorAllocator(TensorHandle):
    """By default on the default device, and with memory from the ladder."""

    def __init__(
        self, tensor: Tensor, device: Device | None = None, allocator: IAllocator | None = None
    ) -> None:
        self.device = device or Device.open()
        super().__init__(tensor, allocator or LadderAllocator(self.device))
        self.is_resizable, self._is_open = True, tensor.is_open
        self._shape = tensor.shape
        self._shape_sizes: Binding | None = None  # Those for which `_shape` was evaluated.
        self._mapping: _Mapping | None = None
        self._quantization = QuantizationArrays()

    @property
    def queue(self) -> cl.CommandQueue:
        return self.device.queue

    @property
    def shape(self) -> Shape:
        """In this run, as are `nbytes_now` and `offset_now`."""
        if not self._is_open:
            return self.tensor.shape
        # A run asks before its first launch, when the device is idle, and sizes seldom change.
        if self._shape_sizes is not self.sizes:
            self._shape = self.sizes.evaluate(self.tensor.shape)
            self._shape_sizes = self.sizes
        return self._shape

    @property
    def nbytes_now(self) -> int:
        return math.prod(self.shape) * self.tensor.dtype.itemsize

    @property
    def offset_now(self) -> int:
        return self.offset if type(self.offset) is int else self.sizes.evaluate(self.offset)

    def reserve(self, capacity: int) -> None:
        """Room to grow ends at the largest buffer: a larger tensor is declined."""
        super().reserve(min(capacity, self.allocator.largest))

    def data(self) -> Array | None:
        """The tensor as the host sees it, while it is mapped."""
        return self._mapping.array if self._mapping else None

    def cl_data(self) -> cl.Buffer | None:
        """A buffer that starts with the tensor, if it has memory."""
        if self.region is None:
            return None
        buffer: cl.Buffer = self.region.storage
        offset, alignment = self.offset_now, self.device.alignment
        refuse_if(
            offset % alignment,
            f"a sub-tensor {offset} bytes into its buffer cannot have one of its own: "
            f"the device needs an alignment of {alignment}",
        )
        return buffer.get_sub_region(offset, self._extent) if offset else buffer

    def quantization(self) -> QuantizationArrays:
        return self._quantization

    def set_associated_memory_group(self, group: MemoryGroup) -> None:
        refuse_if(group is None, "expected a memory group, got None")
        refuse_if(self.group not in (None, group), f"{self.tensor} is in another memory group")
        refuse_if(self.region, f"{self.tensor} already has memory")
        self.group = group

    def join(self, group: MemoryGroup) -> None:
        self.set_associated_memory_group(group)
        super().join(group)

    def extend(self, shape: Shape, coords: Shape) -> None:
        refuse_if(not self.is_resizable, f"{self.tensor} cannot grow once it is allocated")
        super().extend(shape, coords)
        self._shape_sizes = None

    def allocate(self) -> None:
        arrays = self._upload_quantization()
        super().allocate()
        self._quantization, self.is_resizable = arrays, False

    def free(self) -> None:
        super().free()
        self._quantization, self.is_resizable = QuantizationArrays(), True

    def detach(self) -> None:
        if self._mapping:
            self.unlock()
        super().detach()

    def import_memory(
        self, buffer: cl.Buffer | None, offset: int = 0, *, on_loan: bool = False
    ) -> Status:
        """Use `buffer`, from the byte `offset`, in place of any earlier memory.

        That is freed, unless the buffer is `on_loan` until `disown`. A refusal changes nothing.
        """
        if fault := misfit(buffer, offset + self.nbytes_now, self.device):
            return Status(fault)
        if self.group or self.root is not self:
            return Status(f"{self.tensor} gets its memory from a group or from its parent")
        region = ClRegion(buffer, cast("cl.Buffer", buffer).size)
        if not on_loan:
            arrays = self._upload_quantization()
            self.free()
            self._own, self._quantization, self.is_resizable = region, arrays, False
        self.attach(region, offset)
        return Status()

    def map(self, queue: cl.CommandQueue, blocking: bool = True) -> Array:
        """Unless `blocking`, the array is valid only once the queue has got that far."""
        refuse_if(self._mapping, f"{self.tensor} is already mapped")
        region, dtype = self._memory(), self.tensor.dtype
        refuse_if(region.is_mapped, f"{self.tensor}'s memory is already mapped")
        with driver_errors(f"map {self.tensor}"):
            raw = map_bytes(queue, region.storage, self.offset_now, self._extent, blocking=blocking)
        strides = [stride * dtype.itemsize for stride in self.sizes.evaluate(self.view.strides)]
        array: Array = np.ndarray(self.shape, dtype, raw, 0, strides)
        self._mapping = _Mapping(array, raw, region)
        region.is_mapped = True
        return array

    def unmap(self, queue: cl.CommandQueue, mapping: Array | None) -> None:
        """End the mapping, and wait until the device has the host's changes."""
        self._memory()
        refuse_if(not self._mapping, f"{self.tensor} is not mapped")
        refuse_if(mapping is not self.data(), f"this array is not the mapping of {self.tensor}")
        _, raw, region = cast("_Mapping", self._mapping)
        self._mapping = None
        region.is_mapped = False
        with driver_errors(f"unmap {self.tensor}"):
            unmap(queue, raw).wait()

    def lock(self) -> Array:
        return self.map(self.queue, blocking=True)

    def unlock(self) -> None:
        self.unmap(self.queue, self.data())

    def write(self, array: Array) -> None:
        with ExitStack() as cleanup:
            mapping = self.lock()
            cleanup.callback(self.unlock)
            mapping[...] = array

    def read(self, out: Array) -> None:
        with ExitStack() as cleanup:
            mapping = self.lock()
            cleanup.callback(self.unlock)
            out[...] = mapping

    @property
    def _extent(self) -> int:
        """The bytes from the first element to the end of the last, and never none."""
        steps = zip(self.shape, self.sizes.evaluate(self.view.strides), strict=True)
        last = sum((size - 1) * stride for size, stride in steps)
        return (last + 1) * self.tensor.dtype.itemsize if self.nbytes_now else 1

    def _memory(self) -> ClRegion:
        if self.region is None:
            raise InvalidArgumentError(f"{self.tensor} has no memory; allocate it first")
        return cast("ClRegion", self.region)

    def _upload_quantization(self) -> QuantizationArrays:
        quantization = self.tensor.quantization
        if not (quantization and quantization.per_channel):
            return QuantizationArrays()
        scales = np.array(quantization.scales, np.float32)
        offsets = np.broadcast_to(quantization.zero_points, scales.shape).astype(np.int32)
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        with driver_errors(f"upload the scales of {self.tensor}"):
            return QuantizationArrays(
                cl.Buffer(self.device.context, flags, hostbuf=scales),
                cl.Buffer(self.device.context, flags, hostbuf=offsets) if offsets.any() else None,
            )

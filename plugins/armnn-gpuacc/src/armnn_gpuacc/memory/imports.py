"""A caller's memory as a region: a host array, or a PyOpenCL buffer or array."""

import sys
from typing import Any, cast

import numpy as np
import pyopencl as cl
from pyopencl.tools import PooledBuffer

from armnn.backend import DeviceBuffer, HostTensor
from armnn.errors import MemoryImportError
from armnn.graph import Array, Shape, Tensor
from armnn.memory import HOST_ALIGNMENT
from armnn_gpuacc.device import Device, driver_errors
from armnn_gpuacc.memory.allocators import ClRegion

_VECTOR_BYTES = 16  # The widest load or store of any kernel.


def describe(given: Any, shape: Shape, dtype: Any) -> DeviceBuffer | None:
    buffer, offset = given, 0
    if _is_device_array(given):
        buffer, offset, shape, dtype = given.base_data, given.offset, given.shape, given.dtype
    if not isinstance(buffer, cl.Buffer | PooledBuffer):  # `over_device_memory` will say why not.
        return None if buffer is given else DeviceBuffer(given, shape, dtype)
    whole = cast("Any", buffer).associated_memobject or buffer  # They differ for a sub-buffer.
    writeable = not buffer.flags & cl.mem_flags.READ_ONLY
    return DeviceBuffer(
        given, shape, np.dtype(dtype), whole.int_ptr, buffer.offset + offset, writeable
    )


def over_host_array(array: Array, tensor: Tensor, device: Device) -> ClRegion:
    """A new buffer each time: a driver that keeps a copy would not notice the host's changes."""
    HostTensor.require_importable(array, tensor, HOST_ALIGNMENT)
    access = cl.mem_flags.READ_WRITE if array.flags.writeable else cl.mem_flags.READ_ONLY
    with driver_errors(f"import {tensor}"):
        buffer = cl.Buffer(device.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=array)
    return ClRegion(buffer, array.nbytes, buffer.release)


def over_device_memory(given: Any, tensor: Tensor, device: Device) -> tuple[ClRegion, int]:
    """The region and the offset in it, once the caller's queued work on it has finished."""
    buffer, offset = given, 0
    if _is_device_array(given):
        buffer, offset = given.base_data, given.offset
        if not given.flags.c_contiguous or offset % _VECTOR_BYTES:
            raise MemoryImportError(
                f"it must be one block with an alignment of {_VECTOR_BYTES} bytes; copy() it"
            )
    if fault := misfit(buffer, offset + tensor.nbytes, device):
        raise MemoryImportError(fault)
    with driver_errors("wait for the caller's queue"):
        device.queue.finish()
        if buffer is not given:
            given.finish()
    return ClRegion(buffer, buffer.size), offset


def misfit(buffer: object, size: int, device: Device) -> str:
    """Why `buffer` cannot hold `size` bytes for kernels on this device. Empty if it can."""
    if not isinstance(buffer, cl.Buffer | PooledBuffer):
        return f"it must be an OpenCL buffer, not {type(buffer).__name__}"
    if buffer.size < size:
        return f"the buffer has {buffer.size:,} bytes, and {size:,} are needed"
    if buffer.context != device.context:
        return (
            "the buffer belongs to another OpenCL context; load the model in that one with "
            "backend_options={'GpuAcc': {'queue': your_queue}}"
        )
    return ""


def _is_device_array(given: object) -> bool:
    arrays = sys.modules.get("pyopencl.array")  # Slow to import, and whoever has one has done so.
    return arrays is not None and isinstance(given, arrays.Array)

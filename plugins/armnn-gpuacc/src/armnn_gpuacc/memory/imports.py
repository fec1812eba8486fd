"""A caller's memory as a buffer: a host array, or a PyOpenCL buffer or array."""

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

_VECTOR_BYTES = 16  # The widest load or store of any kernel.


def describe(given: Any, shape: Shape, dtype: Any) -> DeviceBuffer | None:
    buffer, offset = given, 0
    if _is_device_array(given):
        buffer, offset, shape, dtype = given.base_data, given.offset, given.shape, given.dtype
    if not isinstance(buffer, cl.Buffer | PooledBuffer):  # `misfit` will say why not.
        return None if buffer is given else DeviceBuffer(given, shape, dtype)
    whole = cast("Any", buffer).associated_memobject or buffer  # They differ for a sub-buffer.
    writeable = not buffer.flags & cl.mem_flags.READ_ONLY
    return DeviceBuffer(
        given, shape, np.dtype(dtype), whole.int_ptr, buffer.offset + offset, writeable
    )


def over_host_array(array: Array, tensor: Tensor, device: Device) -> cl.Buffer:
    """A new buffer each time: a driver that keeps a copy would not notice the host's changes."""
    HostTensor.require_importable(array, tensor, HOST_ALIGNMENT)
    access = cl.mem_flags.READ_WRITE if array.flags.writeable else cl.mem_flags.READ_ONLY
    with driver_errors(f"import {tensor}"):
        return cl.Buffer(device.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=array)


def over_device_memory(given: Any, device: Device) -> tuple[cl.Buffer, int]:
    """The buffer and the offset in it, once the caller's queued work on it has finished."""
    buffer, offset = given, 0
    if _is_device_array(given):
        buffer, offset = given.base_data, given.offset
        if not given.flags.c_contiguous or offset % _VECTOR_BYTES:
            raise MemoryImportError(
                f"it must be one block with an alignment of {_VECTOR_BYTES} bytes; copy() it"
            )
    with driver_errors("wait for the caller's queue"):
        device.queue.finish()
        if buffer is not given:
            given.finish()
    return buffer, offset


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

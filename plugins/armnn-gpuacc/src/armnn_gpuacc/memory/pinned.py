"""Page-locked host memory, which a card reaches several times faster than the pageable kind."""

import math

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

from armnn.graph import Array, Shape, refuse_if
from armnn_gpuacc.device import Device, driver_errors
from armnn_gpuacc.memory.mapping import map_bytes


def empty(device: Device, shape: Shape, dtype: DTypeLike) -> Array:
    """An array in a buffer that stays mapped, and is freed with the array."""
    known = all(isinstance(size, int | np.integer) and size >= 0 for size in shape)
    refuse_if(not known, f"expected a shape of known sizes, got {shape}")
    size = max(math.prod(shape) * np.dtype(dtype).itemsize, 1)
    with driver_errors(f"pin {size:,} bytes of host memory"):
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
        buffer = cl.Buffer(device.context, flags, size)
        return np.ndarray(shape, dtype, map_bytes(device.queue, buffer, 0, size))


def is_pinned(array: Array) -> bool:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, cl.MemoryMap)

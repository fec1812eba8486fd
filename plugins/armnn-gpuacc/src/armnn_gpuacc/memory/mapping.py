"""Mapping a buffer. PyOpenCL's type stubs are wrong about these calls, so they are made here."""

from typing import Any, cast

import numpy as np
import pyopencl as cl

from armnn.graph import Array


def map_bytes(
    queue: cl.CommandQueue,
    buffer: cl.Buffer,
    offset: int,
    size: int,
    *,
    blocking: bool = True,
    writing: bool = True,
) -> Array:
    """The array unmaps itself when it is dropped."""
    access = cl.map_flags.READ | (cl.map_flags.WRITE if writing else 0)
    enqueue: Any = cl.enqueue_map_buffer
    array, _ = enqueue(queue, buffer, access, offset, (size,), np.uint8, is_blocking=blocking)
    return cast("Array", array)


def unmap(queue: cl.CommandQueue, mapped: Array) -> cl.Event:
    return cast("cl.MemoryMap", mapped.base).release(queue)

"""Memory that the host can address."""

import ctypes
import math
import mmap
from collections.abc import Sequence
from typing import Final

import numpy as np
from numpy.typing import DTypeLike

from armnn.errors import BackendError, InvalidArgumentError
from armnn.graph import Array
from armnn.memory.allocator import IAllocator, ICustomAllocator, Region

HOST_ALIGNMENT: Final = 64  # A cache line, and the widest vector.


def aligned_empty(
    shape: int | Sequence[int], dtype: DTypeLike = np.float32, alignment: int = mmap.PAGESIZE
) -> Array:
    """An uninitialised array that, at the default alignment, every backend can import."""
    sizes = tuple(np.atleast_1d(np.asarray(shape, object)))
    if alignment < 1 or not all(isinstance(size, int | np.integer) and size >= 0 for size in sizes):
        raise InvalidArgumentError(
            f"expected known sizes and a positive alignment, got {shape} and {alignment}"
        )
    raw = np.empty(math.prod(sizes) * np.dtype(dtype).itemsize + alignment, np.uint8)
    return np.ndarray(sizes, dtype, raw.data, -raw.ctypes.data % alignment)


class HostAllocator(IAllocator):
    """Regions whose storage is an array of bytes, from NumPy or from a custom allocator."""

    alignment = HOST_ALIGNMENT

    def __init__(self, custom: ICustomAllocator | None = None) -> None:
        self.custom = custom

    def allocate(self, size: int, alignment: int) -> Region:
        alignment = alignment or self.alignment
        if self.custom is not None:
            return _borrow(self.custom, size, alignment)
        try:
            return Region(aligned_empty(size, np.uint8, alignment), size)
        except MemoryError as error:
            raise BackendError(f"out of memory for {size:,} bytes; try a smaller input") from error


def _borrow(custom: ICustomAllocator, size: int, alignment: int) -> Region:
    request = f"the custom allocator {type(custom).__name__}, asked for {size:,} bytes,"
    try:
        address = custom.allocate(size, alignment)
    except Exception as error:
        raise BackendError(f"{request} raised {error!r}") from error
    if not isinstance(address, int | np.integer) or address <= 0:
        raise BackendError(f"{request} returned {address!r}; it must return their address")

    def release() -> None:
        try:
            custom.free(address)
        except Exception as error:
            raise BackendError(f"{request} raised {error!r} on freeing them") from error

    if address % alignment:
        release()
        raise BackendError(
            f"{request} returned the misaligned address {address:#x}; "
            f"it must return a multiple of the alignment, {alignment}"
        )
    memory = (ctypes.c_uint8 * size).from_address(int(address))
    return Region(np.ctypeslib.as_array(memory), size, release)

"""The OpenCL functions that every run calls, straight from the library that PyOpenCL uses.

PyOpenCL makes an event for each, with which a launch on an H100 takes 8.5 us instead of 6.6. A
model of short kernels is bound by that. And it takes 10 us to set an argument that is no buffer,
of which a new size brings hundreds.
"""

import ctypes
import sys
from ctypes import c_size_t, c_uint, c_void_p

from pyopencl import Kernel, _cl

from armnn_gpuacc.device.errors import backend_error

_library = ctypes.CDLL("OpenCL" if sys.platform == "win32" else _cl.__file__)

enqueue_kernel = _library.clEnqueueNDRangeKernel  # Its callers convert their arguments ahead.
enqueue_write, enqueue_read = _library.clEnqueueWriteBuffer, _library.clEnqueueReadBuffer
# The queue, the buffer, whether to block, the offset and size, the host's memory, and the events.
_COPY = c_void_p, c_void_p, c_uint, c_size_t, c_size_t, c_void_p, c_uint, c_void_p, c_void_p
enqueue_write.argtypes = enqueue_read.argtypes = _COPY

_set_argument = _library.clSetKernelArg
_set_argument.argtypes = c_void_p, c_uint, c_size_t, c_void_p


def set_argument(kernel: Kernel, position: int, address: int, size: int) -> None:
    """To the `size` bytes at `address`, which the driver copies."""
    if status := _set_argument(kernel.int_ptr, position, size, address):
        raise backend_error(status, "set its kernels' arguments")

"""The OpenCL functions that every run calls, straight from the library that PyOpenCL uses.

PyOpenCL makes an event for each, with which a launch on an H100 takes 8.5 us instead of 6.6. A
model of short kernels is bound by that.
"""

import ctypes
import sys
from ctypes import c_size_t, c_uint, c_void_p

from pyopencl import _cl

_library = ctypes.CDLL("OpenCL" if sys.platform == "win32" else _cl.__file__)

enqueue_kernel = _library.clEnqueueNDRangeKernel  # Its callers convert their arguments ahead.
enqueue_write, enqueue_read = _library.clEnqueueWriteBuffer, _library.clEnqueueReadBuffer
# The queue, the buffer, whether to block, the offset and size, the host's memory, and the events.
_COPY = c_void_p, c_void_p, c_uint, c_size_t, c_size_t, c_void_p, c_uint, c_void_p, c_void_p
enqueue_write.argtypes = enqueue_read.argtypes = _COPY

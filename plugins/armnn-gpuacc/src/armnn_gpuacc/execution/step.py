"""A kernel with its range, ready to be queued at the least cost to the host."""

import ctypes
import sys
from collections.abc import Sequence

import pyopencl as cl
from pyopencl import _cl

from armnn.backend import TensorHandle
from armnn_gpuacc.launch import Launch

# PyOpenCL makes an event for every launch, which on an H100 takes 8.5 us instead of 6.6, and a
# small model is bound by that. This is the function itself, from the library that PyOpenCL uses.
enqueue = ctypes.CDLL("OpenCL" if sys.platform == "win32" else _cl.__file__).clEnqueueNDRangeKernel


class Step:
    """`ports` are the inputs and outputs that it touches, each with the byte where it stops."""

    def __init__(
        self,
        label: str,
        launch: Launch,
        kernel: cl.Kernel,
        queue: cl.CommandQueue,
        ports: Sequence[tuple[TensorHandle, int]],
    ) -> None:
        self.label, self.launch, self.kernel, self.ports = label, launch, kernel, ports
        handles = (ctypes.c_void_p(queue.int_ptr), ctypes.c_void_p(kernel.int_ptr))
        sizes = (
            size and (ctypes.c_size_t * len(size))(*size)
            for size in (launch.global_size, launch.local_size)
        )
        self.arguments = (*handles, len(launch.global_size), None, *sizes, 0, None, None)
        """For `enqueue`, which returns a status."""

    def enqueue_with_event(self, queue: cl.CommandQueue) -> cl.Event:
        sizes = self.launch.global_size, self.launch.local_size
        return cl.enqueue_nd_range_kernel(queue, self.kernel, *sizes)

"""Timing launches on the device."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np
import pyopencl as cl

from armnn.errors import BackendError
from armnn.graph import Tensor
from armnn.sizes import round_up
from armnn_gpuacc.launch import Launch

_REPEATS = 7

# Many kernels take less time than the host takes to launch them. Queued behind this one, they run
# back to back, and their times hold no waiting for the host.
_DELAY = """
kernel void delay(global float *x, ulong offset) {
    float value = x[offset];
    for (int i = 0; i < 100000; i++) value = value * 0.5f + 1.0f;
    x[offset] = value;
}
"""


class Stopwatch:
    """Runs launches over buffers of its own. `build` gives the program for a source."""

    def __init__(
        self, context: cl.Context, device: cl.Device, build: Callable[[str], cl.Program]
    ) -> None:
        self._context, self._device, self._build = context, device, build

    def __call__(self, launches: Sequence[Launch]) -> float:
        """The median time in seconds, or infinity if the device refuses a launch."""
        profiled = cl.command_queue_properties.PROFILING_ENABLE
        queue = cl.CommandQueue(self._context, self._device, profiled)
        buffers: dict[Tensor, cl.Buffer] = {}

        def locate(tensor: Tensor) -> tuple[cl.Buffer, int]:
            if tensor not in buffers:
                buffers[tensor] = _filled(queue, tensor)
            return buffers[tensor], 0

        def bind(launch: Launch) -> Callable[[], cl.Event]:
            kernel = cl.Kernel(self._build(launch.source), launch.kernel)
            for position, value in enumerate(launch.values(locate)):
                kernel.set_arg(position, value)
            sizes = (launch.global_size, launch.local_size)
            return lambda: cl.enqueue_nd_range_kernel(queue, kernel, *sizes)

        try:
            steps = [bind(launch) for launch in launches]
            for step in steps:
                step()
            bind(Launch(_DELAY, "delay", (Tensor((1,), np.float32),), (1,), (1,)))()
            runs = [[step() for step in steps] for _ in range(_REPEATS)]
            queue.finish()
        except (cl.Error, BackendError):
            return math.inf
        return 1e-9 * statistics.median(run[-1].profile.end - run[0].profile.start for run in runs)


def _filled(queue: cl.CommandQueue, tensor: Tensor) -> cl.Buffer:
    """Indices as they are. Else numbers that are ordinary whether read as floats or as halves."""
    if tensor.is_constant and tensor.dtype == np.int32:
        values = np.ascontiguousarray(tensor.value)
        return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, round_up(tensor.nbytes, 4))
    cl.enqueue_fill_buffer(queue, buffer, np.array([0x3D3A_2E5B], np.uint32), 0, buffer.size)
    return buffer

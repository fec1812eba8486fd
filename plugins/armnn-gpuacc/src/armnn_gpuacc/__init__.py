"""GpuAcc: OpenCL kernels for armnn."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

    import pyopencl as cl
    from numpy.typing import DTypeLike

    from armnn.graph import Array

__all__ = ["pinned_empty"]


def pinned_empty(
    shape: Sequence[int],
    dtype: DTypeLike = "float32",
    *,
    device: int | str | None = None,
    queue: cl.CommandQueue | None = None,
) -> Array:
    """An uninitialised array that a graphics card reads and writes by DMA, with no staging copy.

    `device` and `queue` are the backend options of the sessions that will be given the array.
    """
    from armnn_gpuacc.device import Device
    from armnn_gpuacc.memory import pinned

    return pinned.empty(Device.open(device, queue), tuple(shape), dtype)

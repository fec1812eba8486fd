"""The work of one execution context, queued in order and waited for once."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import cast

import pyopencl as cl

from armnn.backend import GraphContext, TensorHandle
from armnn.errors import ArmnnError
from armnn.graph import Array
from armnn_gpuacc.device.copier import Copier
from armnn_gpuacc.device.device import Device
from armnn_gpuacc.device.errors import backend_error, driver_errors
from armnn_gpuacc.device.library import enqueue_read, enqueue_write
from armnn_gpuacc.device.lifetime import require_driver, streams
from armnn_gpuacc.device.transfer import Download, Upload


class Stream:
    def __init__(self, device: Device, queue: cl.CommandQueue, threads: int) -> None:
        self.device, self.queue = device, queue
        # What copies under way need. Dropping an event would wait for its copy there and then.
        self._in_use: list[Array | cl.Event] = []
        self.uploads: dict[TensorHandle, Upload] = {}
        self._downloads: list[Download] = []
        self.afterwards: list[Callable[[], object]] = []  # For the host, once the device is done.
        self._copier = Copier(threads)
        streams.add(self)

    @staticmethod
    def of(context: GraphContext) -> Stream:
        return cast("Stream", context.state["GpuAcc"])

    @cached_property
    def profiled_queue(self) -> cl.CommandQueue:
        """Apart from `queue`, because profiling slows every launch."""
        return self.device.new_queue(profiled=True)

    @cached_property
    def _upload_queue(self) -> cl.CommandQueue:
        return self.device.new_queue() if self.device.overlaps_copies else self.queue

    def write(self, buffer: cl.Buffer, offset: int, array: Array) -> None:
        """Queue a copy from a contiguous array, which must not change before `synchronize`."""
        self._copy(enqueue_write, buffer, offset, array)

    def read(self, buffer: cl.Buffer, offset: int, array: Array) -> None:
        """Queue a copy to a contiguous array, which is whole after `synchronize`."""
        self._copy(enqueue_read, buffer, offset, array)

    def upload(self, root: TensorHandle, buffer: cl.Buffer, array: Array, pinned: Array) -> None:
        """Start sending a large input by way of `pinned`. Its users `await_upload` first."""
        self.await_upload(root)
        with driver_errors("copy an input"):
            self.uploads[root] = Upload(array, pinned, buffer, self._upload_queue, self._copier)

    def download(self, buffer: cl.Buffer, offset: int, array: Array, pinned: Array) -> None:
        """Start fetching a large output by way of `pinned`. It is whole after `synchronize`."""
        with driver_errors("copy an output"):
            self._downloads.append(Download(array, pinned, buffer, offset, self.queue))

    def await_upload(self, root: TensorHandle, end: float = math.inf) -> None:
        """Hold back what is queued from now on until the bytes before `end` have arrived."""
        if upload := self.uploads.get(root):
            with driver_errors("wait for an input"):
                if events := upload.events_before(end):
                    self._in_use += events
                    cl.enqueue_barrier(self.queue, wait_for=events)

    def synchronize(self) -> None:
        require_driver()
        tasks, self.afterwards = self.afterwards, []
        downloads, self._downloads = self._downloads, []
        try:
            for root in self.uploads:
                self.await_upload(root)
            for download in downloads:
                download.finish(self._copier)
            self.queue.finish()
        except cl.Error as error:
            raise backend_error(error.code, "finish its work") from error
        self.uploads.clear()
        self._in_use.clear()
        for task in tasks:
            task()

    def close(self) -> None:
        """Wait until the device has let go of all memory, and drop the results."""
        self.afterwards.clear()
        self._downloads.clear()
        with suppress(ArmnnError):
            self.synchronize()
        self._copier.close()

    def _copy(
        self, enqueue: Callable[..., int], buffer: cl.Buffer, offset: int, array: Array
    ) -> None:
        self._in_use.append(array)
        queue, memory, address = self.queue.int_ptr, buffer.int_ptr, array.ctypes.data
        if status := enqueue(queue, memory, False, offset, array.nbytes, address, 0, None, None):
            raise backend_error(status, f"copy {array.nbytes:,} bytes")

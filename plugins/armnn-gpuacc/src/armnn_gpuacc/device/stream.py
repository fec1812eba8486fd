"""The work of one execution context, queued in order and waited for once."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import cast

import pyopencl as cl

from armnn.backend import GraphContext
from armnn_gpuacc.device.device import Device
from armnn_gpuacc.device.errors import backend_error


class Stream:
    def __init__(self, device: Device, queue: cl.CommandQueue) -> None:
        self.device, self.queue = device, queue
        # Dropping the event of a copy to or from the host would wait for it there and then.
        self.copies: list[cl.Event] = []
        self.afterwards: list[Callable[[], object]] = []  # For the host, once the device is done.

    @staticmethod
    def of(context: GraphContext) -> Stream:
        return cast("Stream", context.state["GpuAcc"])

    @cached_property
    def profiled_queue(self) -> cl.CommandQueue:
        """Apart from `queue`, because profiling slows every launch."""
        return self.device.new_queue(profiled=True)

    def synchronize(self) -> None:
        self.device.require_own_process()
        tasks, self.afterwards = self.afterwards, []
        try:
            self.queue.finish()
        except cl.Error as error:
            raise backend_error(error.code, "finish its work") from error
        finally:
            self.copies.clear()
        for task in tasks:
            task()

    def abandon(self) -> None:
        """Wait until the device has let go of all memory, and drop the results."""
        self.afterwards.clear()
        with suppress(Exception):
            self.synchronize()

"""A kernel with its range, ready to be queued at the least cost to the host."""

from __future__ import annotations

import ctypes
import itertools
import operator
from collections.abc import Sequence

import pyopencl as cl

from armnn.graph import Array
from armnn_gpuacc.device import backend_error
from armnn_gpuacc.device.library import enqueue_kernel
from armnn_gpuacc.execution.arguments import ArgumentTable


class Command:
    """Runs rows of an argument table. The driver reads its global size from `size`, an array."""

    def __init__(
        self,
        label: str,
        kernel: cl.Kernel,
        table: ArgumentTable,
        rows: Sequence[int],
        size: Array,
        items: int,
    ) -> None:
        self.label, self.kernel, self.table, self.rows = label, kernel, table, rows
        self.size, self.items = size, items
        self.places = {x.buffer for row in rows for x in table.parameters[row] if x.buffer}

    def update(self, *, all_of_them: bool = False) -> None:
        """Set the arguments that can have changed."""
        self.table.set_arguments(self.kernel, self.rows[0], all_of_them=all_of_them)

    def enqueue_with_event(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self.kernel, (int(self.size[0]),), (self.items,))


class CommandList:
    """Commands that are queued with no Python between them."""

    def __init__(self, commands: Sequence[Command], queue: cl.CommandQueue) -> None:
        self._commands = commands
        self._calls = [
            (
                *map(ctypes.c_void_p, (queue.int_ptr, command.kernel.int_ptr)),
                *(1, None, ctypes.c_void_p(command.size.ctypes.data)),
                *((ctypes.c_size_t * 1)(command.items), 0, None, None),
            )
            for command in commands
        ]

    def __call__(self) -> None:
        calls = iter(self._calls)
        if status := next(filter(None, itertools.starmap(enqueue_kernel, calls)), 0):
            failed = self._commands[-1 - operator.length_hint(calls)]
            raise backend_error(status, f"run {failed.label}")

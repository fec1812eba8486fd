"""A tensor during runs: copies that nobody waits for, and callers' memory used in place."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from armnn.errors import MemoryImportError
from armnn.graph import Array
from armnn_gpuacc.device import Stream, driver_errors, require_driver, transfer
from armnn_gpuacc.memory import imports, pinned
from armnn_gpuacc.memory.mapping import map_bytes, unmap
from armnn_gpuacc.memory.tensor_allocator import ClTensorAllocator


class ClTensor(ClTensorAllocator):
    _staging: Array | None = None
    _staging_memory: Array | None = None  # It outlasts a change of sizes.
    _is_adopted = False
    _host_buffer: cl.Buffer | None = None  # Ours, over an adopted host array.

    @property
    def queue(self) -> cl.CommandQueue:
        return Stream.of(self.context).queue if self.context else self.device.queue

    def write(self, array: Array) -> None:
        if not (stream := self._stream(array)):
            return super().write(array)
        source, buffer = self._staging_for(array), self._memory().storage
        is_in_pieces = array.nbytes >= transfer.LEAST_BYTES and self.rebindable and self._pins
        if source is not array and not (is_in_pieces and self._is_plain(array)):
            source[...] = array
            array = source
        if is_in_pieces:
            return stream.upload(self, buffer, array, source)
        stream.await_upload(self.root)
        return stream.write(buffer, self.offset_now, source)

    def read(self, out: Array) -> None:
        if not (stream := self._stream(out)):
            return super().read(out)
        target, buffer = self._staging_for(out), self._memory().storage
        stream.await_upload(self.root)
        if target is not out:
            if out.nbytes >= transfer.LEAST_BYTES and self._is_plain(out):
                return stream.download(buffer, self.offset_now, out, target)
            stream.afterwards.append(partial(np.copyto, out, target))
        return stream.read(buffer, self.offset_now, target)

    def adopt(self, buffer: Any) -> None:
        self.disown()
        if isinstance(buffer, np.ndarray):
            self._host_buffer = imports.over_host_array(buffer, self.tensor, self.device)
            place = self._host_buffer, 0
        else:
            place = imports.over_device_memory(buffer, self.device)
        status = self.import_memory(*place, on_loan=True)
        if not status:
            raise MemoryImportError(status.reason)
        self._is_adopted = True

    def flush(self) -> None:
        """A driver may work on a copy of host memory, which it brings back only for a map."""
        if self._host_buffer is not None:
            with driver_errors(f"export {self.tensor}"):
                whole = self._host_buffer, 0, self.nbytes_now
                unmap(self.queue, map_bytes(self.queue, *whole, blocking=False, writing=False))

    def disown(self) -> None:
        if self._is_adopted:
            self._is_adopted = False
            loan = self._memory()
            self.detach()
            super().disown()
            loan.free()  # Lets go of the caller's buffer.
        host_buffer, self._host_buffer = self._host_buffer, None
        if host_buffer is not None:
            host_buffer.release()

    def free(self) -> None:
        self.disown()
        self._staging = self._staging_memory = None
        super().free()

    def _stream(self, array: Array) -> Stream | None:
        """None where a plain copy will not do, and a mapping must."""
        require_driver()
        is_dense = self.root is self or self.view.is_dense
        return Stream.of(self.context) if self.context and array.size and is_dense else None

    @property
    def _pins(self) -> bool:
        is_weights = not (self.root.rebindable or self.root.group)  # Copied only once.
        return not is_weights and not self.device.shares_host_memory

    def _is_plain(self, array: Array) -> bool:
        is_alike = array.shape == self.shape and array.dtype == self.tensor.dtype
        return is_alike and array.flags.c_contiguous

    def _staging_for(self, array: Array) -> Array:
        """What the driver copies from or to: the caller's array itself, where that is as fast."""
        if self._is_plain(array) and (pinned.is_pinned(array) or not self._pins):
            return array
        shape, dtype = self.shape, self.tensor.dtype
        if self._staging is None or self._staging.shape != shape:
            if self._staging_memory is None or len(self._staging_memory) < self.nbytes_now:
                new = partial(pinned.empty, self.device) if self._pins else np.empty
                self._staging_memory = new((self.root.capacity,), np.uint8)
            self._staging = np.ndarray(shape, dtype, self._staging_memory)
        return self._staging

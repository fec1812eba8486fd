"""A tensor during runs: copies that nobody waits for, and callers' memory used in place."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from armnn.errors import MemoryImportError
from armnn.graph import Array
from armnn_gpuacc.device import Stream, backend_error, driver_errors, require_driver, upload
from armnn_gpuacc.memory import imports, pinned
from armnn_gpuacc.memory.mapping import map_bytes, unmap
from armnn_gpuacc.memory.tensor_allocator import ClTensorAllocator


class ClTensor(ClTensorAllocator):
    _staging: Array | None = None
    _is_adopted = False
    _host_buffer: cl.Buffer | None = None  # Ours, over an adopted host array.

    @property
    def queue(self) -> cl.CommandQueue:
        return Stream.of(self.context).queue if self.context else self.device.queue

    def write(self, array: Array) -> None:
        if not (stream := self._stream()):
            return super().write(array)
        source, buffer = self._staging_for(array), self._memory().storage
        if source is not array:
            source[...] = array
        if self._is_large and self.rebindable and self._pins and not self.offset:
            return stream.upload(self, buffer, source)
        return self._copy(stream, buffer, source, dst_offset=self.offset)

    def read(self, out: Array) -> None:
        if not (stream := self._stream()):
            return super().read(out)
        target = self._staging_for(out)
        if target is not out:
            stream.afterwards.append(partial(np.copyto, out, target))
        return self._copy(stream, target, self._memory().storage, src_offset=self.offset)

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
                whole = self._host_buffer, 0, self.nbytes
                unmap(self.queue, map_bytes(self.queue, *whole, blocking=False, writing=False))

    def disown(self) -> None:
        if self._is_adopted:
            self._is_adopted = False
            self.detach()
            super().disown()
        host_buffer, self._host_buffer = self._host_buffer, None
        if host_buffer is not None:
            host_buffer.release()

    def free(self) -> None:
        self.disown()
        self._staging = None
        super().free()

    def _stream(self) -> Stream | None:
        """None where a plain copy will not do, and a mapping must."""
        require_driver()
        is_dense = self.root is self or self.view.is_dense
        return Stream.of(self.context) if self.context and self.nbytes and is_dense else None

    @property
    def _is_large(self) -> bool:
        return self.nbytes >= upload.LEAST_BYTES

    @property
    def _pins(self) -> bool:
        is_weights = not (self.root.rebindable or self.root.group)  # Copied only once.
        return not is_weights and not self.device.shares_host_memory

    def _is_plain(self, array: Array) -> bool:
        tensor = self.tensor
        return array.flags.c_contiguous and (array.shape, array.dtype) == (
            tensor.shape,
            tensor.dtype,
        )

    def _staging_for(self, array: Array) -> Array:
        """What the driver copies from or to: the caller's array itself, where that is as fast.

        The driver stages a large array itself, piece by piece, sooner than we can.
        """
        if self._is_plain(array) and (pinned.is_pinned(array) or self._is_large or not self._pins):
            return array
        if self._staging is None:
            new = partial(pinned.empty, self.device) if self._pins else np.empty
            self._staging = new(self.tensor.shape, self.tensor.dtype)
        return self._staging

    def _copy(self, stream: Stream, target: Any, source: Any, **offset: Any) -> None:
        stream.await_upload(self.root)
        try:
            event = cl.enqueue_copy(stream.queue, target, source, is_blocking=False, **offset)
        except cl.Error as error:
            raise backend_error(error.code, f"copy {self.tensor}") from error
        stream.copies.append(event)

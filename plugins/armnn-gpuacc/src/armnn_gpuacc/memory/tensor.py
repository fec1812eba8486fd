"""A tensor during runs: copies that nobody waits for, and callers' memory used in place."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl

from armnn.graph import Array
from armnn_gpuacc.device import Stream, backend_error, driver_errors
from armnn_gpuacc.memory import imports, pinned
from armnn_gpuacc.memory.allocators import ClRegion
from armnn_gpuacc.memory.tensor_allocator import ClTensorAllocator


class ClTensor(ClTensorAllocator):
    _staging: Array | None = None
    _adopted: ClRegion | None = None
    _adopted_from_host = False

    @property
    def queue(self) -> cl.CommandQueue:
        return Stream.of(self.context).queue if self.context else self.device.queue

    def write(self, array: Array) -> None:
        if not (stream := self._stream()):
            return super().write(array)
        source = self._staging_for(array)
        if source is not array:
            source[...] = array
        return self._copy(stream, self._memory().storage, source, dst_offset=self.offset)

    def read(self, out: Array) -> None:
        if not (stream := self._stream()):
            return super().read(out)
        target = self._staging_for(out)
        if target is not out:
            stream.afterwards.append(partial(np.copyto, out, target))
        return self._copy(stream, target, self._memory().storage, src_offset=self.offset)

    def adopt(self, buffer: Any) -> None:
        self.disown()
        self._adopted_from_host = isinstance(buffer, np.ndarray)
        if self._adopted_from_host:
            self._adopted, offset = imports.over_host_array(buffer, self.tensor, self.device), 0
        else:
            self._adopted, offset = imports.over_device_memory(buffer, self.tensor, self.device)
        self.attach(self._adopted, offset)

    def flush(self) -> None:
        """A driver may work on a copy of host memory, which it brings back only for a map."""
        if self._adopted and self._adopted_from_host:
            place = (self._adopted.storage, cl.map_flags.READ, 0, (self.nbytes,), np.uint8)
            with driver_errors(f"export {self.tensor}"):
                mapping: Any = cl.enqueue_map_buffer(self.queue, *place, is_blocking=False)[0]
                mapping.base.release(self.queue)

    def disown(self) -> None:
        adopted, self._adopted = self._adopted, None
        if adopted:
            self.detach()
            super().disown()
            adopted.free()

    def free(self) -> None:
        self.disown()
        self._staging = None
        super().free()

    def _stream(self) -> Stream | None:
        """None where a plain copy will not do, and a mapping must."""
        queued = self.context and self.nbytes and self.view.is_dense
        return Stream.of(self.context) if self.context and queued else None

    def _staging_for(self, array: Array) -> Array:
        """What the driver copies from or to: the caller's array itself, where that is as fast."""
        shape, dtype = self.tensor.shape, self.tensor.dtype
        is_weights = not (self.root.rebindable or self.root.group)  # Copied only once.
        pins = not is_weights and not self.device.shares_host_memory
        is_plain = array.flags.c_contiguous and array.dtype == dtype and array.shape == shape
        if is_plain and (not pins or pinned.is_pinned(array)):
            return array
        if self._staging is None:
            self._staging = (
                pinned.empty(self.device, shape, dtype) if pins else np.empty(shape, dtype)
            )
        return self._staging

    def _copy(self, stream: Stream, target: Any, source: Any, **offset: Any) -> None:
        self.device.require_own_process()
        try:
            event = cl.enqueue_copy(stream.queue, target, source, is_blocking=False, **offset)
        except cl.Error as error:
            raise backend_error(error.code, f"copy {self.tensor}") from error
        stream.copies.append(event)

"""Where the tensors that kernels are given lie at present."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import pyopencl as cl

from armnn.backend import TensorHandle
from armnn.memory import Region
from armnn.sizes import Binding, is_open
from armnn_gpuacc.launch import HostTable


class Location:
    """A buffer, and an offset in elements. This kind stays where it is."""

    moves = False
    """The buffer may be another at any run, and not only when the pools grow."""
    slides = False
    """The offset follows open sizes."""

    def __init__(self, buffer: cl.Buffer | None = None, offset: int = 0) -> None:
        self._buffer, self._fixed_offset, self.offset = buffer, offset, 0

    @property
    def buffer(self) -> cl.Buffer | None:
        return self._buffer

    @property
    def owner(self) -> Hashable:
        """The same for places that always share a buffer, until the pools grow."""
        return self if self.moves else id(self.buffer)

    @property
    def is_stale(self) -> bool:
        return False

    def update(self, sizes: Binding) -> bool:
        """Find it again, and tell whether it has moved."""
        self.offset = self._fixed_offset
        return False


class TensorLocation(Location):
    def __init__(self, handle: TensorHandle) -> None:
        super().__init__()
        self.handle, self.moves = handle, handle.root.rebindable
        self.slides = is_open(handle.view.offset)
        self._region: Region | None = None
        self._root_offset = 0

    @property
    def buffer(self) -> cl.Buffer | None:
        return self._region.storage if self._region else None

    @property
    def owner(self) -> Hashable:
        return self.handle.root if self.moves else id(self.buffer)

    @property
    def is_stale(self) -> bool:
        root = self.handle.root
        return root.region is not self._region or root.offset != self._root_offset

    def update(self, sizes: Binding) -> bool:
        handle, has_moved = self.handle, self.is_stale
        if has_moved or self.slides:
            self._region, self._root_offset = handle.root.region, handle.root.offset
            offset = self._root_offset + sizes.evaluate(handle.view.offset)
            self.offset = offset // handle.tensor.dtype.itemsize
        return has_moved


class TableLocation(Location):
    moves = True

    def __init__(self, table: HostTable, context: cl.Context) -> None:
        super().__init__()
        self._table, self._context = table, context

    def update(self, sizes: Binding) -> bool:
        values = self._table.compute(*sizes.evaluate(self._table.given))
        array = np.ascontiguousarray(values, self._table.dtype)
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        self._buffer = cl.Buffer(self._context, flags, hostbuf=array) if array.size else None
        return True

"""Watching what a backend does with its memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from armnn.backend import IDeviceBackend, TensorHandle
from armnn.errors import BackendError
from armnn.graph import Array, Tensor
from armnn.memory import HostAllocator, Region
from armnn.testing._case import Arrays
from armnn.testing._outcome import require

_MARGIN = 4096  # A multiple of any alignment.
_POISON = 0xFF  # As a float it is NaN, so a kernel that relies on fresh memory shows.


class Watch:
    """Records a backend's regions and handles. Host regions get poison, and margins of it."""

    def __init__(self, backend: IDeviceBackend, fail_at: int | None = None) -> None:
        self.regions: list[Region] = []
        self._backend, self._fail_at = backend, fail_at
        self._allocator = backend.backend_allocator()
        self._allocate, self._create_tensor = self._allocator.allocate, backend.create_tensor
        self._margins: list[Array] = []
        self._handles: list[TensorHandle] = []

    @contextmanager
    def watching(self) -> Iterator["Watch"]:
        """At the end, all that was allocated inside must have been freed."""
        with (
            _replacing(self._allocator, "allocate", self._watch_allocation),
            _replacing(self._backend, "create_tensor", self._watch_handle),
        ):
            yield self
        held = [region.size for region in self.regions if region.storage is not None]
        require(not held, f"{sum(held):,} bytes in {len(held)} regions were never freed")

    def require_margins_intact(self) -> None:
        intact = all((margin == _POISON).all() for margin in self._margins)
        require(intact, "it wrote outside the memory that it was given")

    def require_inputs_intact(self, feeds: Arrays) -> None:
        for name, array in feeds.items():
            handle = next((each for each in self._handles if each.tensor.name == name), None)
            if handle and handle.context and handle.region:
                held = np.empty_like(array)
                handle.read(held)
                self._backend.synchronize(handle.context)
                require(np.array_equal(held, array), f"it overwrote its input {name}")

    def _watch_allocation(self, size: int, alignment: int) -> Region:
        if len(self.regions) == self._fail_at:
            raise BackendError("out of memory, as the check intends")
        if isinstance(self._allocator, HostAllocator):
            outer = self._allocate(size + 2 * _MARGIN, alignment)
            outer.storage.fill(_POISON)
            before, inner, after = np.split(outer.storage, [_MARGIN, _MARGIN + size])
            self._margins += before, after
            region = Region(inner, size, outer.free)
        else:
            region = self._allocate(size, alignment)
            require(region.size >= size, f"it gave {region.size} bytes when asked for {size}")
        self.regions.append(region)
        return region

    def _watch_handle(self, tensor: Tensor) -> TensorHandle:
        handle = self._create_tensor(tensor)
        self._handles.append(handle)
        return handle


@contextmanager
def _replacing(owner: object, method: str, substitute: Any) -> Iterator[None]:
    vars(owner)[method] = substitute
    try:
        yield
    finally:
        del vars(owner)[method]

"""Where memory comes from: a backend's own allocator, or one that the user supplies."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import IntFlag
from typing import Any

import attrs


class MemorySource(IntFlag):
    """The kinds of memory that an allocator gives, or that a backend can use in place."""

    UNDEFINED = 0
    MALLOC = 1
    DMA_BUF = 2
    DMA_BUF_PROTECTED = 4
    GRALLOC = 8


class ICustomAllocator(ABC):
    """A user's source of memory for one backend. The host must be able to write to it."""

    @abstractmethod
    def allocate(self, size: int, alignment: int) -> int:
        """The address of `size` bytes, at a multiple of `alignment`."""

    @abstractmethod
    def free(self, address: int) -> None:
        """Take back a block. It is called once for each."""

    @abstractmethod
    def get_memory_source_type(self) -> MemorySource:
        """The kind of memory that `allocate` gives."""


@attrs.define(eq=False)
class Region:
    """One allocation. `storage` is what its backend works with: an array, a buffer, a number."""

    storage: Any
    size: int
    release: Callable[[], object] | None = None

    def free(self) -> None:
        """Give the memory back. A second call does nothing."""
        release, self.release, self.storage = self.release, None, None
        if release:
            release()


class IAllocator(ABC):
    """A backend's source of regions."""

    alignment: int = 64  # What every tensor in this memory starts at a multiple of.
    largest: int = sys.maxsize  # The most bytes in one region.

    @abstractmethod
    def allocate(self, size: int, alignment: int) -> Region:
        """Raise `BackendError` if the memory cannot be had."""

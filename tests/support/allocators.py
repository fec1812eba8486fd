"""Allocators that keep accounts."""

import armnn
from armnn.memory import HostAllocator, IAllocator, Region


class CountingAllocator(armnn.ICustomAllocator):
    """Fails on a double free, and from call number `fail_at` on if that is set."""

    def __init__(self, source=armnn.MemorySource.MALLOC, fail_at=None):
        self.source, self.fail_at = source, fail_at
        self.blocks, self.alignments, self.calls = {}, set(), 0

    @property
    def held(self):
        return sum(block.size for block in self.blocks.values())

    def allocate(self, size, alignment):
        self.calls += 1
        if self.fail_at is not None and self.calls >= self.fail_at:
            raise MemoryError("no more")
        block = armnn.aligned_empty(size, "uint8", alignment)
        block[:] = 0xFF  # As floats, NaN: reading what was never written shows.
        self.blocks[block.ctypes.data] = block
        self.alignments.add(alignment)
        return block.ctypes.data

    def free(self, address):
        del self.blocks[address]

    def get_memory_source_type(self):
        return self.source


class RecordingAllocator(IAllocator):
    """Logs each allocation and free, by size."""

    def __init__(self, fail_at=None):
        self.custom, self.log = CountingAllocator(fail_at=fail_at), []

    def allocate(self, size, alignment):
        region = HostAllocator(self.custom).allocate(size, alignment)
        self.log.append(("allocate", size))

        def release():
            self.log.append(("free", size))
            region.free()

        return Region(region.storage, size, release)

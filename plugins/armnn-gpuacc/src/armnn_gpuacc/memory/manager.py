"""The working memory of one command queue."""

from contextlib import suppress

import pyopencl as cl

from armnn.errors import BackendUnavailableError
from armnn.memory import (
    BaseMemoryManager,
    IAllocator,
    MemoryAffinity,
    MemoryGroup,
    OnDemandMemoryManager,
)
from armnn_gpuacc.device import backend_error, require_driver


class ClMemoryManager(BaseMemoryManager):
    """Its groups keep their pools until the kernels on `queue` have finished with them."""

    def __init__(
        self,
        allocator: IAllocator,
        queue: cl.CommandQueue,
        affinity: MemoryAffinity = MemoryAffinity.BUFFER,
    ) -> None:
        super().__init__(allocator, affinity)
        self.queue = queue
        self._inter_layer_group = self.create_memory_group(self.get_inter_layer_manager())

    def acquire(self) -> None:
        """A driver would grant each buffer of a pool that it cannot hold, and fail in a run."""
        managers = self.get_intra_layer_manager(), self.get_inter_layer_manager()
        size = sum(sum(manager.lifetime_manager.blob_sizes()) for manager in managers)
        if size > self.queue.device.global_mem_size:
            code = cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE
            raise backend_error(code, f"allocate {size:,} bytes")
        super().acquire()

    def create_memory_group(self, manager: OnDemandMemoryManager) -> MemoryGroup:
        return _QueuedGroup(manager, self.queue)


class _QueuedGroup(MemoryGroup):
    def __init__(self, manager: OnDemandMemoryManager, queue: cl.CommandQueue) -> None:
        super().__init__(manager)
        self._queue = queue

    def release(self) -> None:
        with suppress(cl.Error, BackendUnavailableError):  # Such a queue runs nothing any more.
            require_driver()
            self._queue.finish()
        super().release()

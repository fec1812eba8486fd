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
from armnn_gpuacc.device import require_driver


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

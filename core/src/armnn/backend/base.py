"""The methods that are the same for most backends."""

from armnn.backend.context import GraphContext, MemoryManagerContext
from armnn.backend.handle import TensorHandle
from armnn.backend.interface import IDeviceBackend
from armnn.graph import Shape
from armnn.memory import BaseMemoryManager, MemoryAffinity, PooledMemoryManager, WeightsManager


class BaseBackend(IDeviceBackend):
    """Leaves what depends on the device: starting it, its allocator, its handles and its nodes."""

    affinity = MemoryAffinity.OFFSET

    def is_backend_supported(self) -> bool:
        return True

    def create_memory_manager(self, affinity: MemoryAffinity) -> BaseMemoryManager:
        return PooledMemoryManager(self.backend_allocator(), affinity)

    def create_weights_manager(self) -> WeightsManager[TensorHandle]:
        return WeightsManager()

    def setup_backend_context(self, context: GraphContext) -> None:
        manager = self.create_memory_manager(self.affinity)
        context.insert_memory_management_ctx(MemoryManagerContext.of(self.name, manager))

    def release_backend_context(self, context: GraphContext) -> None:
        context.state.pop(self.name, None)

    def create_subtensor(
        self, parent: TensorHandle | None, shape: Shape, coords: Shape, extend_parent: bool = False
    ) -> TensorHandle | None:
        if parent is None:
            return None
        if extend_parent:
            parent.extend(shape, coords)
        return self.create_tensor(parent.tensor.like(shape)).share(parent, coords)

"""The base for backends that compute in host memory."""

from collections.abc import Mapping
from typing import Any, ClassVar

from armnn.backend.context import GraphContext, MemoryManagerContext
from armnn.backend.handle import HostTensor, TensorHandle, View
from armnn.backend.interface import HOST, IDeviceBackend, Status
from armnn.errors import InvalidArgumentError
from armnn.graph import Node, Shape, Tensor
from armnn.memory import (
    BaseMemoryManager,
    HostAllocator,
    IAllocator,
    ICustomAllocator,
    MemoryAffinity,
    MemorySource,
    PooledMemoryManager,
    WeightsManager,
)


class HostBackend(IDeviceBackend):
    """Leaves `validate_node` and `configure_node` to write. Tensors are dense `HostTensor`s."""

    default_options: ClassVar[Mapping[str, Any]] = {"memory_affinity": "offset"}
    _allocator = HostAllocator()

    @property
    def memory_space(self) -> str:
        return HOST

    def is_backend_supported(self) -> bool:
        return True

    def initialize_backend(self) -> None:
        self._affinity()

    def use_custom_allocator(self, allocator: ICustomAllocator) -> Status:
        source = MemorySource(allocator.get_memory_source_type())
        if source is not MemorySource.MALLOC:
            return Status(f"it cannot use {source.name} memory, only MALLOC")
        self._allocator = HostAllocator(allocator)
        return Status()

    def backend_allocator(self) -> IAllocator:
        return self._allocator

    def create_memory_manager(self, affinity: MemoryAffinity) -> BaseMemoryManager:
        return PooledMemoryManager(self.backend_allocator(), affinity)

    def create_weights_manager(self) -> WeightsManager[TensorHandle]:
        return WeightsManager()

    def setup_backend_context(self, context: GraphContext) -> None:
        manager = self.create_memory_manager(self._affinity())
        context.insert_memory_management_ctx(MemoryManagerContext.of(self.name, manager))

    def release_backend_context(self, context: GraphContext) -> None:
        context.state.pop(self.name, None)

    def create_tensor(self, tensor: Tensor) -> TensorHandle:
        return HostTensor(tensor, self.backend_allocator())

    def create_subtensor(
        self, parent: TensorHandle | None, shape: Shape, coords: Shape, extend_parent: bool = False
    ) -> TensorHandle | None:
        if parent is None:
            return None
        if extend_parent:
            parent.extend(shape, coords)
        return self.create_tensor(parent.tensor.like(shape)).share(parent, coords)

    def accepts_view(self, node: Node, tensor: Tensor, view: View) -> bool:
        return view.is_dense

    def _affinity(self) -> MemoryAffinity:
        choice = self.options.get("memory_affinity", "offset")
        if choice not in ("offset", "buffer"):
            raise InvalidArgumentError(f"memory_affinity is 'offset' or 'buffer', not {choice!r}")
        return MemoryAffinity[choice.upper()]

"""The base for backends that compute in host memory."""

from collections.abc import Mapping
from typing import Any, ClassVar

from armnn.backend.base import BaseBackend
from armnn.backend.handle import HostTensor, TensorHandle, View
from armnn.backend.interface import HOST, Status
from armnn.errors import InvalidArgumentError
from armnn.graph import Node, Tensor
from armnn.memory import (
    HostAllocator,
    IAllocator,
    ICustomAllocator,
    MemoryAffinity,
    MemorySource,
)


class HostBackend(BaseBackend):
    """Leaves `validate_node` and `configure_node` to write. Tensors are dense `HostTensor`s."""

    default_options: ClassVar[Mapping[str, Any]] = {"memory_affinity": "offset"}
    _allocator = HostAllocator()

    @property
    def memory_space(self) -> str:
        return HOST

    def initialize_backend(self) -> None:
        choice = self.options.get("memory_affinity", "offset")
        if choice not in ("offset", "buffer"):
            raise InvalidArgumentError(f"memory_affinity is 'offset' or 'buffer', not {choice!r}")
        self.affinity = MemoryAffinity[choice.upper()]

    def use_custom_allocator(self, allocator: ICustomAllocator) -> Status:
        source = MemorySource(allocator.get_memory_source_type())
        if source is not MemorySource.MALLOC:
            return Status(f"it cannot use {source.name} memory, only MALLOC")
        self._allocator = HostAllocator(allocator)
        return Status()

    def backend_allocator(self) -> IAllocator:
        return self._allocator

    def create_tensor(self, tensor: Tensor) -> TensorHandle:
        return HostTensor(tensor, self.backend_allocator())

    def accepts_view(self, node: Node, tensor: Tensor, view: View) -> bool:
        return view.is_dense

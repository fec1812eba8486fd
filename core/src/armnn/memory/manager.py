"""A backend's working memory: scratch inside layers, and the tensors between them."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from enum import Enum, auto
from typing import Any, TypeVar

from armnn.errors import InvalidArgumentError
from armnn.graph import refuse_if
from armnn.memory.allocator import IAllocator
from armnn.memory.group import MemoryGroup, OnDemandMemoryManager
from armnn.memory.lifetime import BlobLifetimeManager, OffsetLifetimeManager

_Part = TypeVar("_Part")
_NOT_GIVEN: Any = object()


class MemoryAffinity(Enum):
    """How tensors whose lifetimes do not overlap share a pool."""

    BUFFER = auto()  # Tensors take turns on whole allocations.
    OFFSET = auto()  # Tensors lie at offsets in one allocation.


class IMemoryManager(ABC):
    """Owns a backend's working memory, which may be given back between runs."""

    @abstractmethod
    def acquire(self) -> None:
        """Get the working memory."""

    @abstractmethod
    def release(self) -> None:
        """Give it back. `acquire` may follow again."""


class BaseMemoryManager(IMemoryManager):
    """A subclass makes the inter-layer group in its constructor. With no arguments, it is blank."""

    def __init__(
        self, allocator: IAllocator = _NOT_GIVEN, affinity: MemoryAffinity = MemoryAffinity.OFFSET
    ) -> None:
        refuse_if(allocator is None, "a memory manager needs an allocator, not None")
        self._allocator: IAllocator | None = None
        self._intra_layer: OnDemandMemoryManager | None = None
        self._inter_layer: OnDemandMemoryManager | None = None
        self._inter_layer_group: MemoryGroup | None = None
        self._acquired = False
        if allocator is not _NOT_GIVEN:
            self._allocator = allocator
            self._intra_layer = self._create_on_demand_manager(affinity)
            self._inter_layer = self._create_on_demand_manager(affinity)

    @abstractmethod
    def create_memory_group(self, manager: OnDemandMemoryManager) -> MemoryGroup: ...

    def get_allocator(self) -> IAllocator:
        return _present(self._allocator, "allocator")

    def get_intra_layer_manager(self) -> OnDemandMemoryManager:
        return _present(self._intra_layer, "intra-layer manager")

    def get_inter_layer_manager(self) -> OnDemandMemoryManager:
        return _present(self._inter_layer, "inter-layer manager")

    def get_inter_layer_memory_group(self) -> MemoryGroup:
        return _present(self._inter_layer_group, "inter-layer memory group")

    def acquire(self) -> None:
        refuse_if(self._acquired, "this memory manager is already acquired; release it first")
        group = self.get_inter_layer_memory_group()
        with ExitStack() as undo:
            for manager in (self.get_intra_layer_manager(), self.get_inter_layer_manager()):
                manager.populate(self.get_allocator(), 1)
                undo.callback(manager.clear)
            group.acquire()
            undo.pop_all()
        self._acquired = True

    def release(self) -> None:
        self.get_inter_layer_memory_group().release()
        self._acquired = False
        try:
            self.get_intra_layer_manager().clear()
        finally:
            self.get_inter_layer_manager().clear()

    def _create_on_demand_manager(self, affinity: MemoryAffinity) -> OnDemandMemoryManager:
        if affinity is MemoryAffinity.BUFFER:
            return OnDemandMemoryManager(BlobLifetimeManager())
        return OnDemandMemoryManager(OffsetLifetimeManager(self.get_allocator().largest))


class PooledMemoryManager(BaseMemoryManager):
    """The manager that serves any allocator as it is."""

    def __init__(
        self, allocator: IAllocator, affinity: MemoryAffinity = MemoryAffinity.OFFSET
    ) -> None:
        super().__init__(allocator, affinity)
        self._inter_layer_group = self.create_memory_group(self.get_inter_layer_manager())

    def create_memory_group(self, manager: OnDemandMemoryManager) -> MemoryGroup:
        return MemoryGroup(manager)


def _present(part: _Part | None, name: str) -> _Part:
    if part is None:
        raise InvalidArgumentError(f"this memory manager has no {name}; its constructor makes it")
    return part

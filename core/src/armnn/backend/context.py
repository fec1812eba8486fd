"""What the backends of one execution keep: their memory, their weights and their own state."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self, TypeVar

import attrs

from armnn.backend.config import GraphConfig
from armnn.errors import InvalidArgumentError
from armnn.memory import (
    BaseMemoryManager,
    IAllocator,
    IMemoryManager,
    MemoryGroup,
    OnDemandMemoryManager,
    WeightsManager,
)
from armnn.sizes import Binding

if TYPE_CHECKING:
    from armnn.backend.handle import TensorHandle
    from armnn.backend.interface import IDeviceBackend


@attrs.define(eq=False)
class MemoryManagerContext:
    """One backend's working memory. `target` is its name, and empty when unspecified."""

    target: str = ""
    intra_mm: OnDemandMemoryManager | None = None
    cross_mm: OnDemandMemoryManager | None = None
    cross_group: MemoryGroup | None = None
    allocator: IAllocator | None = None
    manager: IMemoryManager | None = None

    @classmethod
    def of(cls, target: str, manager: BaseMemoryManager) -> Self:
        return cls(
            target,
            manager.get_intra_layer_manager(),
            manager.get_inter_layer_manager(),
            manager.get_inter_layer_memory_group(),
            manager.get_allocator(),
            manager,
        )

    def populate(self) -> None:
        """Give both managers one pool. A failure leaves none allocated."""
        if self.allocator is None:
            raise InvalidArgumentError(f"{self.target}'s memory context has no allocator")
        with ExitStack() as undo:
            undo.callback(self.clear)
            for manager in filter(None, (self.intra_mm, self.cross_mm)):
                manager.populate(self.allocator, 1)
            undo.pop_all()

    def clear(self) -> None:
        with ExitStack() as steps:  # One that fails stops no other.
            for manager in filter(None, (self.intra_mm, self.cross_mm)):
                steps.callback(manager.clear)

    def acquire(self) -> None:
        """Get the working memory. A `BaseMemoryManager` allocates its pools itself."""
        if not isinstance(self.manager, BaseMemoryManager):
            self.populate()
        if holder := self.manager or self.cross_group:
            holder.acquire()

    def release(self) -> None:
        with ExitStack() as steps:
            steps.callback(self.clear)
            if holder := self.manager or self.cross_group:
                holder.release()


@attrs.define(eq=False)
class WeightsManagerContext:
    """The weights manager of the backend named `target`."""

    target: str
    manager: "WeightsManager[TensorHandle]"


_Entry = TypeVar("_Entry", MemoryManagerContext, WeightsManagerContext)


def _insert_in_order(entries: dict[str, _Entry], entry: _Entry) -> bool:
    """Sort in place, as callers hold the mapping. The first entry for a target stays."""
    if entry.target in entries:
        return False
    entries[entry.target] = entry
    for target in sorted(entries):
        entries[target] = entries.pop(target)
    return True


class GraphContext:
    """What one execution's backends share: their managers, their state and the open sizes."""

    def __init__(self, backends: Iterable["IDeviceBackend"] = ()) -> None:
        self.state: dict[str, Any] = {}  # By backend name: a command queue, say.
        # What the open sizes are now. When they change, or memory moves, this is a new object.
        self.sizes = Binding()
        self.allocations = 0  # Goes up each time that the handles get their places.
        self._backends = list(backends)
        self._config = GraphConfig()
        self._memory: dict[str, MemoryManagerContext] = {}
        self._weights: dict[str, WeightsManagerContext] = {}

    def config(self) -> GraphConfig:
        return self._config

    def set_config(self, config: GraphConfig) -> None:
        self._config = attrs.evolve(config)

    def insert_memory_management_ctx(self, entry: MemoryManagerContext) -> bool:
        """Store `entry`, unless its target is unspecified or already has one."""
        return bool(entry.target) and _insert_in_order(self._memory, entry)

    def memory_management_ctx(self, target: str) -> MemoryManagerContext | None:
        return self._memory.get(target)

    def memory_managers(self) -> dict[str, MemoryManagerContext]:
        """The live entries, in the order of their targets' names."""
        return self._memory

    def insert_weights_management_ctx(self, entry: WeightsManagerContext) -> bool:
        return _insert_in_order(self._weights, entry)

    def weights_management_ctx(self, target: str) -> WeightsManagerContext | None:
        return self._weights.get(target)

    def weights_managers(self) -> dict[str, WeightsManagerContext]:
        return self._weights

    def finalize(self) -> None:
        """Give every manager one pool. A failure leaves none allocated."""
        with ExitStack() as undo:
            for entry in self._memory.values():
                entry.populate()
                undo.callback(entry.clear)
            undo.pop_all()

    def close(self) -> None:
        """Free and drop the memory contexts, and then release the backends' own state."""
        with ExitStack() as steps:  # Last in, first out; and one that fails stops no other.
            while self._backends:
                steps.callback(self._backends.pop().release_backend_context, self)
            steps.callback(self._memory.clear)
            for entry in self._memory.values():
                steps.callback(entry.clear)
                if entry.cross_group:
                    steps.callback(entry.cross_group.release)

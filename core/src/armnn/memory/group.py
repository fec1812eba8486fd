"""Tensors that share a pool, and the manager that makes pools to fit them."""

from collections.abc import Mapping
from typing import Self

import attrs

from armnn.graph import refuse_if
from armnn.memory.allocator import IAllocator
from armnn.memory.lifetime import LifetimeManager, Manageable, Place
from armnn.memory.pool import Pool, PoolManager


@attrs.frozen(eq=False)
class OnDemandMemoryManager:
    """Lends pools, laid out by its lifetime manager, to memory groups while they run."""

    lifetime_manager: LifetimeManager
    pool_manager: PoolManager = attrs.field(factory=PoolManager)

    def populate(self, allocator: IAllocator, count: int = 1) -> None:
        """Allocate `count` pools, unless there are pools already. A failure leaves none."""
        lifetimes = self.lifetime_manager
        refuse_if(not lifetimes.all_ended, "a lifetime is still open; allocate each managed tensor")
        if self.pool_manager.num_pools():
            return
        sizes, alignment = lifetimes.blob_sizes(), max(lifetimes.alignment, allocator.alignment)
        try:
            for _ in range(count):
                self.pool_manager.register_pool(Pool(allocator, sizes, alignment))
        except BaseException:
            self.clear()
            raise

    def clear(self) -> None:
        """Free the pools, and keep the plan."""
        self.pool_manager.clear_pools()


class MemoryGroup:
    """Objects that have memory from `acquire` until `release`, or inside a `with` block."""

    def __init__(self, manager: OnDemandMemoryManager) -> None:
        self.manager = manager
        self._pool: Pool | None = None

    @property
    def mappings(self) -> Mapping[Manageable, Place]:
        return self.manager.lifetime_manager.mappings(self)

    def manage(self, owner: Manageable) -> None:
        """Start an object's lifetime."""
        planned = self.manager.pool_manager.num_pools()
        refuse_if(planned, "the pools are already made; clear the manager before managing more")
        self.manager.lifetime_manager.start_lifetime(self, owner)

    def finalize_memory(self, owner: Manageable, size: int, alignment: int) -> None:
        """End an object's lifetime, and say how much memory it needs."""
        self.manager.lifetime_manager.end_lifetime(owner, size, alignment)

    def resize(self, owner: Manageable, size: int) -> None:
        """Change what an object needs. The next pools are laid out for that."""
        planned = self.manager.pool_manager.num_pools()
        refuse_if(planned, "the pools are already made; clear the manager before resizing")
        self.manager.lifetime_manager.resize(self, owner, size)

    def acquire(self) -> None:
        """Lock a pool, and point every object into it."""
        refuse_if(self._pool, "this memory group is already acquired; release it first")
        if self.mappings:
            self._pool = self.manager.pool_manager.lock_pool()
            try:
                for owner, (blob, offset) in self.mappings.items():
                    owner.attach(self._pool.regions[blob], offset)
            except BaseException:
                self.release()
                raise

    def release(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            for owner in self.mappings:
                owner.detach()
            self.manager.pool_manager.unlock_pool(pool)

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

"""Pools of memory, and handing them out to one user at a time."""

import threading
from collections.abc import Iterable
from contextlib import ExitStack

from armnn.graph import refuse_if
from armnn.memory.allocator import IAllocator, Region


class Pool:
    """One region for each blob. If one cannot be had, none is kept."""

    def __init__(self, allocator: IAllocator, sizes: Iterable[int], alignment: int) -> None:
        self.regions: list[Region] = []
        with ExitStack() as cleanup:
            for size in sizes:
                self.regions.append(allocator.allocate(size, alignment))
                cleanup.callback(self.regions[-1].free)
            self._cleanup = cleanup.pop_all()

    @property
    def size(self) -> int:
        return sum(region.size for region in self.regions)

    def free(self) -> None:
        self._cleanup.close()


class PoolManager:
    """Hands each pool to one user at a time, and makes the others wait."""

    def __init__(self) -> None:
        self._free: list[Pool] = []
        self._busy: list[Pool] = []
        self._changed = threading.Condition()

    @property
    def size(self) -> int:
        """The bytes that all pools hold."""
        with self._changed:
            return sum(pool.size for pool in (*self._free, *self._busy))

    def num_pools(self) -> int:
        with self._changed:
            return len(self._free) + len(self._busy)

    def lock_pool(self) -> Pool:
        """Wait until a pool is free, and take it."""
        with self._changed:
            refuse_if(not self.num_pools(), "there is no pool to lock; populate the manager first")
            self._changed.wait_for(lambda: self._free)
            self._busy.append(self._free.pop())
            return self._busy[-1]

    def unlock_pool(self, pool: Pool) -> None:
        with self._changed:
            refuse_if(pool not in self._busy, "this pool was not locked from this manager")
            self._busy.remove(pool)
            self._free.append(pool)
            self._changed.notify()

    def register_pool(self, pool: Pool) -> None:
        with self._changed:
            self._require_idle()
            self._free.append(pool)

    def release_pool(self) -> Pool | None:
        """Hand a pool over to the caller, if there is one."""
        with self._changed:
            self._require_idle()
            return self._free.pop() if self._free else None

    def clear_pools(self) -> None:
        with self._changed, ExitStack() as cleanup:
            while pool := self.release_pool():
                cleanup.callback(pool.free)

    def _require_idle(self) -> None:
        refuse_if(self._busy, "a pool is in use; release its memory group first")

"""Recording when each object needs memory, and laying the objects out in a pool."""

import itertools
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

from armnn.graph import refuse_if
from armnn.memory import packing
from armnn.memory.allocator import Region
from armnn.sizes import round_up


class Manageable(Protocol):
    """What a memory group points into a pool: a tensor handle, in practice."""

    def attach(self, region: Region, offset: int) -> None: ...

    def detach(self) -> None: ...


class Place(NamedTuple):
    """Where in a pool an object lies."""

    blob: int
    offset: int


class LifetimeManager(ABC):
    """Groups take turns on a pool, so each is laid out alone and the pool fits the largest."""

    def __init__(self) -> None:
        self.alignment = 1  # The largest that any object asked for.
        self._is_repacking = False  # Then a run is waiting, so a quick layout beats a tight one.
        self._clock = itertools.count()
        self._open: dict[Manageable, tuple[Hashable, int]] = {}
        self._ended: dict[Hashable, dict[Manageable, packing.Block]] = {}
        self._layouts: dict[Hashable, dict[Manageable, Place]] = {}

    @property
    def all_ended(self) -> bool:
        return not self._open

    def start_lifetime(self, group: Hashable, owner: Manageable) -> None:
        known = owner in self._open or owner in self._ended.get(group, ())
        refuse_if(known, "this object's lifetime has already started")
        self._open[owner] = group, next(self._clock)

    def end_lifetime(self, owner: Manageable, size: int, alignment: int) -> None:
        refuse_if(owner not in self._open, "this object has no lifetime to end; manage it first")
        group, start = self._open.pop(owner)
        self._ended.setdefault(group, {})[owner] = packing.Block(start, next(self._clock), size)
        self.alignment = max(self.alignment, alignment)
        self._layouts.clear()

    def resize(self, group: Hashable, owner: Manageable, size: int) -> None:
        """Give an object whose lifetime has ended another size."""
        blocks = self._ended[group]
        blocks[owner] = blocks[owner]._replace(size=size)
        self._is_repacking |= bool(self._layouts)
        self._layouts.clear()

    def release_group(self, group: Hashable) -> bool:
        """Forget a group, and tell whether it was known."""
        self._layouts.pop(group, None)
        return self._ended.pop(group, None) is not None

    def mappings(self, group: Hashable) -> Mapping[Manageable, Place]:
        if group not in self._layouts:
            places = self._lay_out(self._blocks(group))
            self._layouts[group] = dict(zip(self._ended.get(group, ()), places, strict=True))
        return self._layouts[group]

    def blob_sizes(self) -> list[int]:
        """The size of each allocation of a pool."""
        sizes: dict[int, int] = {}
        for group in self._ended:
            places = self.mappings(group).values()
            for block, (blob, offset) in zip(self._blocks(group), places, strict=True):
                sizes[blob] = max(sizes.get(blob, 0), offset + block.size)
        return [sizes[blob] for blob in range(len(sizes))]

    def lower_bound(self) -> int:
        """The most bytes that are in use at one time."""
        return max((packing.lower_bound(self._blocks(group)) for group in self._ended), default=0)

    def _blocks(self, group: Hashable) -> list[packing.Block]:
        return [
            block._replace(size=round_up(max(block.size, 1), self.alignment))
            for block in self._ended.get(group, {}).values()
        ]

    @abstractmethod
    def _lay_out(self, blocks: Sequence[packing.Block]) -> Sequence[Place]: ...


class BlobLifetimeManager(LifetimeManager):
    """A pool is several allocations, and each object starts one: for memory with no offsets."""

    def _lay_out(self, blocks: Sequence[packing.Block]) -> Sequence[Place]:
        return [Place(slot, 0) for slot in packing.pack_slots(blocks)]


class OffsetLifetimeManager(LifetimeManager):
    """A pool is one allocation, which packs tighter, unless that would be past `largest` bytes."""

    def __init__(self, largest: int = sys.maxsize) -> None:
        super().__init__()
        self._largest = largest

    def _lay_out(self, blocks: Sequence[packing.Block]) -> Sequence[Place]:
        offsets = packing.pack_offsets(blocks, is_hurried=self._is_repacking)
        ends = (offset + block.size for offset, block in zip(offsets, blocks, strict=True))
        if max(ends, default=0) > self._largest:
            return [Place(slot, 0) for slot in packing.pack_slots(blocks)]
        return [Place(0, offset) for offset in offsets]

"""`BaseMemoryManager`'s contracts."""

import numpy as np
import pytest

import armnn
from armnn.backend import HostTensor
from armnn.graph import Tensor
from armnn.memory import (
    BaseMemoryManager,
    BlobLifetimeManager,
    MemoryAffinity,
    MemoryGroup,
    OffsetLifetimeManager,
    PooledMemoryManager,
)
from support.allocators import RecordingAllocator

Misuse = armnn.InvalidArgumentError


class Groupless(BaseMemoryManager):
    def create_memory_group(self, manager):
        return MemoryGroup(manager)


class LoggedTensor(HostTensor):
    def attach(self, region, offset):
        self.allocator.log.append(("attach", self.nbytes))
        super().attach(region, offset)

    def detach(self):
        self.allocator.log.append(("detach", self.nbytes))
        super().detach()


def planned(allocator):
    """A manager with 64 bytes of scratch and 128 between layers."""
    manager = PooledMemoryManager(allocator)
    groups = MemoryGroup(manager.get_intra_layer_manager()), manager.get_inter_layer_memory_group()
    for group, size in zip(groups, (64, 128), strict=True):
        handle = LoggedTensor(Tensor((size,), np.uint8), allocator)
        handle.join(group)
        handle.allocate()
    return manager


def test_it_is_an_abstract_memory_manager():
    assert issubclass(BaseMemoryManager, armnn.IMemoryManager)
    assert armnn.IMemoryManager.__abstractmethods__ == {"acquire", "release"}
    assert BaseMemoryManager.__abstractmethods__ == {"create_memory_group"}


def test_there_are_two_affinities():
    assert [affinity.name for affinity in MemoryAffinity] == ["BUFFER", "OFFSET"]


def test_it_owns_an_allocator_which_cannot_be_none():
    allocator = RecordingAllocator()
    assert Groupless(allocator).get_allocator() is allocator
    with pytest.raises(Misuse, match="needs an allocator"):
        Groupless(None)


@pytest.mark.parametrize(
    ("affinity", "kind"),
    [(MemoryAffinity.BUFFER, BlobLifetimeManager), (MemoryAffinity.OFFSET, OffsetLifetimeManager)],
)
def test_construction_makes_two_managers_of_the_affinity_and_allocates_nothing(affinity, kind):
    allocator = RecordingAllocator()
    manager = Groupless(allocator, affinity)
    intra, inter = manager.get_intra_layer_manager(), manager.get_inter_layer_manager()
    assert type(intra.lifetime_manager) is type(inter.lifetime_manager) is kind
    assert intra.lifetime_manager is not inter.lifetime_manager
    assert intra.pool_manager is not inter.pool_manager
    assert allocator.log == []


def test_only_a_subclass_makes_the_group_and_getters_give_the_stored_objects():
    with pytest.raises(Misuse, match="no inter-layer memory group"):
        Groupless(RecordingAllocator()).acquire()
    manager = PooledMemoryManager(RecordingAllocator())
    assert manager.get_inter_layer_memory_group().manager is manager.get_inter_layer_manager()
    assert manager.get_inter_layer_memory_group() is manager.get_inter_layer_memory_group()
    assert manager.get_intra_layer_manager() is manager.get_intra_layer_manager()


def test_acquire_and_release_keep_their_order_and_can_be_repeated():
    allocator = RecordingAllocator()
    manager = planned(allocator)
    for _ in range(2):
        manager.acquire()
        assert allocator.log == [("allocate", 64), ("allocate", 128), ("attach", 128)]
        manager.release()
        assert allocator.log[3:] == [("detach", 128), ("free", 64), ("free", 128)]
        allocator.log.clear()


def test_a_second_acquire_raises_and_changes_nothing():
    allocator = RecordingAllocator()
    manager = planned(allocator)
    manager.acquire()
    with pytest.raises(Misuse, match="already acquired"):
        manager.acquire()
    assert allocator.custom.held == 192


def test_a_failed_acquire_is_undone():
    allocator = RecordingAllocator(fail_at=2)
    with pytest.raises(armnn.BackendError):
        planned(allocator).acquire()
    assert allocator.log == [("allocate", 64), ("free", 64)]


def test_a_blank_manager_refuses_work():
    for operation in (Groupless().acquire, Groupless().release):
        with pytest.raises(Misuse, match="has no"):
            operation()


def test_destruction_does_not_release():
    allocator = RecordingAllocator()
    planned(allocator).acquire()
    assert allocator.custom.held == 192

"""Lifetime managers, pools, groups and weights."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import armnn
from armnn.backend import HostTensor
from armnn.graph import Tensor
from armnn.memory import (
    BlobLifetimeManager,
    HostAllocator,
    MemoryGroup,
    OffsetLifetimeManager,
    OnDemandMemoryManager,
    Pool,
    PoolManager,
    WeightsManager,
)
from support.allocators import CountingAllocator, RecordingAllocator

Misuse = armnn.InvalidArgumentError


def tensor(size):
    return HostTensor(Tensor((size,), np.uint8), HostAllocator())


def plan_three(manager):
    """A and C take turns, and B overlaps both."""
    group, (a, b, c) = MemoryGroup(manager), map(tensor, (100, 300, 200))
    a.join(group)
    b.join(group)
    a.allocate()
    c.join(group)
    b.allocate()
    c.allocate()
    return group, a, b, c


@pytest.mark.parametrize(
    ("kind", "blobs", "places"),
    [
        (BlobLifetimeManager, [320, 256], [(1, 0), (0, 0), (1, 0)]),
        (OffsetLifetimeManager, [576], [(0, 320), (0, 0), (0, 320)]),
    ],
)
def test_tensors_that_take_turns_share_memory(kind, blobs, places):
    manager = OnDemandMemoryManager(kind())
    group, *tensors = plan_three(manager)
    assert manager.lifetime_manager.blob_sizes() == blobs
    assert [group.mappings[each] for each in tensors] == places
    manager.populate(HostAllocator())
    a, b, c = tensors
    with group:
        assert a.address == c.address
        assert not np.shares_memory(b.array, c.array)
    assert a.region is None


def test_a_pool_fits_its_largest_group_and_shrinks_when_that_is_released():
    manager = OnDemandMemoryManager(OffsetLifetimeManager())
    large, small, only = plan_three(manager)[0], MemoryGroup(manager), tensor(10)
    only.join(small)
    only.allocate()
    lifetimes = manager.lifetime_manager
    assert lifetimes.blob_sizes() == [576]
    assert lifetimes.release_group(large)
    assert not lifetimes.release_group(large)
    assert lifetimes.blob_sizes() == [64]


def test_misused_lifetimes_raise():
    manager = OnDemandMemoryManager(OffsetLifetimeManager())
    group, handle = MemoryGroup(manager), tensor(8)
    with pytest.raises(Misuse, match="no lifetime"):
        group.finalize_memory(handle, 8, 64)
    handle.join(group)
    with pytest.raises(Misuse, match="already started"):
        handle.join(group)
    with pytest.raises(Misuse, match="still open"):
        manager.populate(HostAllocator())
    handle.allocate()
    manager.populate(HostAllocator())
    with pytest.raises(Misuse, match="already made"):
        tensor(8).join(group)


def test_a_second_acquire_raises_at_once_and_an_error_releases():
    manager = OnDemandMemoryManager(OffsetLifetimeManager())
    group = plan_three(manager)[0]
    manager.populate(HostAllocator())
    with pytest.raises(Misuse, match="already acquired"), group:
        group.acquire()
    group.release()
    manager.clear()
    assert manager.pool_manager.num_pools() == 0


@pytest.mark.parametrize("fail_at", [1, 2, 3, 4])
def test_a_failed_populate_keeps_nothing(fail_at):
    manager, allocator = OnDemandMemoryManager(BlobLifetimeManager()), RecordingAllocator(fail_at)
    plan_three(manager)
    with pytest.raises(armnn.BackendError, match="no more"):
        manager.populate(allocator, 2)
    assert allocator.custom.held == 0
    assert manager.pool_manager.num_pools() == 0


def test_locking_waits_for_a_free_pool():
    pools, pool = PoolManager(), Pool(HostAllocator(), [64], 64)
    with pytest.raises(Misuse, match="no pool"):
        pools.lock_pool()
    pools.register_pool(pool)
    assert pools.lock_pool() is pool
    for misuse in (pools.clear_pools, pools.release_pool, lambda: pools.register_pool(pool)):
        with pytest.raises(Misuse, match="in use"):
            misuse()
    with ThreadPoolExecutor() as threads:
        second = threads.submit(pools.lock_pool)
        assert wait([second], timeout=0.05).not_done
        pools.unlock_pool(pool)
        assert second.result() is pool
    pools.unlock_pool(pool)
    with pytest.raises(Misuse, match="not locked"):
        pools.unlock_pool(pool)
    assert [pools.release_pool(), pools.release_pool()] == [pool, None]


def test_weights_are_made_once_and_freed_by_their_last_user():
    allocator, weights = RecordingAllocator(), WeightsManager()

    def transform():
        handle = HostTensor(Tensor((10,), np.float32), allocator)
        handle.allocate()
        return handle

    assert weights.acquire("w", transform) is weights.acquire("w", transform)
    weights.release("w")
    assert (weights.size, allocator.log) == (40, [("allocate", 40)])
    weights.release("w")
    assert (weights.size, allocator.log[1:]) == (0, [("free", 40)])
    with pytest.raises(Misuse, match="not held"):
        weights.release("w")


@pytest.mark.parametrize(
    ("answer", "message"), [(0, "returned 0"), (None, "returned None"), (4100, "misaligned.*64")]
)
def test_a_bad_address_is_refused_and_given_back(answer, message):
    custom, freed = CountingAllocator(), []
    custom.allocate, custom.free = (lambda size, alignment: answer), freed.append
    with pytest.raises(armnn.BackendError, match=message):
        HostAllocator(custom).allocate(16, 64)
    assert freed == ([answer] if answer else [])


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), 5])
def test_importable_arrays_are_aligned(shape):
    array = armnn.aligned_empty(shape, np.int16)
    assert (array.shape, array.dtype) == (np.empty(shape).shape, np.int16)
    assert array.flags.c_contiguous
    assert array.flags.writeable
    assert array.size == 0 or array.ctypes.data % 4096 == 0
    with pytest.raises(Misuse, match="known sizes"):
        armnn.aligned_empty((None, 3))

"""`GraphContext`'s contracts."""

from types import SimpleNamespace

import attrs
import numpy as np
import pytest

import armnn
from armnn.backend import (
    GraphConfig,
    GraphContext,
    HostTensor,
    MemoryManagerContext,
    WeightsManagerContext,
)
from armnn.graph import Tensor
from armnn.memory import MemoryGroup, PooledMemoryManager, WeightsManager
from support.allocators import RecordingAllocator


def entry(target, allocator, intra_size, cross_size):
    made = MemoryManagerContext.of(target, PooledMemoryManager(allocator))
    for group, size in ((MemoryGroup(made.intra_mm), intra_size), (made.cross_group, cross_size)):
        handle = HostTensor(Tensor((size,), np.uint8), allocator)
        handle.join(group)
        handle.allocate()
    return made


def context_of(*entries, backends=()):
    context = GraphContext(backends)
    assert all(map(context.insert_memory_management_ctx, entries))
    return context


def test_the_config_is_read_only_and_replaced_whole():
    context, other = GraphContext(), GraphConfig(threads=7, fp16=True)
    assert (context.config(), context.memory_managers()) == (GraphConfig(), {})
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        context.config().threads = 3
    context.set_config(other)
    assert context.config() == other


def test_an_entry_is_stored_under_its_target_with_no_other_check():
    bare = MemoryManagerContext("A")
    assert context_of(bare).memory_management_ctx("A") is bare
    assert (bare.intra_mm, bare.cross_mm, bare.cross_group, bare.allocator) == (None,) * 4


def test_an_unspecified_or_repeated_target_changes_nothing():
    first = MemoryManagerContext("A")
    context = context_of(first)
    assert not context.insert_memory_management_ctx(MemoryManagerContext())
    assert not context.insert_memory_management_ctx(MemoryManagerContext("A"))
    assert context.memory_management_ctx("B") is None
    assert context.memory_managers() == {"A": first}


def test_the_mapping_is_live_and_ordered_by_target():
    context = context_of(MemoryManagerContext("GpuAcc"))
    mapping = context.memory_managers()
    context.insert_memory_management_ctx(MemoryManagerContext("CpuAcc"))
    assert list(mapping) == ["CpuAcc", "GpuAcc"]


def test_finalize_populates_in_order_once_and_acquires_no_group():
    GraphContext().finalize()
    allocator = RecordingAllocator()
    b, a = entry("B", allocator, 192, 256), entry("A", allocator, 64, 128)
    b.intra_mm = None
    context = context_of(b, a)
    context.finalize()
    context.finalize()
    assert allocator.log == [("allocate", 64), ("allocate", 128), ("allocate", 256)]
    assert all(handle.region is None for handle in a.cross_group.mappings)


def test_finalize_refuses_an_entry_with_no_allocator_and_keeps_nothing():
    allocator = RecordingAllocator()
    context = context_of(entry("A", allocator, 64, 64), MemoryManagerContext("B"))
    with pytest.raises(armnn.InvalidArgumentError, match="no allocator"):
        context.finalize()
    assert allocator.custom.held == 0


def test_teardown_drops_the_memory_before_it_releases_the_backends():
    allocator, seen = RecordingAllocator(), []
    backend = SimpleNamespace(
        release_backend_context=lambda c: seen.append(
            (len(c.memory_managers()), allocator.custom.held)
        )
    )
    context = context_of(entry("A", allocator, 64, 64), backends=[backend])
    context.finalize()
    context.memory_management_ctx("A").cross_group.acquire()
    context.close()
    context.close()
    assert seen == [(0, 0)]


def test_the_first_weights_context_stays():
    context, first = GraphContext(), WeightsManagerContext("", WeightsManager())
    assert context.insert_weights_management_ctx(first)
    assert not context.insert_weights_management_ctx(WeightsManagerContext("", WeightsManager()))
    assert context.weights_management_ctx("") is first
    assert context.weights_management_ctx("A") is None


def test_the_weights_mapping_is_live_and_ordered_by_target():
    context = GraphContext()
    mapping = context.weights_managers()
    for target in "GpuAcc", "CpuAcc":
        context.insert_weights_management_ctx(WeightsManagerContext(target, WeightsManager()))
    assert list(mapping) == ["CpuAcc", "GpuAcc"]

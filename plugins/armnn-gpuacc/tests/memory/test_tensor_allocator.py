"""The contracts of Compute Library's `CLTensorAllocator`."""

from unittest.mock import Mock

import attrs
import numpy as np
import pyopencl as cl
import pytest

import armnn
from armnn.graph import Tensor
from armnn.memory import MemoryAffinity
from armnn_gpuacc.device import Device
from armnn_gpuacc.memory import (
    BufferAllocator,
    ClMemoryManager,
    ClTensorAllocator,
    MemoryKind,
    allocators,
    tensor_allocator,
)
from support.gpuacc import Spy, fail_as_the_driver_does

Misuse = armnn.InvalidArgumentError
VALUES = np.arange(24, dtype=np.float32).reshape(4, 6)
FINE, COARSE = (
    cl.device_svm_capabilities.FINE_GRAIN_BUFFER,
    cl.device_svm_capabilities.COARSE_GRAIN_BUFFER,
)


@pytest.fixture
def device():
    return Device.open()


@pytest.fixture
def tensor():
    return ClTensorAllocator(Tensor(VALUES.shape, VALUES.dtype))


@pytest.fixture
def manager(device):
    return ClMemoryManager(BufferAllocator(device), device.queue)


def per_channel(zero_points):
    quantization = armnn.Quantization([0.5, 0.25, 2], zero_points, axis=0)
    return ClTensorAllocator(Tensor((3, 5), np.int8, quantization))


def contents(buffer, dtype=np.float32):
    array = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
    cl.enqueue_copy(Device.open().queue, array, buffer)
    return array.tolist()


def new_buffer(device, size=VALUES.nbytes):
    return cl.Buffer(device.context, cl.mem_flags.READ_WRITE, size)


def test_it_starts_with_nothing_on_the_default_device(tensor, device):
    assert (tensor.device, tensor.queue) == (device, device.queue)
    assert (tensor.data(), tensor.cl_data(), tensor.group) == (None, None, None)
    assert tensor.quantization() == (None, None)
    assert tensor.is_resizable


@pytest.mark.parametrize(
    ("null_pointers", "kind", "needs"),
    [
        (0, MemoryKind.FINE_GRAINED_SVM, FINE),
        (1, MemoryKind.COARSE_GRAINED_SVM, COARSE),
        (2, MemoryKind.HOST_ACCESSIBLE, 0),
    ],
)
def test_it_takes_the_first_rung_of_the_ladder_that_works(
    monkeypatch, device, null_pointers, kind, needs
):
    if device.svm_capabilities & needs != needs:
        pytest.skip(f"the device has no {kind.name}")
    requests = []

    def allocate_svm(context, size, alignment, flags):
        requests.append((size, alignment, flags))
        works = len(requests) > null_pointers
        return (cl.SVMAllocation if works else fail_as_the_driver_does)(
            context, size, alignment, flags
        )

    monkeypatch.setattr(allocators, "cl", Spy(cl, SVMAllocation=allocate_svm))
    hopeful = attrs.evolve(device, svm_capabilities=FINE | COARSE)
    tensor = ClTensorAllocator(Tensor(VALUES.shape, VALUES.dtype), hopeful)
    tensor.allocate()
    flags = cl.svm_mem_flags
    rungs = [flags.READ_WRITE | flags.SVM_FINE_GRAIN_BUFFER, flags.READ_WRITE]
    assert requests == [(VALUES.nbytes, 0, each) for each in rungs[: null_pointers + 1]]
    assert (tensor.region.kind, tensor.is_resizable) == (kind, False)
    tensor.write(VALUES)
    assert contents(tensor.cl_data()) == VALUES.ravel().tolist()
    tensor.free()


def test_a_device_without_shared_memory_gets_a_buffer_that_the_host_can_reach(device):
    tensor = ClTensorAllocator(Tensor((4,), np.int8), attrs.evolve(device, svm_capabilities=0))
    tensor.allocate()
    assert tensor.cl_data().flags == cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR


def test_in_a_group_it_has_memory_only_while_that_is_acquired(tensor, manager, device):
    tensor.join(manager.get_inter_layer_memory_group())
    tensor.allocate()
    lifetimes = manager.get_inter_layer_manager().lifetime_manager
    assert lifetimes.all_ended
    assert lifetimes.alignment == device.alignment
    assert (tensor.cl_data(), tensor.is_resizable) == (None, False)
    manager.acquire()
    assert tensor.cl_data().size >= VALUES.nbytes
    manager.release()
    assert tensor.cl_data() is None


@pytest.mark.parametrize("way", ["allocated", "grouped", "imported"])
@pytest.mark.parametrize("zero_points", [0, (1, -2, 3)])
def test_scales_for_each_channel_are_on_the_device(manager, device, way, zero_points):
    tensor = per_channel(zero_points)
    if way == "grouped":
        tensor.join(manager.get_inter_layer_memory_group())
    tensor.import_memory(new_buffer(device)) if way == "imported" else tensor.allocate()
    scales, offsets = tensor.quantization()
    assert contents(scales) == [0.5, 0.25, 2]
    assert (offsets and contents(offsets, np.int32)) == ([1, -2, 3] if zero_points else None)


def test_one_scale_needs_no_arrays():
    tensor = ClTensorAllocator(Tensor((3,), np.int8, armnn.Quantization(0.5, 1)))
    tensor.allocate()
    assert tensor.quantization() == (None, None)


def test_free_unmaps_drops_everything_and_can_be_repeated():
    tensor = per_channel((1, 2, 3))
    tensor.free()
    tensor.allocate()
    earlier, region = tensor.quantization(), tensor.region
    tensor.lock()
    for _ in range(2):
        tensor.free()
        assert (tensor.data(), tensor.cl_data()) == (None, None)
        assert tensor.quantization() == (None, None)
        assert tensor.is_resizable
        assert not region.is_mapped
    tensor.allocate()
    assert tensor.quantization().scales not in (None, earlier.scales)


def test_free_keeps_the_group(tensor, manager):
    tensor.set_associated_memory_group(group := manager.get_inter_layer_memory_group())
    tensor.free()
    assert tensor.group is group


def test_import_is_refused_for_the_first_reason_that_holds(tensor, manager, device):
    stranger = attrs.evolve(device, context=cl.Context([device.info]))
    tensor.set_associated_memory_group(manager.get_inter_layer_memory_group())
    for buffer, reason in [
        (None, "not NoneType"),
        (new_buffer(stranger, VALUES.nbytes - 1), "95 bytes, and 96 are needed"),
        (new_buffer(stranger), "another OpenCL context"),
        (new_buffer(device), "from a group"),
    ]:
        status = tensor.import_memory(buffer)
        assert not status
        assert reason in status.reason
        assert (tensor.cl_data(), tensor.is_resizable) == (None, True)


def test_import_compares_with_the_tensors_own_context(device):
    own = Device.open(queue=cl.CommandQueue(cl.Context([device.info])))
    tensor = ClTensorAllocator(Tensor(VALUES.shape, VALUES.dtype), own)
    assert not tensor.import_memory(new_buffer(device))
    assert tensor.import_memory(new_buffer(own))
    assert tensor.queue is own.queue


def test_import_replaces_earlier_memory_and_leaves_the_buffer_to_its_owner(tensor, device):
    tensor.allocate()
    earlier, larger = tensor.region, new_buffer(device, 2 * VALUES.nbytes)
    assert not tensor.import_memory(None)
    assert tensor.region is earlier
    assert tensor.import_memory(larger)
    assert (earlier.storage, tensor.cl_data(), tensor.is_resizable) == (None, larger, False)
    tensor.write(VALUES)
    tensor.free()
    assert contents(larger)[: VALUES.size] == VALUES.ravel().tolist()


def test_it_has_one_group_chosen_before_it_has_memory(tensor, manager):
    group = manager.get_inter_layer_memory_group()
    with pytest.raises(Misuse, match="got None"):
        tensor.set_associated_memory_group(None)
    tensor.allocate()
    with pytest.raises(Misuse, match="already has memory"):
        tensor.set_associated_memory_group(group)
    tensor.free()
    tensor.set_associated_memory_group(group)
    tensor.set_associated_memory_group(group)
    with pytest.raises(Misuse, match="another memory group"):
        tensor.set_associated_memory_group(manager.create_memory_group(group.manager))


@pytest.mark.parametrize("blocking", [True, False])
def test_a_mapping_lasts_until_it_is_unmapped_and_does_not_nest(tensor, device, blocking):
    tensor.allocate()
    mapping = tensor.map(device.queue, blocking)
    device.queue.finish()
    assert tensor.data() is mapping
    mapping[...] = VALUES
    with pytest.raises(Misuse, match="already mapped"):
        tensor.map(device.queue)
    with pytest.raises(Misuse, match="memory is already mapped"):
        ClTensorAllocator(tensor.tensor).share(tensor).map(device.queue)
    with pytest.raises(Misuse, match="not the mapping"):
        tensor.unmap(device.queue, VALUES)
    tensor.unmap(device.queue, mapping)
    assert tensor.data() is None
    assert contents(tensor.cl_data()) == VALUES.ravel().tolist()
    with pytest.raises(Misuse, match="is not mapped"):
        tensor.unmap(device.queue, mapping)


def test_lock_and_unlock_map_on_its_own_queue(device, monkeypatch):
    queue = cl.CommandQueue(device.queue.context)
    tensor = ClTensorAllocator(Tensor(VALUES.shape, VALUES.dtype), Device.open(queue=queue))
    tensor.allocate()
    maps, unmaps = Mock(wraps=tensor_allocator.map_bytes), Mock(wraps=tensor_allocator.unmap)
    monkeypatch.setattr(tensor_allocator, "map_bytes", maps)
    monkeypatch.setattr(tensor_allocator, "unmap", unmaps)
    cl.enqueue_copy(queue, tensor.cl_data(), VALUES, is_blocking=False)
    assert tensor.lock() is tensor.data()
    np.testing.assert_array_equal(tensor.data(), VALUES)
    tensor.unlock()
    assert tensor.data() is None
    assert maps.call_args.args[0] == unmaps.call_args.args[0] == queue != device.queue
    assert maps.call_args.kwargs["blocking"]


def test_nothing_is_mapped_without_memory(tensor):
    queue = tensor.queue
    uses = tensor.lock, tensor.unlock, lambda: tensor.map(queue), lambda: tensor.unmap(queue, None)
    for use in uses:
        with pytest.raises(Misuse, match="has no memory"):
            use()


def test_a_subtensor_has_a_buffer_of_its_own_only_where_the_device_allows(device):
    row = device.alignment // 4
    values = np.arange(3 * row, dtype=np.float32).reshape(3, row)
    parent = ClTensorAllocator(Tensor(values.shape, values.dtype))
    rows = ClTensorAllocator(Tensor((2, row), np.float32)).share(parent, (1, 0))
    box = ClTensorAllocator(Tensor((2, 3), np.float32)).share(parent, (1, 1))
    parent.allocate()
    parent.write(values)
    assert contents(rows.cl_data()) == values[1:].ravel().tolist()
    box.read(seen := np.empty((2, 3), np.float32))
    np.testing.assert_array_equal(seen, values[1:, 1:4])
    with pytest.raises(Misuse, match=f"alignment of {device.alignment}"):
        box.cl_data()


def test_it_can_grow_only_while_it_is_resizable(tensor, device):
    tensor.extend((2, 6), (4, 0))
    assert tensor.tensor.shape == (6, 6)
    manager = ClMemoryManager(BufferAllocator(device), device.queue, MemoryAffinity.OFFSET)
    tensor.join(manager.get_inter_layer_memory_group())
    tensor.allocate()
    with pytest.raises(Misuse, match="cannot grow"):
        tensor.extend((2, 6), (6, 0))

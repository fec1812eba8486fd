"""Memory from the user's allocator, and what happens when there is no memory to be had."""

import ctypes
import itertools

import numpy as np
import pyopencl as cl
import pytest

import armnn
from armnn import ops
from armnn_gpuacc.device import Device
from armnn_gpuacc.memory import allocators
from support.allocators import CountingAllocator
from support.gpuacc import Spy, fail_as_the_driver_does, load, one_by_one
from support.networks import check_perceptron, features, perceptron, plugin


def assert_usable(runtime):
    with load(perceptron(1), runtime) as session:
        check_perceptron(session.run(features()), features())


def test_one_by_one_network_gives_3_from_imported_custom_memory():
    allocator, line = CountingAllocator(), Device.open().info.global_mem_cacheline_size
    runtime = armnn.Runtime(custom_allocators={"GpuAcc": allocator})
    optimized = armnn.optimize(one_by_one(), ["GpuAcc"], runtime, import_enabled=True)
    session = runtime.load_network(optimized)
    addresses = [allocator.allocate(4, line) for _ in range(2)]
    x, y = (np.ctypeslib.as_array((ctypes.c_float * 1 * 1).from_address(a)) for a in addresses)
    x[...], y[...] = 3.0, -10.0
    x.flags.writeable = False

    session.run(x, out=y)

    assert [(each.name, each.backend) for each in session.placement] == [
        ("fully connected", "GpuAcc")
    ]
    assert session.memory.copied_bytes == 0
    runtime.unload_network(session)
    assert y.item() == 3.0
    assert list(allocator.blocks) == addresses
    runtime.unload_network(session)
    runtime.deregister_allocator("GpuAcc")


@pytest.mark.parametrize("affinity", ["offset", "buffer"])
def test_all_memory_comes_from_the_allocator_aligned_and_goes_back(affinity):
    """U14."""
    allocator = CountingAllocator()
    runtime = armnn.Runtime({"GpuAcc": allocator})
    with load(perceptron(1), runtime, gpuacc={"memory_affinity": affinity}) as session:
        calls = allocator.calls
        check_perceptron(session.run(features()), features())
        memory = session.memory
        assert min(memory.arena_bytes, memory.weights_bytes) > 0
        assert memory.arena_bytes + memory.scratch_bytes + memory.weights_bytes == allocator.held
        assert allocator.calls == calls
    assert (allocator.held, allocator.alignments) == (0, {Device.open().alignment})


def test_a_plugin_supplies_one_unless_the_runtime_is_given_its_own():
    supplied = CountingAllocator()
    plugins = [plugin(allocators={"GpuAcc": supplied})]
    for expected in (supplied, CountingAllocator()):
        given = {} if expected is supplied else {"GpuAcc": expected}
        with armnn.Runtime(given, plugins=plugins) as runtime:
            session = load(perceptron(1), runtime)
            assert expected.held >= session.memory.weights_bytes > 0
            assert supplied.held == (0 if given else expected.held)
        assert expected.held == 0


def test_deregistering_harms_no_loaded_network():
    allocator = CountingAllocator()
    runtime = armnn.Runtime({"GpuAcc": allocator})
    with load(perceptron(1), runtime) as session:
        runtime.deregister_allocator("GpuAcc")
        calls = allocator.calls
        assert_usable(runtime)
        assert allocator.calls == calls
        check_perceptron(session.run(features()), features())
    assert allocator.held == 0


@pytest.mark.parametrize("source", ["DMA_BUF", "DMA_BUF_PROTECTED"])
def test_a_memory_source_that_it_lacks_is_refused_by_name(source):
    runtime = armnn.Runtime({"GpuAcc": CountingAllocator(armnn.MemorySource[source])})
    with pytest.raises(armnn.InvalidArgumentError, match=f"cannot use {source} memory"):
        load(one_by_one(), runtime)


class FaultyAllocator(CountingAllocator):
    """Its call number `due` goes wrong."""

    def __init__(self, fault):
        super().__init__()
        self.fault, self.due = fault, 0

    def allocate(self, size, alignment):
        if self.calls + 1 != self.due:
            return super().allocate(size, alignment)
        if self.fault == "misaligned":
            address = super().allocate(size + 4, alignment)
            self.blocks[address + 4] = self.blocks.pop(address)
            return address + 4
        if self.fault == "returned 0":
            return 0
        raise OSError("the heap is gone")


@pytest.mark.parametrize("fault", ["the heap is gone", "returned 0", "misaligned"])
def test_a_fault_at_any_allocation_is_named_and_leaks_nothing(fault):
    allocator = FaultyAllocator(fault)
    runtime = armnn.Runtime({"GpuAcc": allocator})
    assert_usable(runtime)
    for due in range(1, allocator.calls + 1):
        allocator.calls, allocator.due = 0, due
        with pytest.raises(armnn.BackendError, match=f"FaultyAllocator.*{fault}"):
            load(perceptron(1), runtime)
        assert allocator.held == 0
    allocator.due = 0
    assert_usable(runtime)


def test_a_device_that_fills_at_any_allocation_says_so_and_leaks_nothing(monkeypatch):
    allocator, room = CountingAllocator(), itertools.repeat(True)

    def new_buffer(*arguments, **options):
        return (cl.Buffer if next(room, False) else fail_as_the_driver_does)(*arguments, **options)

    monkeypatch.setattr(allocators, "cl", Spy(cl, Buffer=new_buffer))
    runtime = armnn.Runtime({"GpuAcc": allocator})
    assert_usable(runtime)
    for count in range(allocator.calls):
        room = itertools.repeat(True, count)
        with pytest.raises(armnn.BackendError, match=r"out of memory.*smaller batch"):
            load(perceptron(1), runtime)
        assert allocator.held == 0
    room = itertools.repeat(True)
    assert_usable(runtime)


def test_a_network_larger_than_the_device_is_refused():
    device = Device.open()
    if device.is_gpu:
        pytest.skip("a card's driver may try to page so much, which can stall the machine")
    network = armnn.Network()
    alive = [network.apply(ops.Broadcast((2**20, 256)), network.input("x", (256,)))]
    for _ in range(device.info.global_mem_size // alive[0].nbytes + 1):
        alive.append(network.softmax(alive[-1]))
    total = alive.pop()
    while alive:
        total = network.softmax(network.add(total, alive.pop()))
    network.output("y", network.mean(total, 0))
    runtime = armnn.Runtime()
    with pytest.raises(armnn.BackendError, match=r"out of memory.*memory_affinity"):
        load(network, runtime)
    assert_usable(runtime)

"""Devices that are smaller, or rougher, than this one."""

import attrs
import numpy as np
import pyopencl as cl
import pytest

import armnn
from armnn_gpuacc.device import Device
from armnn_gpuacc.device.programs import Programs
from armnn_gpuacc.memory import BufferAllocator
from support.cpuacc.sketch import Sketch, assert_matches_reference
from support.gpuacc import boards, load


@pytest.fixture(autouse=True)
def device(monkeypatch):
    """One that has built nothing yet."""
    usual = Device.open()
    device = attrs.evolve(usual, programs=Programs(usual.context, usual.info))
    monkeypatch.setattr(Device, "open", lambda *_: device)
    return device


def break_builds(monkeypatch, *texts):
    """Make the compiler fail on each program that has all these."""
    add = Programs._add

    def fussy(programs, source):
        add(programs, "broken" if all(text in source for text in texts) else source)

    monkeypatch.setattr(Programs, "_add", fussy)


def run_layers():
    """Check a small network, and give its placement and the steps that ran."""
    sketch = Sketch()
    sketch.output("y", sketch.softmax(sketch.tanh(sketch.dense(sketch.x(3, 8), 4))))
    with load(sketch, backends=["GpuAcc", "CpuRef"], replans=True) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds))
        return session.placement, [event.op for event in session.profile(sketch.feeds)]


def test_a_kernel_that_does_not_build_sends_its_node_to_the_next_backend(monkeypatch):
    break_builds(monkeypatch, "void softmax(")
    placement, _ = run_layers()
    assert [each.backend for each in placement] == ["GpuAcc", "GpuAcc", "CpuRef"]
    assert "GpuAcc: a kernel does not build" in placement[2].reason


def test_nodes_whose_fusion_does_not_build_run_one_by_one(monkeypatch):
    break_builds(monkeypatch, "void gemm(", "= tanh(")
    assert run_layers()[1] == ["FullyConnected", "Tanh", "Softmax"]


@pytest.mark.skipif(Device.open().takes_ptx, reason="NVIDIA's limits are not asked for")
def test_work_groups_shrink_to_each_kernels_own_limit(monkeypatch):
    sizes = set()

    class Kernel(cl.Kernel):
        def get_work_group_info(self, question, device):
            return 32 if question == cl.kernel_work_group_info.WORK_GROUP_SIZE else 0

    def misfit(programs, launches, misfit=Programs.misfit):
        reason = misfit(programs, launches)
        sizes.update(() if reason else (launch.local_size for launch in launches))
        return reason

    monkeypatch.setattr(cl, "Kernel", Kernel)
    monkeypatch.setattr(Programs, "misfit", misfit)
    placement, _ = run_layers()
    assert ({each.backend for each in placement}, sizes) == ({"GpuAcc"}, {(32,)})


def test_no_buffer_is_larger_than_the_device_allows(monkeypatch, device):
    largest, allocate, sizes = 3000, BufferAllocator.allocate, []
    target = attrs.evolve(device.target, largest_buffer=largest)
    monkeypatch.setattr(Device, "target", target)

    def spy(allocator, size, alignment):
        sizes.append(size)
        return allocate(allocator, size, alignment)

    monkeypatch.setattr(BufferAllocator, "allocate", spy)
    sketch = Sketch()
    sketch.output("y", sketch.softmax(sketch.softmax(sketch.softmax(sketch.x(8, 64)), axis=0)))
    sketch.output("z", sketch.softmax(sketch.x(16, 64)))
    with load(sketch, backends=["GpuAcc", "CpuRef"]) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds))
        (declined,) = (each for each in session.placement if each.backend == "CpuRef")
    assert "past the device's largest buffer" in declined.reason
    assert 0 < max(sizes) <= largest


def test_quotients_are_exact_where_the_devices_division_is_not(monkeypatch):
    boards.imitate("Mali-G52", monkeypatch.setattr)
    network = armnn.Network()
    a, b = (network.input(name, (4096,)) for name in "ab")
    network.output("y", network.apply(armnn.ops.Binary(armnn.ops.BinaryKind.DIV), a, b))
    a, b = np.random.default_rng(0).integers(1, 99, (2, 4096)).astype(np.float32)
    with load(network) as session:
        np.testing.assert_array_equal(session.run({"a": a, "b": b})["y"], a / b)

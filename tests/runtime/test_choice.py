"""Options, the order of backends, fallback and custom allocators."""

import numpy as np
import pytest

import armnn
from armnn import ops
from armnn.graph import Node
from armnn.memory import MemoryAffinity, PooledMemoryManager
from armnn.network import Custom
from support.allocators import CountingAllocator
from support.networks import (
    check_perceptron,
    features,
    host_backend,
    lazy_device,
    load_with,
    perceptron,
    plugin,
)

Invalid = armnn.InvalidArgumentError
Linear = host_backend("Linear", "FullyConnected")


class Absent(host_backend("Absent")):
    def is_backend_supported(self):
        self.unavailable_reason = "no driver; install one"
        return False


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thread": 1}, "unknown option 'thread'; the options are threads"),
        ({"threads": 0}, "threads must be"),
        ({"threads": 1.5}, "threads must be"),
        ({"fp16": "no"}, "True or False"),
        ({"backends": []}, "empty"),
        ({"backends": [1]}, "list of names"),
        ({"backend_options": {"CpuRef": {"speed": 11}}}, "no option 'speed'"),
        ({"backend_options": {"CpuRf": {}}}, "'CpuRf', but the installed"),
        ({"backend_options": {"CpuRef": {"memory_affinity": "x"}}}, "'offset' or 'buffer'"),
        ({"input_shapes": {"z": (1, 32)}}, "the inputs are 'x'"),
        ({"input_shapes": {"x": (32,)}}, r"\[32\] has the wrong rank"),
        ({"input_shapes": {"x": (1, 31)}}, "expect 32 features"),
        ({"input_shapes": {"x": (-1, 32)}}, "list of sizes"),
        ({"limits": {"depth": 3}}, "unknown limit"),
        ({"signature": "serve"}, "no signatures"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(Invalid, match=message):
        armnn.load(perceptron(), **{"backends": ["CpuRef"], **options})


def test_each_node_falls_back_with_the_reasons():
    session = load_with(perceptron(1), [Absent, Linear], ["Absent", "Linear", "CpuRef"])
    check_perceptron(session.run(features()), features())
    missing = "Absent: no driver; install one"
    assert [(each.name, each.op, each.backend, each.reason) for each in session.placement[:2]] == [
        ("first", "FullyConnected", "Linear", missing),
        ("squash", "Tanh", "CpuRef", f"{missing}; Linear: not on my list"),
    ]


def test_a_vendor_comes_first_by_default():
    session = load_with(perceptron(1), [Linear], None)
    assert session.placement[0].backend == "Linear"


def test_with_no_usable_backend_the_error_has_each_reason():
    with pytest.raises(armnn.BackendUnavailableError, match=r"(?s)no driver.*Npu: it is not inst"):
        load_with(perceptron(), [Absent], ["Absent", "Npu"])


def test_a_misspelt_backend_is_warned_of():
    with pytest.warns(UserWarning, match="'cpuacc' is left out.*CpuAcc"):
        armnn.load(perceptron(), ["cpuacc", "CpuRef"])


@pytest.mark.parametrize("batch", [1, None])
def test_every_unsupported_node_is_named_at_load(batch):
    network = perceptron(batch)
    for name in ("Warp", "Blur"):
        x = network.outputs.pop("y")
        network.output("y", *network.append(Node(Custom(name), (x,), (x.like(),), name.lower())))
    with pytest.raises(armnn.UnsupportedError) as error:
        load_with(network, [Linear], ["Linear"])
    for expected in ("Warp 'warp'", "Blur 'blur'", "Tanh 'squash': Linear: not on my", "Softmax"):
        assert expected in str(error.value)


def test_a_declined_composite_is_offered_in_parts():
    network = armnn.Network()
    gain, bias = (network.constant(np.full(32, value), np.float32) for value in (2, 1))
    network.output("y", network.apply(ops.LayerNorm(0), network.input("x", (1, 32)), gain, bias))
    session = load_with(network, [host_backend("Mean", "ReduceMean")], ["Mean", "CpuRef"])
    assert [each.op for each in session.placement if each.backend == "Mean"] == ["ReduceMean"] * 2
    x = features()
    np.testing.assert_allclose(session.run(x)["y"], (x - x.mean()) / x.std() * 2 + 1, atol=1e-5)
    whole = load_with(network, [Linear], ["Linear", "CpuRef"])
    assert [each.op for each in whole.placement] == ["LayerNorm"]


def test_copies_appear_only_at_borders_and_a_device_is_waited_for_once():
    device = lazy_device("Device")
    session = load_with(perceptron(1), [device], ["Device"])
    device.waits = 0
    check_perceptron(session.run(features()), features())
    assert device.waits == 1
    mixed = load_with(perceptron(1), [lazy_device("D", "Tanh"), Linear], ["D", "Linear", "CpuRef"])
    check_perceptron(mixed.run(features()), features())
    assert [event.op for event in mixed.profile(features())] == [
        *("FullyConnected", "Transfer", "Tanh", "Transfer", "FullyConnected", "Softmax")
    ]


def test_allocators_are_checked_and_belong_to_one_runtime():
    with pytest.raises(Invalid, match="got None"):
        armnn.Runtime({"GpuAcc": None})
    refusing = armnn.Runtime({"CpuAcc": CountingAllocator()})
    assert "CpuAcc" not in refusing.backends
    assert "CpuAcc" in armnn.Runtime().backends
    with pytest.raises(Invalid, match="refused the custom allocator"):
        armnn.optimize(perceptron(), ["CpuAcc"], refusing, import_enabled=True)
    refusing.deregister_allocator("CpuAcc")
    refusing.deregister_allocator("CpuAcc")
    assert "CpuAcc" in refusing.backends


def test_a_memory_source_that_a_backend_lacks_is_refused_by_name():
    runtime = armnn.Runtime({"CpuRef": CountingAllocator(armnn.MemorySource.DMA_BUF)})
    with pytest.raises(Invalid, match="DMA_BUF"):
        armnn.optimize(perceptron(), ["CpuRef"], runtime)


def test_a_load_that_fails_at_any_allocation_leaks_nothing():
    allocator = CountingAllocator()
    runtime = armnn.Runtime({"CpuRef": allocator})
    optimized = armnn.optimize(perceptron(1), ["CpuRef"], runtime)
    runtime.load_network(optimized).close()
    for fail_at in range(1, allocator.calls + 1):
        allocator.calls, allocator.fail_at = 0, fail_at
        with pytest.raises(armnn.BackendError, match="no more"):
            runtime.load_network(optimized)
        assert allocator.held == 0
    allocator.fail_at = None
    with runtime:
        session = runtime.load_network(optimized)
        runtime.deregister_allocator("CpuRef")
        check_perceptron(session.run(features()), features())
        assert allocator.held
    assert (allocator.held, allocator.alignments) == (0, {64})


def test_a_plugin_supplies_an_allocator_and_a_memory_manager():
    allocator, calls = CountingAllocator(), []

    class Manager(PooledMemoryManager):
        def acquire(self):
            calls.append("acquire")
            super().acquire()

        def release(self):
            calls.append("release")
            super().release()

    managers = {"CpuRef": lambda allocator: Manager(allocator, MemoryAffinity.BUFFER)}
    supplier = plugin(allocators={"CpuRef": allocator}, memory_managers=managers)
    runtime = armnn.Runtime(plugins=[supplier])
    with runtime.load_network(armnn.optimize(perceptron(1), ["CpuRef"], runtime)) as session:
        check_perceptron(session.run(features()), features())
        assert allocator.held
    assert (calls, allocator.held) == (["acquire", "release"], 0)

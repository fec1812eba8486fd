"""GpuAcc's side of `IDeviceBackend`, and its work beside other backends."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest

import armnn
from armnn import ops
from armnn.backend import GraphContext
from armnn.graph import Node, Tensor
from armnn.memory import BlobLifetimeManager, MemoryAffinity, OffsetLifetimeManager
from armnn_gpuacc.backend import GpuAcc
from armnn_gpuacc.device import Stream, library
from armnn_gpuacc.execution import arguments, layers, megakernel
from armnn_gpuacc.memory import ClMemoryManager
from support.gpuacc import Spy, load
from support.networks import FIRST, check_perceptron, features, host_backend, perceptron, plugin

ORDERS = list(itertools.permutations(["GpuAcc", "CpuAcc", "CpuRef"]))


@pytest.fixture
def backend():
    backend = GpuAcc()
    assert backend.is_backend_supported()
    backend.initialize_backend()
    return backend


def test_its_manager_makes_its_own_group_and_by_default_uses_blobs(backend):
    manager = ClMemoryManager(backend.backend_allocator(), backend.device.queue)
    between = manager.get_inter_layer_manager()
    assert manager.get_inter_layer_memory_group().manager is between
    assert type(between.lifetime_manager) is BlobLifetimeManager


def test_managers_are_new_and_share_the_backends_allocator(backend):
    kinds = BlobLifetimeManager, OffsetLifetimeManager
    for affinity, kind in zip(MemoryAffinity, kinds, strict=True):
        manager = backend.create_memory_manager(affinity)
        assert type(manager.get_intra_layer_manager().lifetime_manager) is kind
        assert manager.get_allocator() is backend.backend_allocator()
    assert backend.create_weights_manager() is not backend.create_weights_manager()


def test_a_context_is_set_up_once_and_releasing_any_is_harmless(backend):
    context = GraphContext()
    backend.release_backend_context(context)
    backend.setup_backend_context(context)
    entry, stream = context.memory_management_ctx("GpuAcc"), Stream.of(context)
    backend.setup_backend_context(context)
    assert (context.memory_management_ctx("GpuAcc"), Stream.of(context)) == (entry, stream)
    for _ in range(2):
        backend.release_backend_context(context)
        assert not context.state


def test_a_handle_has_no_memory_and_a_subtensor_may_extend_its_parent(backend):
    parent = backend.create_tensor(Tensor((2, 4), np.int8, armnn.Quantization(0.5)))
    assert backend.create_subtensor(None, (1, 4), (0, 0)) is None
    part = backend.create_subtensor(parent, (1, 4), (2, 0), extend_parent=True)
    assert (parent.tensor.shape, parent.cl_data()) == ((3, 4), None)
    assert (part.root, part.view.offset, part.tensor.quantization.scale) == (parent, 8, 0.5)


@pytest.mark.parametrize(
    ("op", "x", "reason"),
    [
        (ops.Clamp(), Tensor((3,), np.float32), ""),
        (ops.Clamp(), Tensor((3,), np.float64), "does not compute in float64"),
        (ops.Softmax(0), Tensor((2**30 + 1,), np.float32), "more than 1,073,741,824 elements"),
        (ops.Bitcast("int32"), Tensor((3,), np.float32), "no kernel for Bitcast on float32"),
    ],
)
def test_a_declined_node_gets_a_reason(backend, op, x, reason):
    status = backend.validate_node(Node(op, (x,), (op.infer(x),)))
    assert bool(status) == (not reason)
    assert reason in status.reason


def test_a_run_sets_no_argument_and_waits_once(monkeypatch):
    calls = []

    class Kernel(cl.Kernel):
        def set_arg(self, *given):
            calls.append("set_arg")
            super().set_arg(*given)

    class Queue(cl.CommandQueue):
        def finish(self):
            calls.append("finish")
            super().finish()

    def set_argument(*given):
        calls.append("set_argument")
        library.set_argument(*given)

    for module in (layers, megakernel):
        monkeypatch.setattr(module, "cl", Spy(cl, Kernel=Kernel))
    for module in (arguments, megakernel):
        monkeypatch.setattr(module, "set_argument", set_argument)
    monkeypatch.setattr(cl, "CommandQueue", Queue)
    with load(perceptron(1)) as session:
        assert {"set_arg", "set_argument"} <= set(calls)
        calls.clear()
        check_perceptron(session.run(features()), features())
        assert calls == ["finish"]


def test_eight_threads_share_a_session():
    def work(seed):
        x = features(seed % 2 + 1, seed)
        check_perceptron(session.run(x), x)

    with load(perceptron()) as session, ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(64)))


def test_each_layer_can_be_timed_and_watched():
    events = []
    with load(perceptron(1)) as session:
        results = session.run(features(), on_layer=events.append)
    check_perceptron(results, features())
    assert [event.name for event in events[:2]] == ["first+squash", "second"]
    np.testing.assert_array_equal(events[0].outputs[0], results["hidden"])
    assert all(event.seconds > 0 for event in events)


def relay_race():
    """Only CpuRef reads floats as bits, and CpuAcc leaves shifts to GpuAcc."""
    network = armnn.Network()
    hidden = network.tanh(network.fully_connected(network.input("x", (1, 32)), FIRST))
    bits = network.apply(ops.Bitcast(np.int32), network.softmax(hidden))
    exponents = network.apply(
        ops.Binary(ops.BinaryKind.SHIFT_RIGHT), bits, network.constant(23, np.int32)
    )
    steps = network.multiply(network.apply(ops.Cast(np.float32), exponents), 0.01)
    network.output("y", network.softmax(network.concat([steps, hidden], 0)))
    return network


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
@pytest.mark.parametrize("importing", [False, True], ids=["copying", "importing"])
def test_backends_mix_in_any_order(order, importing):
    x = armnn.aligned_empty((1, 32))
    x[...] = features()
    with load(relay_race(), backends=order, import_enabled=importing) as session:
        results = session.run(x)
        used = {each.backend for each in session.placement}
    with load(relay_race(), backends=["CpuRef"]) as reference:
        np.testing.assert_allclose(results["y"], reference.run(x)["y"], atol=1e-6)
    assert used >= {order[0], "CpuRef"}
    assert ("GpuAcc" in used) == (order.index("GpuAcc") < order.index("CpuRef"))


def test_copies_appear_only_at_the_borders():
    runtime = armnn.Runtime(plugins=[plugin(backends=[host_backend("Caster", "Bitcast")])])
    with load(relay_race(), runtime, ["GpuAcc", "Caster"]) as session:
        steps = [event.op for event in session.profile(features())]
    border = steps.index("Bitcast")
    assert [at for at, op in enumerate(steps) if op == "Transfer"] == [border - 1, border + 1]

"""`IDeviceBackend`'s contracts, and the cache that backends share."""

import numpy as np
import pytest

import armnn
from armnn.backend import GraphContext, HostBackend
from armnn.graph import Quantization, Tensor
from armnn.memory import BlobLifetimeManager, MemoryAffinity, OffsetLifetimeManager
from support.networks import check_perceptron, features, host_backend, load_with, perceptron

ELEVEN = {
    "initialize_backend",
    "setup_backend_context",
    "release_backend_context",
    "is_backend_supported",
    "backend_allocator",
    "create_tensor",
    "create_subtensor",
    "configure_node",
    "validate_node",
    "create_memory_manager",
    "create_weights_manager",
}
Plain = host_backend("Plain")


def test_eleven_methods_are_abstract_and_the_host_base_leaves_two():
    assert armnn.IDeviceBackend.__abstractmethods__ == ELEVEN
    assert HostBackend.__abstractmethods__ == {"validate_node", "configure_node"}


def test_the_runtime_calls_all_eleven():
    calls = []

    class Spy(Plain):
        def __getattribute__(self, name):
            if name in ELEVEN:
                calls.append(name)
            return super().__getattribute__(name)

    network = armnn.Network()
    top, bottom = network.split(network.tanh(network.input("x", (2, 3))), [1, 1], axis=0)
    network.output("y", network.add(top, bottom))
    with load_with(network, [Spy], ["Plain"]) as session:
        x = np.arange(6, dtype=np.float32).reshape(2, 3)
        np.testing.assert_allclose(session.run(x)["y"], np.tanh(x).sum(0, keepdims=True))
    assert set(calls) == ELEVEN
    assert calls[:2] == ["is_backend_supported", "initialize_backend"]
    assert calls[-1] == "release_backend_context"


def test_set_up_adds_a_memory_context_if_absent_and_release_is_always_harmless():
    backend, context = Plain(), GraphContext()
    backend.release_backend_context(context)
    backend.setup_backend_context(context)
    first = context.memory_management_ctx("Plain")
    backend.setup_backend_context(context)
    assert context.memory_management_ctx("Plain") is first
    assert first.allocator is backend.backend_allocator()


def test_managers_are_new_and_of_the_affinity_asked_for():
    backend = Plain()
    kinds = [
        type(backend.create_memory_manager(affinity).get_inter_layer_manager().lifetime_manager)
        for affinity in MemoryAffinity
    ]
    assert kinds == [BlobLifetimeManager, OffsetLifetimeManager]
    assert backend.create_weights_manager() is not backend.create_weights_manager()


def test_a_new_handle_describes_its_tensor_and_has_no_memory():
    tensor = Tensor((2, 3), np.int8, Quantization(0.5, 1))
    handle = Plain().create_tensor(tensor)
    assert (handle.tensor.info, handle.region) == (tensor.info, None)


def test_a_subtensor_is_a_box_of_its_parent_which_it_may_extend():
    backend = Plain()
    assert backend.create_subtensor(None, (1,), (0,)) is None
    parent = backend.create_tensor(Tensor((2, 3), np.int32))
    with pytest.raises(armnn.InvalidArgumentError, match="outside"):
        backend.create_subtensor(parent, (2, 2), (0, 2))
    part = backend.create_subtensor(parent, (2, 2), (0, 2), extend_parent=True)
    parent.allocate()
    parent.write(np.arange(8).reshape(2, 4))
    assert part.array.tolist() == [[2, 3], [6, 7]]


def test_scratch_is_shared_between_nodes_and_not_within_one():
    class Hungry(Plain):
        def configure_node(self, node, context):
            first, second = context.scratch((1000,)), context.scratch((1000,))
            compute = super().configure_node(node, context)

            def run():
                assert not np.shares_memory(first.array, second.array)
                first.array[:] = second.array[:] = 0xFF
                compute()

            return run

    hungry, plain = (load_with(perceptron(1), [kind], ["Plain"]) for kind in (Hungry, Plain))
    check_perceptron(hungry.run(features()), features())
    assert hungry.memory.scratch_bytes - plain.memory.scratch_bytes == 2 * 1024


@pytest.mark.parametrize("method", ["validate_node", "rewrite", "configure_node", "link"])
def test_a_backend_that_raises_is_named(method):
    faulty = type("Faulty", (Plain,), {method: lambda *_: 1 / 0})
    with pytest.raises(armnn.BackendError, match="on Plain failed with ZeroDivisionError"):
        load_with(perceptron(1), [faulty], ["Plain"])


def test_a_failed_run_names_its_node_and_the_next_run_works():
    failures = [RuntimeError("overheated")]

    class Flaky(Plain):
        def configure_node(self, node, context):
            compute = super().configure_node(node, context)

            def run():
                if node.name == "squash" and failures:
                    raise failures.pop()
                compute()

            return run

    session = load_with(perceptron(1), [Flaky], ["Plain"])
    with pytest.raises(armnn.BackendError, match=r"Tanh 'squash' on Plain .*overheated"):
        session.run(features())
    check_perceptron(session.run(features()), features())

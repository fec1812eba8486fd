"""How many plans a session makes, what they hold, and what released code sees of them."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import pytest

import armnn
from armnn import ops
from armnn.backend import HostBackend, Status
from armnn.graph import Node, Tensor
from armnn.network import If, Macro
from armnn.sizes import _polynomial

BACKENDS = pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])


def rows(count, width=4):
    return np.arange(count * width, dtype=np.float32).reshape(count, width) - 3


def doubler(shape=("rows", 4)):
    network = armnn.Network()
    x = network.input("x", shape)
    twice = network.concat([x, network.relu(x)], 0)
    network.output("y", network.add(twice, network.mean(twice, 1, keep_dims=True)))
    return network


def doubled(x):
    twice = np.concatenate([x, np.maximum(x, 0)])
    return twice + twice.mean(1, keepdims=True)


@attrs.frozen
class Window(Macro):
    """x, start -> x[start : start + 2]"""

    takes_open_sizes = True

    def expand(self, network, x, start):
        (first,) = start.sizes
        return network.apply(ops.Slice.of(slice(first, first + 2), slice(None)), x)


@attrs.frozen
class Scaled(Macro):
    """As a released plugin might write it."""

    def expand(self, network, x):
        assert all(type(size) is int for size in x.shape)
        return network.multiply(x, x.shape[0])


def with_macro(macro, *more_inputs):
    network = armnn.Network()
    inputs = [network.input("x", ("rows", 4)), *(network.input(*each) for each in more_inputs)]
    network.output("y", *network.append(Node(macro, tuple(inputs), (Tensor((None, 4), "f"),), "m")))
    return network


class Picky(HostBackend):
    """Of the first contract: it takes a `Clamp` of 5 rows or of 7, and keeps its arrays."""

    name = "Picky"

    def validate_node(self, node):
        assert all(type(size) is int for tensor in node.inputs for size in tensor.shape)
        is_taken = isinstance(node.op, ops.Clamp) and node.output.shape[0] in (5, 7)
        return Status("" if is_taken else "not that")

    def configure_node(self, node, context):
        handles, arrays = (context.host(node.inputs[0]), context.host(node.output)), []

        def run():
            arrays[:] = arrays or [handle.array for handle in handles]
            np.maximum(arrays[0], 0, out=arrays[1])

        return run


def load_with_picky(network):
    class Plugin:
        ARMNN_CONTRACT = 1

        @armnn.hookimpl
        def armnn_backends(self):
            return [Picky]

    runtime = armnn.Runtime(plugins=[Plugin()])
    return runtime.load_network(armnn.optimize(network, ["Picky", "CpuRef"], runtime))


@BACKENDS
def test_sizes_on_each_side_of_a_capacity_share_a_plan(backend):
    session, arenas = armnn.load(doubler(), [backend]), []
    for count in [*range(100, 400, 7), 2, 399]:
        np.testing.assert_allclose(session.run(rows(count))["y"], doubled(rows(count)), 1e-6)
        arenas.append(session.memory.arena_bytes)
    assert [plan.shapes["x"] for plan in session.plans] == [(1, 4), ("rows", 4)]
    assert arenas == sorted(arenas)
    assert 2 < len(set(arenas)) <= 5


def test_a_plan_tells_why_it_was_made():
    network = armnn.Network()
    network.output("y", network.add(network.input("a", (2, "n")), network.input("b", (2, "n"))))
    session = armnn.load(network, ["CpuRef"])
    for a, b in [(3, 3), (9, 9), (4, 1), (6, 1)]:
        y = session.run({"a": rows(2, a), "b": rows(2, b)})["y"]
        np.testing.assert_array_equal(y, rows(2, a) + rows(2, b))
    first, second = session.plans
    assert (first.reason, first.shapes) == ("the first run", {"a": (2, "n"), "b": (2, "n")})
    assert second.reason == "axis 1 of 'b' is 1, where the last plan has n"
    assert second.shapes == {"a": (2, "n"), "b": (2, 1)}
    assert session.inputs["a"].shape == (2, None)
    assert session.inputs["a"].dimension_names == ("", "n")


@BACKENDS
def test_a_position_is_data(backend):
    session = armnn.load(with_macro(Window(), ("start", (), np.int64)), [backend, "CpuRef"])
    for count, start in [(9, 0), (9, 5), (30, 17), (4, 3)]:
        y = session.run({"x": rows(count), "start": start})["y"]
        np.testing.assert_array_equal(y, rows(count)[start : start + 2])
    assert sum("start" in plan.reason for plan in session.plans) == 1
    assert session.run({"x": rows(9), "start": -4})["y"].tolist() == rows(9)[-4:-2].tolist()


def test_a_size_past_a_limit_is_refused_though_a_plan_is_there():
    session = armnn.load(doubler(), ["CpuRef"], limits={"tensor_bytes": 1000})
    session.run(rows(31))
    with pytest.raises(armnn.LimitError, match="tensor_bytes"):
        session.run(rows(32))


def test_a_macro_that_takes_no_open_sizes_sees_integers():
    session = armnn.load(with_macro(Scaled()), ["CpuRef"])
    for count in (2, 3, 2):
        np.testing.assert_array_equal(session.run(rows(count))["y"], count * rows(count))
    assert [plan.shapes["x"][0] for plan in session.plans] == [1, 2, 3]
    assert "'m'" in session.plans[-1].reason


def test_reports_hold_integers():
    session = armnn.load(doubler(), ["CpuAcc"])
    session.run(rows(3))
    events = session.profile(rows(6))
    for nodes in ([each.node for each in session.placement], [each.node for each in events]):
        assert nodes[-1].output.shape == (12, 4)
        assert {type(size) for node in nodes for size in node.output.shape} == {int}


def test_a_backend_without_open_sizes_costs_a_plan_only_where_it_takes_a_node():
    session = load_with_picky(doubler())
    for count in (2, 3, 5, 4, 7, 6, 5, 90):
        np.testing.assert_allclose(session.run(rows(count))["y"], doubled(rows(count)), 1e-6)
        assert any(each.backend == "Picky" for each in session.placement) == (count in (5, 7))
    assert [plan.shapes["x"][0] for plan in session.plans] == [1, "rows", 5, 7]


def test_memory_never_moves_under_such_a_backend():
    network = armnn.Network()
    x, fixed = network.input("x", (2, "n")), network.input("fixed", (5, 1))
    largest = network.mean(network.relu(network.tanh(fixed)), 0)
    network.output("y", network.tanh(network.multiply(network.add(x, x), largest)))
    session = load_with_picky(network)
    for width in (2, 3, 50, 900, 4):
        x, fixed = rows(2, width) / 999, rows(5, 1) + width % 7
        expected = np.tanh(2 * x * np.maximum(np.tanh(fixed), 0).mean())
        np.testing.assert_allclose(session.run({"x": x, "fixed": fixed})["y"], expected, 1e-5)
        assert "Picky" in [each.backend for each in session.placement]
    assert len(session.plans) == 1


class Counting(armnn.ICustomAllocator):
    def __init__(self):
        self.blocks, self.is_full = {}, False

    def allocate(self, size, alignment):
        if self.is_full:
            raise MemoryError
        block = armnn.aligned_empty(size, np.uint8, alignment)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def free(self, address):
        del self.blocks[address]

    def get_memory_source_type(self):
        return armnn.MemorySource.MALLOC

    @property
    def held(self):
        return sum(block.nbytes for block in self.blocks.values())


def load_counted(network, **options):
    heap = Counting()
    runtime = armnn.Runtime({"CpuRef": heap})
    return runtime.load_network(armnn.optimize(network, ["CpuRef"], runtime, **options)), heap


def test_the_bound_drops_old_plans():
    session, heap = load_counted(with_macro(Scaled()), working_memory=40 * 2**20)
    for count in range(2**18, 2**18 + 12):  # 8 MiB each.
        session.run(rows(count))
        assert heap.held <= 40 * 2**20
    made = len(session.plans)
    session.run(rows(2**18 + 9))
    assert len(session.plans) == made
    session.run(rows(2**18))
    assert len(session.plans) == made + 1


def test_a_run_past_the_bound_is_made_and_its_memory_given_back():
    session, heap = load_counted(doubler(), working_memory=20 * 2**20)
    session.run(rows(2**19))
    assert heap.held > 20 * 2**20
    np.testing.assert_allclose(session.run(rows(9))["y"], doubled(rows(9)), 1e-6)
    assert heap.held < 2**20


def test_the_memory_of_concurrent_runs_is_given_back():
    session, heap = load_counted(doubler(), working_memory=20 * 2**20)
    both = threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda x: session.run(x, on_layer=lambda _: both.wait()), [rows(2**19)] * 2))
    np.testing.assert_allclose(session.run(rows(9))["y"], doubled(rows(9)), 1e-6)
    assert heap.held < 2**20


def test_the_memory_of_a_branch_that_is_not_taken_is_given_back():
    network, negated = armnn.Network(), armnn.Network()
    negated.output("y", negated.subtract(0, negated.input("x", ("rows", 4))))
    x = network.input("x", ("rows", 4))
    is_large = network.apply(ops.Cast(np.bool_), network.input("switch", ()))
    branch = Node(If(doubler(), negated), (is_large, x), (Tensor((None, 4), "f"),), "branch")
    network.output("y", *network.append(branch))
    session, heap = load_counted(network, working_memory=40 * 2**20)
    large, made = rows(2**20), []
    for _ in range(2):
        np.testing.assert_allclose(
            session.run({"x": large, "switch": 1})["y"], doubled(large), 1e-6
        )
        assert heap.held > 40 * 2**20
        session.run({"x": rows(9), "switch": 0})
        assert heap.held < 2**20
        made.append(len(session.plans))
    assert made[0] == made[1]


def test_a_failure_to_grow_leaves_the_session_usable():
    session, heap = load_counted(doubler())
    session.run(rows(3))
    heap.is_full = True
    with pytest.raises(armnn.BackendError, match="MemoryError"):
        session.run(rows(999))
    heap.is_full = False
    np.testing.assert_allclose(session.run(rows(999))["y"], doubled(rows(999)), 1e-6)
    session.close()
    assert not heap.blocks


@pytest.mark.parametrize("value", [-1, 1.5, "1G"])
def test_the_bound_is_a_number_of_bytes(value):
    with pytest.raises(armnn.InvalidArgumentError, match="working_memory must be"):
        armnn.load(doubler(), working_memory=value)


@BACKENDS
def test_threads_run_one_plan_at_different_sizes(backend):
    session, wrong = armnn.load(doubler(), [backend], threads=2), []

    def serve(seed):
        for count in np.random.default_rng(seed).integers(2, 3000, 40):
            if not np.allclose(session.run(rows(count))["y"], doubled(rows(count))):
                wrong.append(count)

    threads = [threading.Thread(target=serve, args=(seed,)) for seed in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong
    assert len(session.plans) == 2


def test_a_closed_session_leaves_none_of_its_formulas_behind():
    def formulas_after_a_session():
        with armnn.load(doubler(), ["CpuRef"]) as session:
            session.run(rows(3))
        del session
        gc.collect()
        return sum(bool(each.atoms) for each in list(_polynomial._polynomials.values()))

    counts = [formulas_after_a_session() for _ in range(6)]
    assert counts[-1] <= counts[2]

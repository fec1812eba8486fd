"""Shapes that depend on data, control flow, and the limits on both."""

import attrs
import numpy as np
import pytest

import armnn
from armnn import ops
from armnn.graph import Node, Tensor
from armnn.network import Call, If, Macro, While


@attrs.frozen
class Head(Macro):
    """x, count -> x[:count]"""

    def expand(self, network, x, count):
        return network.apply(ops.Slice.of(slice(int(count.value))), x)


def add(network, op, *inputs, outputs=1):
    declared = tuple(Tensor((), np.float32, has_rank=False) for _ in range(outputs))
    return network.append(Node(op, inputs, declared, type(op).__name__.lower()))


def function(compute):
    network = armnn.Network()
    network.output("y", compute(network, network.input("x", ())))
    return network


def below(bound):
    less = ops.Compare(ops.CompareKind.LESS)
    return function(lambda n, x: n.apply(less, x, n.constant(bound, np.float32)))


def test_a_small_input_that_decides_a_shape_gets_a_plan_for_each_value():
    network = armnn.Network()
    x, count = network.input("x", (5,)), network.input("count", (), np.int64)
    network.output("y", *add(network, Head(), network.add(x, x), network.add(count, 1)))
    session = armnn.load(network, ["CpuRef"])
    for count in (1, 3, 1):
        y = session.run({"x": np.arange(5, dtype=np.float32), "count": count})["y"]
        assert y.tolist() == [0, 2, 4, 6, 8][: count + 1]
    assert [each.op for each in session.placement] == ["Add", "Slice"]


@pytest.mark.parametrize("importing", [False, True])
def test_a_size_computed_from_data_ends_a_segment(importing):
    network = armnn.Network()
    x = network.input("x", (5,))
    doubled = network.add(x, x)
    network.output("head", *add(network, Head(), doubled, network.apply(ops.ArgReduce(), x)))
    network.output("doubled", doubled)
    session, x = armnn.load(network, ["CpuRef"], import_enabled=importing), armnn.aligned_empty(5)
    for peak in (3, 0, 2):
        x[:] = 1 + (np.arange(5) == peak)
        results = session.run(x)
        assert results["head"].tolist() == [2] * peak
        assert results["doubled"].tolist() == (2 * x).tolist()


def test_if_and_while_follow_the_data():
    doubling = While(below(100), function(lambda n, x: n.add(x, x)))
    choice = If(
        function(lambda n, x: n.multiply(x, -1.0)), function(lambda n, x: add(n, doubling, x)[0])
    )
    network = function(lambda n, x: add(n, choice, *n.inline(below(0), x), x)[0])
    session = armnn.load(network, ["CpuRef"])
    assert [session.run(x)["y"].item() for x in (-3.0, 3.0, 150.0)] == [3, 192, 150]


def test_loop_trips_are_limited_over_a_whole_run():
    inner = While(below(10), function(lambda n, x: n.add(x, 1.0)))
    body = function(lambda n, x: n.add(x, add(n, inner, n.multiply(x, 0.0))[0]))
    network = function(lambda n, x: add(n, While(below(100), body), x)[0])
    assert armnn.load(network, ["CpuRef"], limits={"loop_trips": 110}).run(0.0)["y"] == 100
    with pytest.raises(armnn.LimitError, match=r"Limits\(loop_trips"):
        armnn.load(network, ["CpuRef"], limits={"loop_trips": 109}).run(0.0)


def test_nesting_and_calls_that_multiply_are_refused():
    def nest(depth, calls):
        network = function(lambda n, x: n.add(x, 1.0))
        for _ in range(depth):
            inner, network = Call(network), armnn.Network()
            x = network.input("x", ())
            for _ in range(calls):
                (x,) = add(network, inner, x)
            network.output("y", x)
        return network

    assert armnn.load(nest(3, 2), ["CpuRef"]).run(0.0)["y"] == 8
    with pytest.raises(armnn.LimitError, match="nesting"):
        armnn.load(nest(2000, 1), ["CpuRef"])
    with pytest.raises(armnn.LimitError, match="nodes"):
        armnn.load(nest(30, 2), ["CpuRef"], limits=armnn.Limits(nodes=1000))


def test_an_input_that_would_make_a_huge_tensor_is_refused():
    network = armnn.Network()
    network.output("y", network.add(network.input("a", (None, 1)), network.input("b", (1, None))))
    column = np.zeros((100_000, 1), np.float32)
    with pytest.raises(armnn.LimitError, match="tensor_bytes"):
        armnn.load(network, ["CpuRef"]).run({"a": column, "b": column.T})


def test_inputs_that_do_not_fit_each_other_are_named():
    network = armnn.Network()
    network.output("y", network.add(network.input("a", (None,)), network.input("b", (None,))))
    with pytest.raises(armnn.InvalidArgumentError, match=r"'a' \[2\], 'b' \[3\].*do not broadcast"):
        armnn.load(network, ["CpuRef"]).run({"a": [1.0] * 2, "b": [1.0] * 3})


def test_a_tensor_of_another_network_is_refused():
    network = armnn.Network()
    network.output("y", network.relu(armnn.Network().input("x", (1,))))
    with pytest.raises(armnn.InvalidArgumentError, match="does not belong"):
        armnn.load(network, ["CpuRef"])

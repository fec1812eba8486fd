import numpy as np

import armnn
from armnn import ops
from armnn.backend import find_chains
from armnn.graph import Graph


def chains(network, *outputs, most_nodes=12):
    """The names of each chain's nodes, and of its feeders."""
    graph = Graph.pruned(network.nodes, (), outputs)
    found = find_chains(graph, lambda node: isinstance(node.op, ops.Binary), most_nodes)
    return [["".join(n.name for n in nodes) for nodes in (x.nodes, x.feeders)] for x in found]


def test_a_chain_may_read_a_result_twice_but_nothing_else_may():
    network = armnn.Network()
    a = network.softmax(network.input("x", (2, 3)), name="a")
    b = network.add(a, a, name="b")
    c = network.add(a, b, name="c")
    assert chains(network, c) == [["bc", "a"]]
    assert chains(network, c, a) == [["bc", ""]]
    assert chains(network, c, b) == [["b", ""], ["c", ""]]
    assert chains(network, c, most_nodes=1) == [["b", ""], ["c", ""]]


def test_a_result_that_is_broadcast_is_computed_once():
    network = armnn.Network()
    row = network.input("row", (3,))
    y = network.add(network.add(row, row, name="a"), np.ones((2, 3), np.float32), name="b")
    assert chains(network, y) == [["a", ""], ["b", ""]]

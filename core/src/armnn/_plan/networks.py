"""Checks on a whole network, before any of it is traced."""

from collections.abc import Iterator

from armnn.graph import Graph, Limits, Node, refuse_if
from armnn.network import ControlFlow, Custom, Network


def graph_of(network: Network) -> Graph:
    """The nodes that the network's results depend on. Later changes to it do not reach them."""
    graph = Graph.pruned(network.nodes, network.arguments, network.results)
    defined = set(graph.inputs)
    uses = [(node.inputs, node.outputs) for node in graph.nodes]
    for inputs, outputs in [*uses, (graph.outputs, ())]:
        for tensor in inputs:
            if tensor not in defined:
                refuse_if(not tensor.is_constant, f"{tensor} does not belong to this network")
        defined.update(outputs)
    return graph


def unimplemented(graph: Graph, limits: Limits) -> Iterator[tuple[Node, str]]:
    """The custom nodes that nothing implements, here and in every subgraph."""
    level, depth = list(graph.nodes), 0
    seen: set[Network] = set()
    while level:
        for node in level:
            if isinstance(node.op, Custom) and node.op.implementation is None:
                yield node, node.op.problem
        controls = (node.op for node in level if isinstance(node.op, ControlFlow))
        inner = dict.fromkeys(each for op in controls for each in op.subgraphs if each not in seen)
        seen.update(inner)
        if inner:
            depth += 1
        limits.check("nesting", depth, "the network")
        level = [node for network in inner for node in graph_of(network).nodes]

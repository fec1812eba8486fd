"""Finding the element-wise nodes that one kernel can compute without storing what lies between."""

from collections.abc import Callable

import attrs

from armnn.graph import Graph, Node, Tensor
from armnn.sizes import is_known_shape


@attrs.frozen
class ElementwiseChain:
    """Nodes whose results have one shape. Only the last one's is used outside the chain."""

    nodes: tuple[Node, ...]
    feeders: tuple[Node, ...]
    """Other nodes, in the graph's order, with a result of that shape that only the chain reads.
    The kernel of one of them may compute the chain before it stores anything."""


def find_chains(
    graph: Graph, is_elementwise: Callable[[Node], bool], most_nodes: int
) -> list[ElementwiseChain]:
    """Put each node that `is_elementwise` accepts in one chain, which may hold it alone."""
    consumers, outputs = graph.consumers(), set(graph.outputs)
    ends: dict[Node, Node] = {}  # The last node of each node's chain.
    members: dict[Node, list[Node]] = {}  # By that node, and from it backwards.
    feeders: dict[Node, list[Node]] = {}

    def sole_reader(tensor: Tensor) -> Node | None:
        """The end of the chain that has all the uses of a tensor, if it keeps its shape."""
        readers = {ends.get(consumer) for consumer in consumers[tensor]}
        end = readers.pop() if len(readers) == 1 and tensor not in outputs else None
        return end if end and is_known_shape(end.output.shape, tensor.shape) else None

    for node in reversed(graph.nodes):
        end = sole_reader(node.output) if len(node.outputs) == 1 else None
        if is_elementwise(node):
            if end is None or len(members[end]) == most_nodes:
                end = node
                members[end], feeders[end] = [], []
            ends[node] = end
            members[end].append(node)
        elif end:
            feeders[end].append(node)
    return [
        ElementwiseChain(tuple(reversed(members[end])), tuple(reversed(feeders[end])))
        for end in reversed(members)
    ]

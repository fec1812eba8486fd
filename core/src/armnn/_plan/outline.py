"""A snapshot of a network, with what is needed to cut it at any node."""

from collections.abc import Iterator

from armnn.graph import Graph, Limits, Node, Tensor, refuse_if
from armnn.network import ControlFlow, Custom, Network


class Outline:
    def __init__(self, network: Network) -> None:
        self.arguments, self.results = network.arguments, network.results
        self.nodes = Graph.pruned(network.nodes, self.arguments, self.results).nodes
        self.last_use: dict[Tensor, int] = {}
        defined = set(self.arguments)
        for position, node in enumerate(self.nodes):
            self._use(node.inputs, position, defined)
            defined.update(node.outputs)
        self._use(self.results, len(self.nodes), defined)

    def is_live(self, tensor: Tensor, position: int) -> bool:
        """Whether the node at `position`, or anything after it, reads the tensor."""
        return self.last_use.get(tensor, -1) >= position

    def unimplemented(self, limits: Limits) -> Iterator[tuple[Node, str]]:
        """The custom nodes that nothing implements, here and in every subgraph."""
        level, depth = list(self.nodes), 0
        seen: set[Network] = set()
        while level:
            for node in level:
                if isinstance(node.op, Custom) and node.op.implementation is None:
                    yield node, node.op.problem
            controls = (node.op for node in level if isinstance(node.op, ControlFlow))
            inner = dict.fromkeys(
                each for op in controls for each in op.subgraphs if each not in seen
            )
            seen.update(inner)
            depth += bool(inner)
            limits.check("nesting", depth, "the network")
            level = [node for network in inner for node in Outline(network).nodes]

    def _use(self, tensors: tuple[Tensor, ...], position: int, defined: set[Tensor]) -> None:
        for tensor in tensors:
            if tensor not in defined:
                refuse_if(not tensor.is_constant, f"{tensor} does not belong to this network")
            self.last_use[tensor] = position

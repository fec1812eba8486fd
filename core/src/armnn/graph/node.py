"""Nodes, and graphs of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import attrs

from armnn.graph.operator import Operator
from armnn.graph.tensor import Tensor


@attrs.frozen(eq=False, repr=False)
class Node:
    """An operator applied to tensors."""

    op: Operator
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    name: str = ""
    fused: tuple[str, ...] = ()  # The names of the other nodes that were merged into this one.
    backend: str = ""  # Set by placement.

    @property
    def output(self) -> Tensor:
        """The output of a node that has only one."""
        (output,) = self.outputs
        return output

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of all the model's nodes that this one stands for."""
        return (self.name, *self.fused)

    def substitute(self, replacements: Mapping[Tensor, Tensor]) -> "Node":
        """This node with some of its inputs replaced."""
        inputs = tuple(replacements.get(tensor, tensor) for tensor in self.inputs)
        return self if inputs == self.inputs else attrs.evolve(self, inputs=inputs)

    def __repr__(self) -> str:
        return f"{self.op.label} {self.name!r}"


@attrs.frozen
class Graph:
    """Nodes in an order in which they can run."""

    nodes: tuple[Node, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    @classmethod
    def pruned(
        cls, nodes: Iterable[Node], inputs: Iterable[Tensor], outputs: Iterable[Tensor]
    ) -> "Graph":
        """The graph of those nodes that the outputs depend on."""
        outputs = tuple(outputs)
        needed, kept = set(outputs), []
        for node in reversed(list(nodes)):
            if not needed.isdisjoint(node.outputs):
                kept.append(node)
                needed.update(node.inputs)
        return cls(tuple(reversed(kept)), tuple(inputs), outputs)

    def producers(self) -> dict[Tensor, Node]:
        return {tensor: node for node in self.nodes for tensor in node.outputs}

    def consumers(self) -> defaultdict[Tensor, list[Node]]:
        consumers: defaultdict[Tensor, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for tensor in node.inputs:
                consumers[tensor].append(node)
        return consumers

"""Copies, where a tensor crosses from one memory space to another."""

from itertools import groupby

import attrs

from armnn._plan.backends import Backends
from armnn.backend import HOST
from armnn.graph import Graph, Node, Operator, Tensor


@attrs.frozen
class Transfer(Operator):
    """The core runs it, as part of the partition of the device that it copies to or from."""

    def infer(self, x: Tensor) -> Tensor:
        return attrs.evolve(x)


def insert_transfers(graph: Graph, backends: Backends) -> tuple[Graph, dict[Tensor, str]]:
    """Also tells the memory space of each tensor that is not a constant."""
    homes = {
        tensor: backends.space(node.backend) for node in graph.nodes for tensor in node.outputs
    }
    consumers = graph.consumers()

    def wanted_in(tensor: Tensor) -> list[str]:
        return [backends.space(node.backend) for node in consumers[tensor]]

    for tensor in graph.inputs:
        spaces = wanted_in(tensor)
        homes[tensor] = HOST if HOST in spaces else spaces[0]
    nodes: list[Node] = []
    copies: dict[tuple[Tensor, str], Tensor] = {}

    def transfer(tensor: Tensor, space: str, backend: str) -> None:
        if homes.get(tensor, space) != space and (tensor, space) not in copies:
            copy = copies[tensor, space] = Transfer().infer(tensor)
            homes[copy] = space
            nodes.append(Node(Transfer(), (tensor,), (copy,), tensor.name, backend=backend))

    for backend, group in groupby(graph.nodes, lambda node: node.backend):
        members, space = list(group), backends.space(backend)
        for tensor in (tensor for node in members for tensor in node.inputs):
            transfer(tensor, space, backend)
        for node in members:
            nodes.append(node.substitute({t: copies.get((t, space), t) for t in node.inputs}))
        for tensor in (tensor for node in members for tensor in node.outputs):
            if HOST in wanted_in(tensor):
                transfer(tensor, HOST, backend)
    return attrs.evolve(graph, nodes=tuple(nodes)), homes

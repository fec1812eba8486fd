"""Ordering placed nodes into runs on one backend, and letting each backend rewrite its own."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import attrs

from armnn._plan.backends import Backends, blaming
from armnn.errors import BackendError
from armnn.graph import Graph, Node, Tensor


def rewrite_partitions(graph: Graph, backends: Backends) -> Graph:
    uses = Counter(tensor for node in graph.nodes for tensor in node.inputs)
    uses.update(graph.outputs)
    nodes: list[Node] = []
    replacements: dict[Tensor, Tensor] = {}
    for members in _partitions(graph):
        name = members[0].backend
        partition = _as_graph([node.substitute(replacements) for node in members], uses)
        with blaming(name, "rewriting a partition"):
            rewritten = backends.ready[name].rewrite(partition)
            if _interface(rewritten) != _interface(partition):
                raise BackendError("the rewrite changed the partition's inputs or outputs")
        nodes += (attrs.evolve(node, backend=name) for node in rewritten.nodes)
        replacements.update(zip(partition.outputs, rewritten.outputs, strict=True))
    outputs = (replacements.get(tensor, tensor) for tensor in graph.outputs)
    return Graph.pruned(nodes, graph.inputs, outputs)


def _partitions(graph: Graph) -> Iterator[list[Node]]:
    """Stay on one backend for as long as it has a node ready, so there can be no cycle."""
    positions = {node: position for position, node in enumerate(graph.nodes)}
    producers, consumers = graph.producers(), graph.consumers()
    waiting = {node: sum(tensor in producers for tensor in node.inputs) for node in graph.nodes}
    ready: defaultdict[str, list[int]] = defaultdict(list)
    for node in graph.nodes:
        if not waiting[node]:
            ready[node.backend].append(positions[node])
    # Each backend has a heap of its ready nodes' positions. That with the earliest goes next.
    while queue := min(filter(None, ready.values()), key=lambda heap: heap[0], default=None):
        members = []
        while queue:
            member = graph.nodes[heapq.heappop(queue)]
            members.append(member)
            for consumer in (node for output in member.outputs for node in consumers[output]):
                waiting[consumer] -= 1
                if not waiting[consumer]:
                    heapq.heappush(ready[consumer.backend], positions[consumer])
        yield members


def _as_graph(nodes: Sequence[Node], uses: Counter[Tensor]) -> Graph:
    made = dict.fromkeys(tensor for node in nodes for tensor in node.outputs)
    read = Counter(tensor for node in nodes for tensor in node.inputs)
    inputs = tuple(tensor for tensor in read if tensor not in made and not tensor.is_constant)
    outputs = tuple(tensor for tensor in made if uses[tensor] > read[tensor])
    return Graph(tuple(nodes), inputs, outputs)


def _interface(graph: Graph) -> object:
    return graph.inputs, [(tensor.shape, tensor.dtype) for tensor in graph.outputs]

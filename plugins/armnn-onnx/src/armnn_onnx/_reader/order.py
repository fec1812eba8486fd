"""Sorting nodes. The format asks for topological order, but widely used tools do not keep it."""

from collections.abc import Iterator, Sequence

from onnx import AttributeProto, NodeProto


def in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Each node after those whose outputs it uses, and otherwise as the file has them."""
    nodes = list(nodes)
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    ordered, seen = [], set()
    pending = list(reversed(range(len(nodes))))
    waiting: set[int] = set()  # Those whose producers have been queued.
    while pending:
        index = pending.pop()
        if index in waiting:
            waiting.remove(index)
            ordered.append(nodes[index])
        elif index not in seen:
            seen.add(index)
            waiting.add(index)
            needed = {producers[name] for name in _uses(nodes[index]) if name in producers}
            pending += [index, *sorted(needed - seen, reverse=True)]
    return ordered


def _uses(node: NodeProto) -> Iterator[str]:
    """Its inputs, and what its subgraphs take from around them."""
    yield from node.input
    for attribute in node.attribute:
        if attribute.type == AttributeProto.GRAPH:
            graph = attribute.g
            used = {name for inner in graph.node for name in _uses(inner)}
            used.update(info.name for info in graph.output)
            used.difference_update(name for inner in graph.node for name in inner.output)
            yield from used - {each.name for each in (*graph.input, *graph.initializer)}

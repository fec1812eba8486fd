"""Finds the lines of nodes whose results are too large for the cache, to run them in strips."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from armnn.graph import Graph, Node
from armnn.sizes import estimate
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.lowering import lowering_of
from armnn_cpuacc.lowering.strips import bytes_between
from armnn_cpuacc.operators import Frame, Strips, members

# Shares of the L2 cache: a result above the first is worth strips, which must fit in the second.
_LARGE_RESULT, _ROOM = 0.5, 0.75
_MOST_NODES = 4


def group_strips(graph: Graph, threads: int) -> Graph:
    consumers, producers, outputs = graph.consumers(), graph.producers(), set(graph.outputs)
    lines: dict[Node, list[Node]] = {}  # By their last node.
    absorbed = set()
    for node in graph.nodes:
        if not lowering_of(node).stage:
            continue
        lines[node], source = [node], node.inputs[0]
        feeder = producers.get(source)
        readers = (member for user in consumers[source] for member in members(user))
        is_private = source not in outputs and sum(r.inputs.count(source) for r in readers) == 1
        if feeder in lines and is_private and _gains(lines[feeder], node, threads):
            lines[node] = [*lines[feeder], node]
            absorbed.add(feeder)
    nodes = (
        Strips.node(lines[node]) if len(lines.get(node, ())) > 1 else node
        for node in graph.nodes
        if node not in absorbed
    )
    return attrs.evolve(graph, nodes=tuple(nodes))


def _gains(line: Sequence[Node], node: Node, threads: int) -> bool:
    """Whether `node` should join the line that feeds it."""
    reading, between, cache = lowering_of(node).reads(node), line[-1].output, target().cache_bytes
    is_large = estimate(between.nbytes) / threads > _LARGE_RESULT * cache
    if not reading.window or not is_large or len(line) >= _MOST_NODES:
        return False
    # Without a ring, rows that two strips share are made twice. Only a copy is cheap enough.
    overlaps = reading.window.span(0) > reading.window.strides[0]
    if overlaps and not reading.takes_ring and not isinstance(line[-1].op, Frame):
        return False
    # Lines are best cut where the tensor is smallest.
    around = [estimate(each.output.nbytes) for each in (*line[-2:-1], node)]
    if len(line) > 1 and estimate(between.nbytes) < min(around):
        return False
    nodes = [*line, node]
    weights = sum(tensor.nbytes for each in nodes for tensor in each.inputs if tensor.is_constant)
    return weights + estimate(bytes_between(nodes, 2)) <= _ROOM * cache

"""Groups element-wise nodes into chains, and hands each chain to the kernel that feeds it."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.backend import find_chains
from armnn.graph import Graph, Node
from armnn.sizes import estimate, is_known_to_be, is_open
from armnn_cpuacc.lowering import lowering_of
from armnn_cpuacc.lowering.formulas import ELEMENTWISE, has_no_formula, spread_of
from armnn_cpuacc.operators import Chain, WithEpilogue

_MOST_NODES = 12  # Each is unrolled for every vector of a tile.
_FEWEST_COLUMNS = 4  # With fewer, a pass of its own has fuller vectors.


def group_elementwise(graph: Graph) -> Graph:
    replacements: dict[Node, Node | None] = {}
    for chain in find_chains(graph, _has_formula, _MOST_NODES):
        fused = _fuse(chain.nodes, chain.feeders)
        replacements.update(dict.fromkeys(fused))
        replacements[chain.nodes[-1]] = _group(fused, chain.nodes)
    nodes = (replacements.get(node, node) for node in graph.nodes)
    return attrs.evolve(graph, nodes=tuple(filter(None, nodes)))


def _has_formula(node: Node) -> bool:
    return isinstance(node.op, ELEMENTWISE) and not has_no_formula(node)


def _group(nodes: Sequence[Node], chain: Sequence[Node]) -> Node:
    if len(nodes) > len(chain):
        return WithEpilogue.node(nodes)
    return Chain.node(nodes) if len(nodes) > 1 else nodes[0]


def _fuse(chain: Sequence[Node], feeders: Sequence[Node]) -> Sequence[Node]:
    """Return the chain, after the feeder that can finish with it and the pads that need no pass."""
    shape = chain[-1].output.shape
    tensors = [tensor for node in chain for tensor in (*node.inputs, node.output)]
    if not shape or estimate(shape[-1]) < _FEWEST_COLUMNS:
        return chain
    is_uniform = {tensor.dtype.name for tensor in tensors} in ({"float32"}, {"float16"})
    if not is_uniform and not _casts_a_product(chain, feeders):
        return chain
    if not all(spread_of(tensor.shape, shape) for tensor in tensors):
        return chain
    heads = [node for node in feeders if lowering_of(node).finishes]
    if not heads:
        return chain
    # A product hides the time that operands take to arrive. Among equals, the last is in cache.
    head = max(reversed(heads), key=lambda node: len(node.inputs) > 1)
    return [head, *filter(_adds_zero_columns, feeders), *chain]


def _casts_a_product(chain: Sequence[Node], feeders: Sequence[Node]) -> bool:
    """A matrix product stores its tiles as they are, so int32 fits where float32 would."""
    is_cast = [node.op for node in chain] == [ops.Cast(np.int32)]
    is_float = chain[0].inputs[0].dtype == np.float32
    return is_cast and is_float and all(isinstance(node.op, ops.MatMul) for node in feeders)


def _adds_zero_columns(node: Node) -> bool:
    op = node.op
    if not isinstance(op, ops.Pad) or op.mode is not ops.PadMode.CONSTANT or op.value:
        return False
    *outer, (before, after) = op.widths
    columns = node.inputs[0].shape[-1]
    if is_open(before, after, columns):
        return False
    is_only_last = all(is_known_to_be(width, 0) for pair in outer for width in pair)
    return is_only_last and before == 0 < after and columns > 1

"""Lets layers write their channels straight into the concatenation that is their only reader."""

from __future__ import annotations

import attrs

from armnn import ops
from armnn.backend import View
from armnn.graph import Graph, Node, Tensor
from armnn_gpuacc.launch import Target, is_multiple
from armnn_gpuacc.lowering.products.nodes import can_leave_gaps
from armnn_gpuacc.operators import Block

_VECTOR_BYTES = 16


def write_in_place(graph: Graph, target: Target) -> Graph:
    """Only marks the layers. The runtime then offers each a view, which `takes_view` accepts."""
    producers, consumers = graph.producers(), graph.consumers()
    marked: dict[Node, Node] = {}
    for node in graph.nodes:
        if not isinstance(node.op, ops.Concat) or node.op.axis != node.output.rank - 1:
            continue
        layers = [producers[x] for x in node.inputs if x in producers and len(consumers[x]) == 1]
        blocks = {x: block for x in layers if (block := Block.of(x)) and can_leave_gaps(x, target)}
        if len(blocks) == len(node.inputs):
            for layer, block in blocks.items():
                marked[layer] = attrs.evolve(block, gapped=True).replacing([layer])
    return attrs.evolve(graph, nodes=tuple(marked.get(node, node) for node in graph.nodes))


def takes_view(node: Node, tensor: Tensor, view: View) -> bool:
    """Whether the node can do with gaps between the rows of one of its tensors."""
    if isinstance(node.op, ops.Concat):  # It will not run, if the part's producer agrees too.
        return tensor in node.inputs
    block = Block.of(node)
    if not (block and block.gapped and tensor is node.output):
        return False
    pitch = view.strides[-2] * tensor.dtype.itemsize
    return is_multiple(pitch, _VECTOR_BYTES) and is_multiple(view.offset, _VECTOR_BYTES)

"""Leaves a concatenation of channels to its neighbours.

An element-wise chain after it fetches from each part. Or else the layers before it write their
channels straight into its result.
"""

from __future__ import annotations

import attrs

from armnn import ops
from armnn.backend import View
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import is_known_shape
from armnn_gpuacc.formulas import fetches, joined, substituted
from armnn_gpuacc.launch import Target, is_multiple
from armnn_gpuacc.lowering.products.nodes import can_leave_gaps
from armnn_gpuacc.operators import Block

_VECTOR_BYTES = 16
_MOST_PARTS = 16  # With the longest chain, the arguments fit the 1,024 bytes that OpenCL promises.


def read_parts(graph: Graph) -> Graph:
    return rewrite(graph, _read_parts)


def _read_parts(node: Node, rewriter: Rewriter) -> Tensor | None:
    block = Block.of(node)
    if not block or block.core or fetches(block.epilogue):
        return None
    for x in node.inputs:
        concat = rewriter.sole_producer(x, ops.Concat)
        if not (concat and _joins_channels(concat) and is_known_shape(x.shape, node.output.shape)):
            continue
        if len(concat.inputs) <= _MOST_PARTS and not any(part.is_empty for part in concat.inputs):
            rewriter.absorb(concat)
            epilogue = substituted(block.epilogue, {x: joined(concat.inputs)})
            return attrs.evolve(block, epilogue=epilogue).add_to(rewriter, node.output)
    return None


def _joins_channels(node: Node) -> bool:
    return isinstance(node.op, ops.Concat) and node.op.axis == node.output.rank - 1


def write_in_place(graph: Graph, target: Target) -> Graph:
    """Only marks the layers. The runtime then offers each a view, which `takes_view` accepts."""
    producers, consumers = graph.producers(), graph.consumers()
    marked: dict[Node, Node] = {}
    for node in graph.nodes:
        if not _joins_channels(node):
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

"""Merges into a layer of bytes the transpose before it, or the addition after it."""

from __future__ import annotations

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn_gpuacc.fusion.blocks import planar_source
from armnn_gpuacc.lowering.quantized.bytes import can_follow
from armnn_gpuacc.lowering.quantized.products import is_byte_product
from armnn_gpuacc.operators import QuantizedBlock


def fuse_quantized(graph: Graph) -> Graph:
    return rewrite(graph, _read_planar, _add_residual)


def _read_planar(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, ops.Conv2d) or not is_byte_product(node):
        return None
    if not (image := planar_source(node, rewriter)):
        return None
    block = QuantizedBlock(node.op, node.output.like(), node.output.like(), planar=True)
    return rewriter.apply(block, image, *node.inputs[1:])


def _add_residual(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, ops.Binary) or not can_follow(node):
        return None
    for own, residual in (node.inputs, reversed(node.inputs)):
        layer = rewriter.sole_producer(own)
        if (
            layer
            and isinstance(layer.op, ops.Conv2d | ops.FullyConnected)
            and is_byte_product(layer)
        ):
            rewriter.absorb(layer)
            block = QuantizedBlock(layer.op, own.like(), node.output.like(), addition=node.op)
            return rewriter.apply(block, *layer.inputs, residual)
    return None

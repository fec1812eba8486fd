"""Merges a layer norm over halves into the dense layers that read it, on tensor cores."""

from __future__ import annotations

from functools import partial

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Array, Graph, Node, Rewriter, Tensor, rewrite
from armnn_gpuacc.formulas import tensors_in
from armnn_gpuacc.launch import is_multiple, packed
from armnn_gpuacc.lowering.products.tile import Arithmetic
from armnn_gpuacc.operators import Block


def fuse_norms(graph: Graph) -> Graph:
    """A norm that anything else reads has to run anyway, and so is left alone."""
    read_otherwise = set(graph.outputs)
    for node in graph.nodes:
        read_otherwise.update(node.inputs[1:] if _dense_layer(node) else node.inputs)
    return rewrite(graph, partial(_merge_norm, read_otherwise=read_otherwise))


def _dense_layer(node: Node) -> Block | None:
    """The node as a block, if it is a dense layer that reads its first input only as its rows."""
    if not (block := Block.of(node)) or not isinstance(block.core, ops.FullyConnected):
        return None
    x, weights, bias = block.operands
    is_plain = weights.is_constant and bias.is_constant and x not in tensors_in(block.epilogue)
    return block if is_plain and is_multiple(x.shape[-1], Arithmetic.HALF.chunk) else None


def _merge_norm(node: Node, rewriter: Rewriter, read_otherwise: set[Tensor]) -> Tensor | None:
    """The norm's gain goes into the weights, and its shift into the bias."""
    if not (block := _dense_layer(node)):
        return None
    normal, weights, bias = block.operands
    norm = rewriter.producer(normal)
    if not norm or not isinstance(norm.op, ops.LayerNorm) or normal in read_otherwise:
        return None
    x, gain, shift = norm.inputs
    if x.dtype != np.float16 or not (gain.is_constant and shift.is_constant):
        return None
    scaled = packed("times gain", weights.shape, np.float16, _scaled, weights, gain)
    shifted = packed("plus shift", bias.shape, np.float32, _shifted, bias, weights, shift)
    sums = packed("row sums", bias.shape, np.float32, lambda w: w.sum(1, np.float64), scaled)
    rewriter.absorb(norm)
    merged = attrs.evolve(block, operands=(x, scaled, shifted, sums), norm=norm.op)
    return merged.add_to(rewriter, node.output)


def _scaled(weights: Array, gain: Array) -> Array:
    return np.multiply(weights, gain, dtype=np.float32).astype(np.float16)


def _shifted(bias: Array, weights: Array, shift: Array) -> Array:
    return np.asarray(bias + np.matmul(weights, shift, dtype=np.float32))

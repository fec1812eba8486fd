"""Merges a layer or RMS norm over halves into the dense layers that read it, on tensor cores.

A layer that multiplies the norm's rows finds their moments on the way. If later layers add those
rows as a residual, it stores the moments for them. A norm over float32 stays a kernel: tensor cores
would get its input as halves, which a language model's residual stream can outgrow.
"""

from __future__ import annotations

from typing import cast

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Array, Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import is_known_shape
from armnn_gpuacc.formulas import normalized, substituted, tensors_in
from armnn_gpuacc.launch import constant, is_multiple, packed
from armnn_gpuacc.lowering.products.tile import Arithmetic
from armnn_gpuacc.operators import Block, Norm


def fuse_norms(graph: Graph) -> Graph:
    """A norm that anything else reads has to run anyway, and so is left alone."""
    multiplied: set[Tensor] = set()  # So far, and in the order of its own rows.
    residuals: set[Tensor] = set()
    read_otherwise = set(graph.outputs)
    for node in graph.nodes:
        if not (block := _dense_layer(node)):
            read_otherwise.update(node.inputs)
            continue
        for x in node.inputs[1:]:
            is_residual = x in multiplied and is_known_shape(x.shape, node.output.shape)
            (residuals if is_residual else read_otherwise).add(x)
        if not block.moves:
            multiplied.add(node.inputs[0])
    norms = (node for node in graph.nodes if _is_norm_of_halves(node))
    merged = {norm.output for norm in norms} - read_otherwise
    return rewrite(graph, _Merger(merged, residuals & merged))


def _is_norm_of_halves(node: Node) -> bool:
    if not isinstance(node.op, Norm):
        return False
    x, *factors = node.inputs
    return x.dtype == np.float16 and all(factor.is_constant for factor in factors)


def _operands(norm: Node) -> tuple[Tensor, Tensor, Tensor]:
    """Its input, gain and shift."""
    x, gain, *shift = norm.inputs
    return x, gain, shift[0] if shift else constant(np.zeros(gain.shape), gain.dtype)


def _dense_layer(node: Node) -> Block | None:
    """The node as a block, if it is a dense layer that reads its first input only as its rows."""
    if not (block := Block.of(node)) or not isinstance(block.core, ops.FullyConnected):
        return None
    x, weights, bias = block.operands
    is_plain = weights.is_constant and bias.is_constant and x not in tensors_in(block.epilogue)
    return block if is_plain and is_multiple(x.shape[-1], Arithmetic.HALF.chunk) else None


@attrs.frozen
class _Merger:
    """The rule. Its tensors are the results of norms."""

    merged: set[Tensor]
    residuals: set[Tensor]
    moments: dict[Tensor, Tensor] = attrs.field(factory=dict)

    def __call__(self, node: Node, rewriter: Rewriter) -> Tensor | None:
        if self.merged.isdisjoint(node.inputs) or not (block := _dense_layer(node)):
            return None
        rows = block.operands[0]
        for residual in filter(self.merged.__contains__, tensors_in(block.epilogue)):
            x, gain, shift = _operands(_producer(residual, rewriter))
            again = normalized(x, self.moments[residual], gain, shift)
            block = attrs.evolve(block, epilogue=substituted(block.epilogue, {residual: again}))
        if rows in self.merged:
            rewriter.absorb(norm := _producer(rows, rewriter))
            keeps = rows in self.residuals and rows not in self.moments and not block.moves
            block = attrs.evolve(_after_norm(block, norm), keeps_moments=keeps)
        result = block.add_to(rewriter, node.output)
        if block.keeps_moments:
            self.moments[rows] = _producer(result, rewriter).outputs[1]
        return result


def _producer(tensor: Tensor, rewriter: Rewriter) -> Node:
    return cast("Node", rewriter.producer(tensor))


def _after_norm(block: Block, norm: Node) -> Block:
    """The norm's gain goes into the weights, and its shift into the bias."""
    (_, weights, bias), (x, gain, shift) = block.operands, _operands(norm)
    scaled = packed("times gain", weights.shape, np.float16, _scaled, weights, gain)
    shifted = packed("plus shift", bias.shape, np.float32, _shifted, bias, weights, shift)
    sums = packed("row sums", bias.shape, np.float32, lambda w: w.sum(1, np.float64), scaled)
    op = cast("Norm", norm.op)
    return attrs.evolve(block, operands=(x, scaled, shifted, sums), norm=op)


def _scaled(weights: Array, gain: Array) -> Array:
    return np.multiply(weights, gain, dtype=np.float32).astype(np.float16)


def _shifted(bias: Array, weights: Array, shift: Array) -> Array:
    return np.asarray(bias + np.matmul(weights, shift, dtype=np.float32))

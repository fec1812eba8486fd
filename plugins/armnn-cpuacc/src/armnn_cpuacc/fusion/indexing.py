"""Saves the pass over memory that would only make another node's input."""

from __future__ import annotations

import math

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import is_open
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.operators import ArangeFrom, ScatterColumns


def fuse_indexing(graph: Graph) -> Graph:
    return rewrite(graph, _shifted_arange, _scatter_of_columns)


def _shifted_arange(node: Node, rewriter: Rewriter) -> Tensor | None:
    """arange(count) + a scalar."""
    if node.op != ops.Binary(ops.BinaryKind.ADD):
        return None
    for numbers, first in (node.inputs, node.inputs[::-1]):
        arange = rewriter.sole_producer(numbers, ops.Arange)
        if arange and first.rank == 0:
            rewriter.absorb(arange)
            return rewriter.apply(ArangeFrom(numbers.shape[0]), first)
    return None


def _scatter_of_columns(node: Node, rewriter: Rewriter) -> Tensor | None:
    """A scatter of rows that were a matrix's columns, and that together outgrow the cache."""
    if not isinstance(node.op, ops.ScatterNd):
        return None
    x, indices, updates = node.inputs
    transpose = rewriter.sole_producer(updates, ops.Transpose)
    if not transpose or transpose.op != ops.Transpose((*range(1, updates.rank), 0)):
        return None
    if is_open(*updates.shape) or updates.rank != indices.rank:
        return None
    if updates.size * updates.dtype.itemsize < target().cache_bytes:
        return None
    rewriter.absorb(transpose)
    shape = updates.shape[-1], math.prod(updates.shape[:-1])
    columns = rewriter.apply(ops.Reshape(shape), transpose.inputs[0])
    return rewriter.apply(ScatterColumns(node.op), x, indices, columns)

"""Chooses which layers keep weights of 16 bits, and which may round their input."""

from __future__ import annotations

import math

import attrs
import numpy as np

from armnn import ops
from armnn.backend import GraphConfig
from armnn.graph import Graph, Node
from armnn.sizes import is_open
from armnn_cpuacc.blocks.layout import FloatFormat
from armnn_cpuacc.blocks.lowering import HalfFullyConnected, HalfGather, narrowest
from armnn_cpuacc.jit.target import target

_FEWEST_WEIGHTS = 1 << 16  # Fewer stay in the cache, and are not worth kernels of their own.
_MOST_ROWS = 16  # With more, arithmetic bounds a product, and widening only adds to it.


def allow_rounding(graph: Graph, config: GraphConfig) -> Graph:
    def allowed(node: Node) -> Node:
        if config.fast_math and isinstance(node.op, ops.BlockFullyConnected):
            return attrs.evolve(node, op=attrs.evolve(node.op, may_round=True))
        return node

    return attrs.evolve(graph, nodes=tuple(map(allowed, graph.nodes)))


def keep_halves(graph: Graph) -> Graph:
    """Keep in 16 bits the large matrices that lose nothing by it.

    Finding that out reads all of a matrix. So if the one of median size needs float32, the model
    is taken for a float32 one, and the others are not read.
    """
    candidates = {node: half for node in graph.nodes if (half := _as_half(node))}
    matrices = sorted((half.inputs[1] for half in candidates.values()), key=lambda each: each.size)
    if not matrices or narrowest(matrices[len(matrices) // 2]) is FloatFormat.FLOAT32:
        return graph
    halves = {
        n: h for n, h in candidates.items() if narrowest(h.inputs[1]) is not FloatFormat.FLOAT32
    }
    return attrs.evolve(graph, nodes=tuple(halves.get(node, node) for node in graph.nodes))


def _as_half(node: Node) -> Node | None:
    """Return the node that could stand for one whose speed or size its weights decide."""
    op, rows = node.op, math.prod(node.outputs[0].shape[:-1])
    if isinstance(op, ops.FullyConnected) and (is_open(rows) or rows <= _MOST_ROWS):
        half = attrs.evolve(node, op=HalfFullyConnected(op.clamp))
    elif isinstance(op, ops.Gather) and op.axis == 0:
        half = attrs.evolve(node, op=HalfGather(op.wraps), inputs=node.inputs[::-1])
    else:
        return None
    matrix = half.inputs[1]
    is_matrix = matrix.is_constant and matrix.rank == 2 and matrix.dtype == np.float32
    is_large = is_matrix and matrix.size >= _FEWEST_WEIGHTS and matrix.shape[0] >= target().lanes
    return half if is_large else None

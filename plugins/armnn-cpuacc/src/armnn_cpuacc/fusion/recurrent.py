"""Fuses the step of each recurrent layer, as a graph of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn_cpuacc.lowering.recurrent import step_of
from armnn_cpuacc.operators import Repeated


def fuse_steps(graph: Graph, fuse: Callable[[Graph], Graph]) -> Graph:
    def repeat(node: Node, rewriter: Rewriter) -> Sequence[Tensor] | None:
        if not isinstance(node.op, ops.Recurrence):
            return None
        return rewriter.apply_many(Repeated(node.op, fuse(step_of(node))), *node.inputs)

    if not any(isinstance(node.op, ops.Lstm | ops.Recurrence) for node in graph.nodes):
        return graph
    return rewrite(rewrite(graph, _feed_lstm), repeat)


def _feed_lstm(node: Node, rewriter: Rewriter) -> Sequence[Tensor] | None:
    """One product serves every moment of a plain LSTM's input."""
    if not isinstance(node.op, ops.Lstm):
        return None
    x, weights, recurrent, bias, *states = node.inputs
    fed = rewriter.apply(ops.FullyConnected(), x, weights, bias)
    always, absent = (rewriter.constant(np.empty(0, dtype)) for dtype in (np.bool_, x.dtype))
    op = ops.GeneralLstm(cell_clip=node.op.cell_clip)
    return rewriter.apply_many(op, fed, always, *states, recurrent, *[absent] * 5)

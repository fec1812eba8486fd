"""Nodes that only move whole rows, as those do that cut an image into shifted windows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Array, Node, Tensor
from armnn.sizes import is_known_shape


def moves_rows(node: Node) -> bool:
    op, rank = node.op, node.outputs[0].rank
    match op:
        case ops.Transpose():
            keeps_last_axis = op.axes[-1:] == (rank - 1,)
        case ops.Slice():
            keeps_last_axis = op.steps[-1:] == (1,)
        case ops.Concat():
            keeps_last_axis = op.axis < rank - 1
        case _:
            keeps_last_axis = isinstance(op, ops.Reshape)
    return keeps_last_axis and is_known_shape(node.inputs[0].shape[-1:], node.output.shape[-1:])


def row_order(moves: Sequence[Node]) -> Array:
    """For each row of the last node's result, which row of the first node's input it is."""
    shape = moves[0].inputs[0].shape[:-1]
    rows: dict[Tensor, Array] = {moves[0].inputs[0]: np.arange(math.prod(shape)).reshape(shape)}
    for node in moves:
        first, *others = (rows[tensor] for tensor in node.inputs)
        match node.op:
            case ops.Transpose(axes):
                moved = first.transpose(axes[:-1])
            case ops.Slice() as op:
                moved = first[op.slices[:-1]]
            case ops.Concat(axis):
                moved = np.concatenate([first, *others], axis)
            case _:
                moved = first.reshape(node.output.shape[:-1])
        rows[node.output] = moved
    return rows[moves[-1].output].reshape(-1)

"""The work in a node: two operations for each multiply-add of its textbook form."""

import math

from armnn import ops
from armnn.graph import Node


def count_flops(node: Node) -> int:
    """Zero for operators that are no products, whose time goes on memory and not on arithmetic."""
    inputs, result = node.inputs, node.outputs[0]
    match node.op:
        case ops.Conv2d() | ops.Conv3d() | ops.FullyConnected() | ops.DynamicFullyConnected():
            return 2 * result.size * math.prod(inputs[1].shape[1:])
        case ops.BlockFullyConnected():
            return 2 * result.size * inputs[0].shape[-1]
        case ops.TransposeConv2d():
            return 2 * math.prod(inputs[0].shape[:-1]) * inputs[1].size
        case ops.MatMul():
            return 2 * result.size * inputs[0].shape[-1]
        case ops.Attention() | ops.GroupedAttention():
            return 2 * inputs[1].shape[-2] * (inputs[0].size + result.size)
        case ops.Recurrence(states=states):
            weights = sum(x.size for x in inputs[2 + states :] if x.rank == 2)
            return 2 * math.prod(inputs[0].shape[:2]) * weights
        case ops.Lstm():
            return 2 * math.prod(inputs[0].shape[:2]) * (inputs[1].size + inputs[2].size)
    return 0

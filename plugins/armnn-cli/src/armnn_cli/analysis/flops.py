"""The work in a node: two operations for each multiply-add of its textbook form."""

import math
from collections.abc import Sequence

from armnn import ops
from armnn.graph import Node, Tensor


def count_flops(node: Node) -> int:
    """Zero for operators that are no products, whose time goes on memory and not on arithmetic."""
    inputs, result = node.inputs, node.outputs[0]
    match node.op:
        case (
            ops.Conv2d()
            | ops.Conv3d()
            | ops.FullyConnected()
            | ops.DynamicFullyConnected()
            | ops.IntegerProduct()
        ):
            return 2 * result.size * math.prod(inputs[1].shape[1:])
        case ops.BlockFullyConnected() | ops.MatMul():
            return 2 * result.size * inputs[0].shape[-1]
        case ops.TransposeConv2d():
            return 2 * math.prod(inputs[0].shape[:-1]) * inputs[1].size
        case ops.Attention() | ops.GroupedAttention():
            return 2 * inputs[1].shape[-2] * (inputs[0].size + result.size)
        case ops.Recurrence(states=states):
            return _recurrent_flops(inputs[0], inputs[2 + states :])
        case ops.Lstm():
            return _recurrent_flops(inputs[0], inputs[1:3])
        case ops.QuantizedLstm():
            return _recurrent_flops(inputs[0], inputs[3:])
    return 0


def _recurrent_flops(sequence: Tensor, parameters: Sequence[Tensor]) -> int:
    """Each step of each item goes once through every matrix."""
    steps, batch = sequence.shape[:2]
    return 2 * steps * batch * sum(x.size for x in parameters if x.rank == 2)

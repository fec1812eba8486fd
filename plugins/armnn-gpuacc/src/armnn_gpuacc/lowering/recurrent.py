"""The LSTM: one product for the inputs of all steps, then one launch for the recurrence."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from armnn import ops
from armnn.graph import Node, Tensor
from armnn_gpuacc.launch import Launch, Target, packed
from armnn_gpuacc.lowering.registry import decline_if, likeliest, lowers
from armnn_gpuacc.lowering.source import Kernel, group_size


@lowers(ops.Lstm)
def lstm(op: ops.Lstm, node: Node, target: Target) -> Iterator[Launch]:
    x, weights, recurrent, bias, hidden, cell = node.inputs
    decline_if(node.outputs[0].dtype != np.float32, "its state must be float32")
    (steps, batch, _), units = x.shape, hidden.shape[1]
    gates = Tensor((steps, batch, 4 * units), np.float32)
    yield from likeliest(Node(ops.FullyConnected(), (x, weights, bias), (gates,)), target)

    shape = (units, 4 * units)
    if recurrent.is_constant:
        by_column = packed("transposed matrix", shape, recurrent.dtype, np.transpose, recurrent)
    else:
        by_column, swap = recurrent.like(shape), ops.Transpose((1, 0))
        yield from likeliest(Node(swap, (recurrent,), (by_column,)), target)

    reads = {"recurrent": by_column, "hidden": hidden, "cell": cell}
    results = dict(zip(("sequence", "last_hidden", "last_cell"), node.outputs, strict=True))
    sizes = {"steps": steps, "batch": batch, "units": units, "cell_clip": float(op.cell_clip)}
    kernel = Kernel("lstm", reads, {"gates": gates, **results}, sizes)
    yield kernel.over(batch * group_size(target), target)

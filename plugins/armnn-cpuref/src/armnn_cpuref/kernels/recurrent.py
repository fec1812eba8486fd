"""Layers that carry a state along a sequence."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.kernels.elementwise import sigmoid
from armnn_cpuref.registry import kernel


@kernel(ops.Lstm)
def lstm(
    node: Node, x: Array, weights: Array, recurrent: Array, bias: Array, hidden: Array, cell: Array
) -> tuple[Array, Array, Array]:
    clip = cast(ops.Lstm, node.op).cell_clip
    sequence = np.empty(node.outputs[0].shape, x.dtype)
    for time, projected in enumerate(x @ weights.T + bias):
        admit, keep, candidate, emit = np.split(projected + hidden @ recurrent.T, 4, axis=1)
        cell = np.clip(sigmoid(keep) * cell + sigmoid(admit) * np.tanh(candidate), -clip, clip)
        hidden = sequence[time] = sigmoid(emit) * np.tanh(cell)
    return sequence, hidden, cell

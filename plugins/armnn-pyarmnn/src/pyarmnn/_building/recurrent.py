"""One step of an LSTM, whose state the program carries."""

import math

import numpy as np

from armnn import ops
from armnn.graph import Tensor
from armnn.ops import ActivationKind
from pyarmnn._building import descriptors as d
from pyarmnn._building.context import Context, choose

_TANH = 4
# By the numbers of Android's NNAPI.
_ACTIVATIONS = {
    0: ops.Activation(ActivationKind.CLAMP, -math.inf, math.inf),
    1: ops.Activation(ActivationKind.CLAMP, 0.0, math.inf),
    3: ops.Activation(ActivationKind.CLAMP, 0.0, 6.0),
    _TANH: ops.Activation(ActivationKind.TANH),
    6: ops.Activation(ActivationKind.SIGMOID),
}
_GATES = "Input", "Forget", "Cell", "Output"


def lstm(
    net: Context,
    descriptor: d.LstmDescriptor,
    parameters: d.QuantizedLstmInputParams,
    x: Tensor,
    hidden: Tensor,
    cell: Tensor,
) -> list[Tensor]:
    """Gives the scratch buffer, as zeros, and then the output, the cell state and the output."""
    activation = choose(_ACTIVATIONS, descriptor.m_ActivationFunc)
    gates = _GATES[1:] if descriptor.m_CifgEnabled else _GATES
    absent = net.zeros((0,), x.dtype)

    def weights(role: str) -> Tensor:
        if role == "CellToCellWeights":  # That gate has no peephole.
            return net.zeros(cell.shape[1:], x.dtype)
        return net.weights(getattr(parameters, f"m_{role}"), f"m_{role}")

    def stacked(role: str) -> Tensor:
        return net.concat([weights(role.format(gate)) for gate in gates], 0)

    def bias_of(gate: str) -> Tensor:
        bias = getattr(parameters, "m_CellBias" if gate == "Cell" else f"m_{gate}GateBias")
        return net.bias(bias, getattr(parameters, f"m_InputTo{gate}Weights"))

    bias = net.concat([bias_of(gate) for gate in gates], 0)
    is_normalized = descriptor.m_LayerNormEnabled
    fed = net.fully_connected(x, stacked("InputTo{}Weights"), None if is_normalized else bias)
    peepholes = stacked("CellTo{}Weights") if descriptor.m_PeepholeEnabled else absent
    normalization = (stacked("{}LayerNormWeights"), bias) if is_normalized else (absent, absent)
    projection = [absent, absent]
    if descriptor.m_ProjectionEnabled:
        projection = [weights("ProjectionWeights"), net.zeros(hidden.shape[1:], x.dtype)]
        if getattr(parameters, "m_ProjectionBias", None):
            projection[1] = weights("ProjectionBias")
    op = ops.GeneralLstm(
        candidate=activation,
        output=activation,
        coupled="input" if descriptor.m_CifgEnabled else None,
        cell_clip=_limit(descriptor.m_ClippingThresCell),
        projection_clip=_limit(descriptor.m_ClippingThresProj),
    )
    one_step = net.unsqueeze(fed, 0)
    no_step_mask = net.zeros((0,), np.bool_)
    layer = stacked("RecurrentTo{}Weights"), peepholes, *normalization, *projection
    _, hidden, cell = net.apply_many(op, one_step, no_step_mask, hidden, cell, *layer)
    return [net.zeros(fed.shape, x.dtype), hidden, cell, hidden]


def _limit(clip: float) -> float:
    return clip if clip > 0 else math.inf


def quantized_lstm(
    net: Context, parameters: d.QuantizedLstmInputParams, x: Tensor, cell: Tensor, hidden: Tensor
) -> list[Tensor]:
    """Gives the cell state and the output."""
    descriptor = d.LstmDescriptor(_TANH, m_CifgEnabled=False)
    return lstm(net, descriptor, parameters, x, hidden, cell)[2:]

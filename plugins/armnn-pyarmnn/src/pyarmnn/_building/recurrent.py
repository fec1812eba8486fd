"""One step of an LSTM, whose state the program carries."""

import math

import numpy as np

from armnn import ops
from armnn.graph import Tensor
from armnn.ops import ActivationKind
from pyarmnn._building import descriptors as d
from pyarmnn._building.step import Step, choose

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
    step: Step,
    descriptor: d.LstmDescriptor,
    parameters: d.QuantizedLstmInputParams,
    x: Tensor,
    hidden: Tensor,
    cell: Tensor,
) -> list[Tensor]:
    """Gives the scratch buffer, as zeros, and then the output, the cell state and the output."""
    activation = choose(_ACTIVATIONS, descriptor.m_ActivationFunc)
    gates = _GATES[1:] if descriptor.m_CifgEnabled else _GATES
    absent = step.zeros((0,), x.dtype)

    def weights(role: str) -> Tensor:
        if role == "CellToCellWeights":  # That gate has no peephole.
            return step.zeros(cell.shape[1:], x.dtype)
        return step.weights(getattr(parameters, f"m_{role}"), f"m_{role}")

    def stacked(role: str) -> Tensor:
        return step.concat([weights(role.format(gate)) for gate in gates], 0)

    def bias_of(gate: str) -> Tensor:
        bias = getattr(parameters, "m_CellBias" if gate == "Cell" else f"m_{gate}GateBias")
        return step.bias(bias, getattr(parameters, f"m_InputTo{gate}Weights"))

    bias, is_normalized = step.concat(list(map(bias_of, gates)), 0), descriptor.m_LayerNormEnabled
    fed = step.fully_connected(x, stacked("InputTo{}Weights"), None if is_normalized else bias)
    peepholes = stacked("CellTo{}Weights") if descriptor.m_PeepholeEnabled else absent
    normalization = (stacked("{}LayerNormWeights"), bias) if is_normalized else (absent, absent)
    projection = [absent, absent]
    if descriptor.m_ProjectionEnabled:
        projection = [weights("ProjectionWeights"), step.zeros(hidden.shape[1:], x.dtype)]
        if getattr(parameters, "m_ProjectionBias", None):
            projection[1] = weights("ProjectionBias")
    op = ops.GeneralLstm(
        candidate=activation,
        output=activation,
        coupled="input" if descriptor.m_CifgEnabled else None,
        cell_clip=_limit(descriptor.m_ClippingThresCell),
        projection_clip=_limit(descriptor.m_ClippingThresProj),
    )
    moment = step.unsqueeze(fed, 0), step.zeros((0,), np.bool_)
    layer = stacked("RecurrentTo{}Weights"), peepholes, *normalization, *projection
    _, hidden, cell = step.apply_many(op, *moment, hidden, cell, *layer)
    return [step.zeros(fed.shape, x.dtype), hidden, cell, hidden]


def _limit(clip: float) -> float:
    return clip if clip > 0 else math.inf


def quantized_lstm(
    step: Step, parameters: d.QuantizedLstmInputParams, x: Tensor, cell: Tensor, hidden: Tensor
) -> list[Tensor]:
    """Gives the cell state and the output."""
    descriptor = d.LstmDescriptor(_TANH, m_CifgEnabled=False)
    return lstm(step, descriptor, parameters, x, hidden, cell)[2:]

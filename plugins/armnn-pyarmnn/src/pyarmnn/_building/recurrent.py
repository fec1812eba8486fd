"""One step of an LSTM, whose state the program carries."""

import numpy as np

from armnn import ops
from armnn.graph import Tensor
from pyarmnn._building import descriptors as d
from pyarmnn._building.step import Step, choose

_LAYER_NORM_EPSILON = 1e-8
_TANH = 4
# By the numbers of Android's NNAPI.
_ACTIVATIONS = {
    0: ops.Clamp(-np.inf),
    1: ops.Clamp(),
    3: ops.Clamp(0, 6),
    _TANH: ops.Unary(ops.UnaryKind.TANH),
    6: ops.Unary(ops.UnaryKind.SIGMOID),
}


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

    def weights(role: str) -> Tensor:
        return step.weights(getattr(parameters, f"m_{role}"), f"m_{role}")

    def gate(name: str, seen: Tensor | None) -> Tensor:
        bias = getattr(parameters, "m_CellBias" if name == "Cell" else f"m_{name}GateBias")
        total = step.add(
            step.fully_connected(x, weights(f"InputTo{name}Weights")),
            step.fully_connected(hidden, weights(f"RecurrentTo{name}Weights")),
        )
        bias = step.bias(bias, getattr(parameters, f"m_InputTo{name}Weights"))
        if seen and descriptor.m_PeepholeEnabled:
            total = step.add(total, step.multiply(seen, weights(f"CellTo{name}Weights")))
        if not descriptor.m_LayerNormEnabled:
            return step.add(total, bias)
        gain = weights(f"{name}LayerNormWeights")
        return step.apply(ops.LayerNorm(_LAYER_NORM_EPSILON), total, gain, bias)

    def clipped(values: Tensor, limit: float) -> Tensor:
        return step.clamp(values, -limit, limit) if limit > 0 else values

    forget = step.sigmoid(gate("Forget", cell))
    admit = (
        step.subtract(1, forget) if descriptor.m_CifgEnabled else step.sigmoid(gate("Input", cell))
    )
    fresh = step.multiply(admit, step.apply(activation, gate("Cell", None)))
    cell = clipped(step.add(step.multiply(forget, cell), fresh), descriptor.m_ClippingThresCell)
    output = step.multiply(step.sigmoid(gate("Output", cell)), step.apply(activation, cell))
    if descriptor.m_ProjectionEnabled:
        bias = weights("ProjectionBias") if getattr(parameters, "m_ProjectionBias", None) else None
        output = step.fully_connected(output, weights("ProjectionWeights"), bias)
        output = clipped(output, descriptor.m_ClippingThresProj)
    gates = 3 if descriptor.m_CifgEnabled else 4
    return [
        step.constant(np.zeros((cell.shape[0], gates * cell.shape[1])), x.dtype),
        output,
        cell,
        output,
    ]


def quantized_lstm(
    step: Step, parameters: d.QuantizedLstmInputParams, x: Tensor, cell: Tensor, hidden: Tensor
) -> list[Tensor]:
    """Gives the cell state and the output."""
    descriptor = d.LstmDescriptor(_TANH, m_CifgEnabled=False)
    return lstm(step, descriptor, parameters, x, hidden, cell)[2:]

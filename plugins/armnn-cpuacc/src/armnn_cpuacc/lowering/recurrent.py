"""The LSTM: one product for all of its inputs, and then three calls for each step."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.kernels.formula import Epilogue, Formula, Operand, Spread, Step
from armnn_cpuacc.kernels.product import multiply
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.linear import tile_for_any_length, weight_panels
from armnn_cpuacc.lowering.registry import lowers, needs_float32

_ADD = Formula((Step("add", (0, 1)),))
# From the input, forget and cell gates, the old cell state and its bounds.
_CELL = Formula(
    (
        Step("sigmoid", (0,)),
        Step("sigmoid", (1,)),
        Step("tanh", (2,)),
        Step("mul", (-1, -3)),
        Step("fma", (-2, 3, -4)),
        Step("clamp", (-5, 4, 5)),
    )
)
# From the output gate and the new cell state.
_HIDDEN = Formula((Step("sigmoid", (0,)), Step("tanh", (1,)), Step("mul", (-1, -2))))


@lowers(ops.Lstm, declines=needs_float32)
def _lstm(layer: Layer) -> Sequence[Call]:
    _, weights, recurrent, bias, *_ = layer.inputs
    x, hidden, cell = (layer.view(layer.inputs[index]) for index in (0, 4, 5))
    sequence, last_hidden, last_cell = map(layer.view, layer.outputs)
    steps, batch, units = sequence.shape
    from_inputs, gates = layer.scratch((steps, batch, 4 * units)), layer.scratch((batch, 4 * units))
    *cell_gates, output_gate = (gates.split(1, units)[:, gate] for gate in range(4))
    bounds = [layer.view(np.array(sign * layer.op.cell_clip, np.float32)) for sign in (-1, 1)]

    input_panels, calls = weight_panels(layer, weights, bias)
    recurrent_panels, packing = weight_panels(layer, recurrent, None)
    tile = tile_for_any_length(steps * batch, input_panels.packing)
    calls += packing + multiply(x.rows, input_panels, from_inputs.rows, range(steps * batch), tile)
    tile = tile_for_any_length(batch, recurrent_panels.packing)
    for step in range(steps):
        added = Epilogue(_ADD, (Operand(from_inputs[step].address, Spread.FULL, gates.strides[0]),))
        calls += [
            *multiply(hidden.rows, recurrent_panels, gates.rows, range(batch), tile, added),
            evaluate(_CELL, [*cell_gates, cell, *bounds], last_cell),
            evaluate(_HIDDEN, [output_gate, last_cell], sequence[step]),
        ]
        hidden, cell = sequence[step], last_cell
    return calls + copy(hidden, last_hidden)

"""The integer LSTM."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.fixed_point import (
    GATE_BITS,
    Fractions,
    LstmConstants,
    Rescale,
    lstm_constants,
    saturate,
    zero_point_of,
)
from armnn.graph import Array, Node
from armnn_cpuref.quantized.common import centred, quantized_kernel

_SHORTS, _WORDS = Fractions(16), Fractions(32)


@quantized_kernel(ops.QuantizedLstm, constants=lstm_constants)
def lstm(
    node: Node,
    constants: LstmConstants,
    x: Array,
    hidden: Array,
    cell: Array,
    weights: Array,
    recurrent: Array,
    bias: Array,
    peepholes: Array,
    gains: Array,
    projection: Array,
    projection_bias: Array,
) -> tuple[Array, Array, Array]:
    op = cast(ops.QuantizedLstm, node.op)
    cell = cell.astype(np.int64)
    by_gate = (len(op.gate_scales), cell.shape[1])
    bias = bias.reshape(by_gate)
    hidden_zero, product_zero = zero_point_of(node.inputs[1]), op.product.zero_point

    def sums(steps: Array, matrix: Array) -> Array:
        return _dot(steps, matrix).reshape(*steps.shape[:-1], *by_gate)

    def gates(totals: Array, cell: Array) -> Array:
        """The sums [B, G, H], ready for their activations."""
        if peepholes.size:
            peeped = constants.peepholes(cell[:, None] * peepholes.reshape(by_gate))
            totals = _SHORTS.saturate(totals + peeped)
        if gains.size:
            totals = _normalize(constants, totals, gains.reshape(by_gate), bias)
        return totals

    fed = sums(centred(node.inputs[0], x), weights) + (0 if gains.size else bias)
    sequence = np.empty(node.outputs[0].shape, np.int8)
    for time, totals in enumerate(_SHORTS.saturate(constants.weights(fed))):
        recurrent_sums = constants.recurrent(sums(centred(node.inputs[1], hidden), recurrent))
        totals = _SHORTS.saturate(totals + recurrent_sums)
        cell = _next_cell(constants, cell, gates(totals, cell))
        output_gate = _SHORTS.sigmoid(gates(totals, cell)[:, -1], GATE_BITS)
        steps = constants.product(output_gate * _SHORTS.tanh(cell, constants.cell_bits))
        if projection.size:  # LiteRT gives the zero point the other sign here.
            steps = saturate(steps - product_zero, np.int8).astype(np.int64) + product_zero
            steps = constants.projection(_dot(steps, projection) + projection_bias)
            hidden = np.clip(steps + hidden_zero, *constants.hidden_limits)
        else:
            hidden = saturate(steps + product_zero, np.int8)
        sequence[time] = hidden
    return sequence, hidden, cell


def _dot(steps: Array, matrix: Array) -> Array:
    return np.asarray(steps.astype(np.float64) @ matrix.T.astype(np.float64), np.int64)


def _next_cell(constants: LstmConstants, cell: Array, gates: Array) -> Array:
    opened = _SHORTS.sigmoid(gates[:, :-2], GATE_BITS)
    forget_gate = opened[:, -1]
    input_gate = opened[:, 0] if opened.shape[1] == 2 else _SHORTS.one - forget_gate
    candidate = _SHORTS.tanh(gates[:, -2], GATE_BITS)
    added = _WORDS.shift(input_gate * candidate, -15 - constants.cell_bits)
    kept = _WORDS.shift(forget_gate * cell, -15)
    return np.asarray(np.clip(kept + added, *constants.cell_limits))


def _normalize(constants: LstmConstants, x: Array, gains: Array, bias: Array) -> Array:
    """Layer normalisation, with 10 more fraction bits while it lasts."""
    count = x.shape[-1]
    mean = _truncated(1024 * x.sum(-1, keepdims=True), count)
    spread = np.square(x).sum(-1, keepdims=True) * (2**20 // count) - mean * mean
    variance = np.where(spread < 2**20, constants.least_variances, spread >> 20)
    normal = Rescale.from_parts(*_WORDS.inverse_root(variance))(1024 * x - mean)
    return _SHORTS.saturate(constants.gains(_WORDS.shift(normal * gains + bias, -10)))


def _truncated(dividends: Array, divisor: int) -> Array:
    return np.asarray(np.sign(dividends) * (abs(dividends) // divisor))

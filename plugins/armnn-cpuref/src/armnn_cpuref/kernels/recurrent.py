"""Layers that carry a state along a sequence."""

from collections.abc import Callable
from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn.ops import ActivationKind
from armnn_cpuref.kernels.elementwise import sigmoid, unary_function
from armnn_cpuref.kernels.linear import rounded_to_bytes
from armnn_cpuref.registry import kernel


@kernel(ops.Lstm)
def lstm(
    node: Node, x: Array, weights: Array, recurrent: Array, bias: Array, hidden: Array, cell: Array
) -> tuple[Array, Array, Array]:
    clip = cast(ops.Lstm, node.op).cell_clip
    sequence = np.empty(node.outputs[0].shape, x.dtype)
    for time, projected in enumerate(x @ weights.T + bias):
        sums = projected + hidden @ recurrent.T
        input_gate, forget_gate, candidate, output_gate = np.split(sums, 4, axis=1)
        cell = sigmoid(forget_gate) * cell + sigmoid(input_gate) * np.tanh(candidate)
        cell = np.clip(cell, -clip, clip)
        hidden = sequence[time] = sigmoid(output_gate) * np.tanh(cell)
    return sequence, hidden, cell


@kernel(ops.Rnn)
def rnn(node: Node, fed: Array, live: Array, hidden: Array, recurrent: Array) -> list[Array]:
    op = cast(ops.Rnn, node.op)

    def step(fed: Array, hidden: Array) -> list[Array]:
        return [_activate(op.activation, fed + _product(hidden, recurrent, op.rounding))]

    return _scan(step, fed, live, [hidden])


@kernel(ops.Gru)
def gru(node: Node, fed: Array, live: Array, hidden: Array, *parameters: Array) -> list[Array]:
    op = cast(ops.Gru, node.op)
    gate_weights, weights, bias = parameters

    def step(fed: Array, hidden: Array) -> list[Array]:
        fed_gates, fed_candidate = np.split(fed, [len(gate_weights)], axis=1)
        update, reset = np.split(_activate(op.gate, fed_gates + hidden @ gate_weights.T), 2, axis=1)
        if op.linear_before_reset:
            memory = reset * (hidden @ weights.T + bias)
        else:
            memory = (reset * hidden) @ weights.T + bias
        candidate = _activate(op.candidate, fed_candidate + memory)
        return [candidate + update * (hidden - candidate)]

    return _scan(step, fed, live, [hidden])


@kernel(ops.GeneralLstm)
def general_lstm(
    node: Node, fed: Array, live: Array, hidden: Array, cell: Array, *parameters: Array
) -> list[Array]:
    op = cast(ops.GeneralLstm, node.op)
    recurrent, *vectors, projection, projection_bias = parameters
    peepholes, gains, shifts = (np.split(vector, op.gates) for vector in vectors)

    def gate(
        index: int, activation: ops.Activation, total: Array, peeped_cell: Array | None
    ) -> Array:
        if peeped_cell is not None and peepholes[index].size:
            total = total + peeped_cell * peepholes[index]
        if gains[index].size:
            centred = total - total.mean(1, keepdims=True)
            deviation = np.sqrt(total.var(1, keepdims=True) + op.EPSILON)
            total = centred / deviation * gains[index] + shifts[index]
        return _activate(activation, total)

    def step(fed: Array, hidden: Array, cell: Array) -> list[Array]:
        if recurrent.ndim == 2:
            recurrent_sums = _product(hidden, recurrent, op.rounding)
        else:
            recurrent_sums = np.tile(hidden, op.gates) * recurrent
        sums = np.split(fed + recurrent_sums, op.gates, axis=1)
        first = gate(0, op.gate, sums[0], cell)
        second = 1 - first if op.coupled else gate(1, op.gate, sums[1], cell)
        input_gate, forget_gate = (second, first) if op.coupled == "input" else (first, second)
        cell = forget_gate * cell + input_gate * gate(-2, op.candidate, sums[-2], None)
        cell = cell.clip(-op.cell_clip, op.cell_clip)
        hidden = gate(-1, op.gate, sums[-1], cell) * _activate(op.output, cell)
        if projection.ndim == 2:
            hidden = _product(hidden, projection, op.rounding) + projection_bias
            hidden = hidden.clip(-op.projection_clip, op.projection_clip)
        return [hidden, cell]

    return _scan(step, fed, live, [hidden, cell])


def _scan(
    step: Callable[..., list[Array]], fed: Array, live: Array, states: list[Array]
) -> list[Array]:
    sequence = np.empty((len(fed), *states[0].shape), fed.dtype)
    for time, moment in enumerate(fed):
        updated = step(moment, *states)
        if live.size:
            pairs = zip(updated, states, strict=True)
            updated = [np.where(live[time], new, old) for new, old in pairs]
        states = updated
        sequence[time] = states[0]
    return [sequence, *states]


def _product(x: Array, weights: Array, rounding: ops.RoundToBytes | None) -> Array:
    return np.asarray((rounded_to_bytes(rounding, x) if rounding else x) @ weights.T)


def _activate(activation: ops.Activation, x: Array) -> Array:
    alpha, beta = activation.alpha, activation.beta
    x = x.clip(-activation.clip, activation.clip)
    match activation.kind:
        case ActivationKind.CLAMP:
            return np.asarray(x.clip(alpha, beta))
        case ActivationKind.AFFINE:
            return np.asarray(alpha * x + beta)
        case ActivationKind.SCALED_TANH:
            return np.asarray(alpha * np.tanh(beta * x))
        case ActivationKind.SOFTSIGN:
            return np.asarray(x / (1 + np.abs(x)))
        case ActivationKind.THRESHOLDED_RELU:
            return np.where(x > alpha, x, 0)
    return unary_function(ops.Unary(ops.UnaryKind(activation.kind), alpha, beta), x)

"""LSTMs: with or without an input gate, peepholes, a projection and layer normalisation."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.fixed_point import scale_of
from armnn.graph import Quantization, Tensor, refuse_if
from armnn_tflite._operators.context import TANH, Context
from armnn_tflite._operators.hybrid import as_floats, float_weights, rounding
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.recurrent import (
    Feed,
    directed_inputs,
    directed_outputs,
    feed_forward,
    no_step_mask,
    swap_time,
)

_GATE_SCALE = 2**-12  # Of an integer gate's sum, if no layer normalisation follows.


class Gate(NamedTuple):
    weights: Tensor
    recurrent: Tensor  # A vector stands for a diagonal matrix.
    bias: Tensor
    peephole: Tensor | None
    gain: Tensor | None  # Of layer normalisation.
    auxiliary: Tensor | None  # Weights for a second input.


class Cell(NamedTuple):
    gates: list[Gate]  # Input (unless it is tied to the next), forget, cell, output.
    projection: Tensor | None
    projection_bias: Tensor | None

    @classmethod
    def of(cls, inputs: Sequence[Any], gains: Sequence[Any], auxiliary: Sequence[Any]) -> "Cell":
        """From the 17 inputs that every LSTM operator has. Some files omit one by emptying it."""
        inputs = list(map(_unless_empty, inputs))
        weights, recurrent, biases = inputs[:4], inputs[4:8], inputs[11:15]
        peepholes = [*inputs[8:10], None, inputs[10]]  # The cell gate has none.
        gains = list(map(_unless_empty, gains or [None] * 4))
        auxiliary = list(map(_unless_empty, auxiliary or [None] * 4))
        columns = weights, recurrent, biases, peepholes, gains, auxiliary
        gates = [Gate(*parts) for parts in zip(*columns, strict=True)]
        if not weights[0]:
            del gates[0]
        are_whole = all(gate.weights and gate.recurrent and gate.bias for gate in gates)
        refuse_if(not are_whole, "a gate lacks weights or a bias")
        return cls(gates, *inputs[15:17])


def _unless_empty(x: Tensor | None) -> Tensor | None:
    return x if x and x.size else None


@lowers("LSTM", state=(18, 19))
def lstm(net: Context, x: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    refuse_if(x.rank != 2, "the input must have 2 dimensions")
    layer = Cell.of(inputs[:17], inputs[19:], ())
    _, hidden, cell = _run(net, [net.reshape(x, (1, *x.shape))], layer, *inputs[17:19])
    return hidden, hidden, cell


@lowers("UNIDIRECTIONAL_SEQUENCE_LSTM", state=(18, 19))
def sequence_lstm(net: Context, x: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    layer = Cell.of(inputs[:17], inputs[19:], ())
    sequence, *state = _run(net, [swap_time(net, x)], layer, *inputs[17:19])
    return swap_time(net, sequence), *state


@lowers("BIDIRECTIONAL_SEQUENCE_LSTM", state=(35, 36, 37, 38))
def bidirectional_lstm(net: Context, x: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    layers = (
        Cell.of(inputs[:17], (), inputs[39:43]),
        Cell.of(inputs[17:34], (), inputs[43:47]),
    )
    auxiliary = _unless_empty(inputs[38])
    fed = directed_inputs(net, x, auxiliary, is_weighted=bool(layers[0].gates[-1].auxiliary))
    forward, *forward_state = _run(net, fed[0], layers[0], *inputs[34:36])
    backward, *backward_state = _run(net, fed[1], layers[1], *inputs[36:38])
    return *directed_outputs(net, forward, backward), *forward_state, *backward_state


def _run(
    net: Context, sequences: Sequence[Tensor], layer: Cell, hidden: Tensor, cell: Tensor
) -> tuple[Tensor, ...]:
    """Every hidden state, the last one and the last cell state."""
    batch = sequences[0].shape[1]
    state = net.reshape(hidden, (batch, -1)), net.reshape(cell, (batch, -1))
    is_plain = (
        len(layer.gates) == 4
        and net.options.activation == TANH
        and not layer.projection
        and not any(gate.peephole or gate.gain or gate.auxiliary for gate in layer.gates)
        and all(gate.recurrent.rank == 2 for gate in layer.gates)
    )
    if sequences[0].quantization:
        run = _integer
    elif is_plain:
        run = _plain
    else:
        run = _general
    sequence, last_hidden, last_cell = run(net, sequences, layer, *state)
    return sequence, net.reshape(last_hidden, hidden.shape), net.reshape(last_cell, cell.shape)


def _plain(
    net: Context, sequences: Sequence[Tensor], layer: Cell, hidden: Tensor, cell: Tensor
) -> tuple[Tensor, ...]:
    x, _ = as_floats(net, sequences[0], layer.gates[0].weights)
    weights, recurrent, biases, *_ = zip(*layer.gates, strict=True)
    parameters = _stack(net, weights), _stack(net, recurrent), _stack(net, biases)
    op = ops.Lstm(_limit(net.options.cell_clip))
    return net.apply_many(op, x, *parameters, hidden, cell)


def _stack(net: Context, parts: Sequence[Any]) -> Tensor:
    return net.concat([float_weights(net, part) for part in parts], 0)


def _general(
    net: Context, sequences: Sequence[Tensor], layer: Cell, hidden: Tensor, cell: Tensor
) -> tuple[Tensor, ...]:
    weights, recurrent, biases, peepholes, gains, _ = zip(*layer.gates, strict=True)
    absent = net.zeros((0,), hidden.dtype)
    bias = _stack(net, biases)
    refuse_if(any(gains) and not all(gains), "only some of its gates are normalised")
    normalization = (_stack(net, gains), bias) if any(gains) else (absent, absent)

    def fed_to(gate: Gate) -> Tensor:
        weights = filter(None, (gate.weights, gate.auxiliary))
        feeds: list[Feed] = list(zip(sequences, weights, strict=True))
        return feed_forward(net, feeds, None if gate.gain else gate.bias)

    stacked_peepholes = absent
    if any(peepholes):
        zeros = net.zeros(cell.shape[1:], hidden.dtype)
        stacked_peepholes = _stack(net, [each or zeros for each in peepholes])
    projection = absent, absent
    if layer.projection:
        offsets = layer.projection_bias or net.zeros(hidden.shape[1:], hidden.dtype)
        projection = float_weights(net, layer.projection), offsets
    op = ops.GeneralLstm(
        candidate=net.activation,
        output=net.activation,
        coupled="input" if len(layer.gates) == 3 else None,
        cell_clip=_limit(net.options.cell_clip),
        projection_clip=_limit(net.options.projection_clip),
        rounding=rounding(net, hidden, weights[0]),
    )
    fed = net.concat([fed_to(gate) for gate in layer.gates], -1)
    parameters = _stack(net, recurrent), stacked_peepholes, *normalization, *projection
    return net.apply_many(op, fed, no_step_mask(net), hidden, cell, *parameters)


def _limit(clip: float) -> float:
    return clip if clip > 0 else math.inf


def _integer(
    net: Context, sequences: Sequence[Tensor], layer: Cell, hidden: Tensor, cell: Tensor
) -> tuple[Tensor, ...]:
    (x,) = sequences
    gates, units = layer.gates, cell.shape[1]
    if x.dtype != np.int8 or len(net.intermediates) != 5:
        raise UnsupportedError("an integer LSTM must have int8 inputs and 16-bit gates")
    *sums, product = net.intermediates
    refuse_if(product.quantization is None, "its hidden state has no scale")
    assert product.quantization
    scales = [
        scale_of(total) if gate.gain else _GATE_SCALE
        for gate, total in zip(gates, sums[-len(gates) :], strict=True)
    ]

    def stacked(parts: Sequence[Tensor | None]) -> Tensor:
        """With a scale for each row, and zeros for a vector that only some gates have."""
        if not any(parts):
            return net.zeros((0,), np.int16)
        rows = [net.stored(x) if x else net.zeros((units,), np.int16) for x in parts]
        row_scales = np.repeat([scale_of(x) if x else 1 for x in parts], units)
        return net.relabel(net.concat(rows, 0), Quantization(row_scales, axis=0))

    weights, recurrent, biases, peepholes, gains, _ = zip(*gates, strict=True)
    projection = layer.projection or net.zeros((0, units), np.int8)
    projection_bias = layer.projection_bias if layer.projection else None
    clips = _limit(net.options.cell_clip), _limit(net.options.projection_clip)
    return net.apply_many(
        ops.QuantizedLstm(tuple(scales), product.quantization, *clips),
        x,
        hidden,
        cell,
        stacked(weights),
        stacked(recurrent),
        net.concat(biases, 0),
        stacked(peepholes),
        stacked(gains),
        projection,
        projection_bias or net.zeros(projection.shape[:1], np.int32),
    )

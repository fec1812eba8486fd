"""LSTM, GRU and RNN: one core operator for each direction."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import integers
from armnn.ops import Activation, ActivationKind
from armnn.sizes import is_known_to_be
from armnn_onnx._operators.context import Context, choose
from armnn_onnx._operators.registry import translates

_States: TypeAlias = Sequence[Tensor]  # The hidden state comes first.

# Each function, with the defaults of the parameters that it takes.
_ACTIVATIONS: dict[str, tuple[Activation, dict[str, float]]] = {
    "relu": (Activation(ActivationKind.CLAMP, 0.0, math.inf), {}),
    "tanh": (Activation(ActivationKind.TANH), {}),
    "sigmoid": (Activation(ActivationKind.SIGMOID), {}),
    "softplus": (Activation(ActivationKind.SOFTPLUS), {}),
    "softsign": (Activation(ActivationKind.SOFTSIGN), {}),
    "elu": (Activation(ActivationKind.ELU), {"alpha": 1.0}),
    "leakyrelu": (Activation(ActivationKind.LEAKY_RELU), {"alpha": 0.01}),
    "thresholdedrelu": (Activation(ActivationKind.THRESHOLDED_RELU), {"alpha": 1.0}),
    "hardsigmoid": (Activation(ActivationKind.HARD_SIGMOID), {"alpha": 0.2, "beta": 0.5}),
    "affine": (Activation(ActivationKind.AFFINE), {"alpha": 1.0, "beta": 0.0}),
    "scaledtanh": (Activation(ActivationKind.SCALED_TANH), {"alpha": 1.0, "beta": 1.0}),
}


@attrs.frozen
class _Direction:
    """One pass over x [T, B, I]. For a backward pass, `x` and `live` are already reversed."""

    index: int
    x: Tensor
    live: Tensor  # Which steps lie inside their sequence. It is empty if all do.
    weights: Tensor
    recurrent: Tensor
    bias: Tensor
    recurrent_bias: Tensor
    activations: Sequence[Activation]


def _gates(net: Context, x: Tensor, count: int) -> list[Tensor]:
    return net.split(x, [x.shape[0] // count] * count, 0)


def _layer(
    net: Context,
    run: Callable[[_Direction, _States], _States],
    defaults: list[str],
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    initial: Sequence[Tensor | None],
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float = math.inf,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    output_sequence: int = 1,  # Until opset 7 it said whether the first output is used.
) -> list[Tensor]:
    """What the three share: directions, layouts, lengths and defaults."""
    reversals = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    passes = choose("direction", direction, reversals)
    refuse_if({x.rank, weights.rank, recurrent.rank} != {3}, "X, W and R must have 3 dimensions")
    refuse_if(weights.shape[0] != len(passes), f"the weights do not fit direction {direction}")
    x = net.move_axis(x, 1, 0) if layout else x
    steps, batch, _ = x.shape
    _, gates, units = recurrent.shape
    refuse_if(hidden_size not in (None, units), f"the weights are not for {hidden_size} units")
    refuse_if(steps == 0, "the sequence is empty")
    live = _live_steps(net, x, lengths)
    bias = bias or net.zeros((len(passes), 2 * gates), x.dtype)
    zeros = net.zeros((len(passes), batch, units), x.dtype)
    misfit = any(state and state.shape[layout : layout + 1] != (len(passes),) for state in initial)
    refuse_if(misfit, f"the initial state does not fit direction {direction}")
    states = [net.unstack(state, layout) if state else net.unstack(zeros) for state in initial]
    names = [name.lower() for name in activations] or defaults * len(passes)
    refuse_if(len(names) < len(defaults) * len(passes), "there are too few activations")
    functions = list(_activations(names, activation_alpha, activation_beta, clip))
    results = []
    for index, backwards in enumerate(passes):
        w, r, b = (net.unstack(parameter)[index] for parameter in (weights, recurrent, bias))
        input_bias, recurrent_bias = net.split(b, [gates, gates], 0)
        one_pass = _Direction(
            index,
            x=net.flip(x, 0, backwards),
            live=net.flip(live, 0, backwards) if live else net.zeros((0,), np.bool_),
            weights=w,
            recurrent=r,
            bias=input_bias,
            recurrent_bias=recurrent_bias,
            activations=functions[index * len(defaults) :],
        )
        sequence, *finals = run(one_pass, [state[index] for state in states])
        sequence = net.flip(sequence, 0, backwards)
        if live:  # What lies past a sequence's end is 0, as are the states of an empty one.
            started = net.squeeze(net.take(live, 0, 0, 1), 0)
            sequence = net.where(live, sequence, 0)
            finals = [net.where(started, state, 0) for state in finals]
        results.append((sequence, *finals))
    sequences, *last_states = zip(*results, strict=True)
    sequence = net.move_axis(net.stack(sequences, 1), 2, 0 if layout else 2)
    return [sequence, *(net.stack(state, layout) for state in last_states)]


def _live_steps(net: Context, x: Tensor, lengths: Tensor | None) -> Tensor | None:
    """Booleans [T, B, 1] for the steps inside each sequence, unless all are."""
    if lengths is None:
        return None
    is_given = lengths.is_constant or lengths.contents
    if is_given and all(is_known_to_be(n, x.shape[0]) for n in integers(lengths)):
        return None
    return net.less(net.positions(x.shape, 0, lengths.dtype), net.along(lengths, 1, 3))


def _activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float], clip: float
) -> Iterator[Activation]:
    supplies = {"alpha": iter(alphas), "beta": iter(betas)}
    for name in names:
        function, defaults = choose("activation", name, _ACTIVATIONS)
        parameters: dict[str, Any] = {
            key: next(supplies[key], default) for key, default in defaults.items()
        }
        yield attrs.evolve(function, clip=clip, **parameters)


@translates("RNN")
def rnn(
    net: Context,
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    **options: Any,
) -> list[Tensor]:
    def run(direction: _Direction, states: _States) -> _States:
        fed = net.fully_connected(
            direction.x, direction.weights, net.add(direction.bias, direction.recurrent_bias)
        )
        return net.apply_many(
            ops.Rnn(direction.activations[0]), fed, direction.live, *states, direction.recurrent
        )

    return _layer(net, run, ["tanh"], x, weights, recurrent, bias, lengths, [hidden], **options)


@translates("GRU")
def gru(
    net: Context,
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    *,
    linear_before_reset: int = 0,
    **options: Any,
) -> list[Tensor]:
    def run(direction: _Direction, states: _States) -> _States:
        units = direction.recurrent.shape[1]
        weights = net.split(direction.recurrent, [2 * units, units], 0)
        gate_bias, bias = net.split(direction.recurrent_bias, [2 * units, units], 0)
        fed_bias = net.add(direction.bias, net.pad(gate_bias, [(0, units)]))
        fed = net.fully_connected(direction.x, direction.weights, fed_bias)
        op = ops.Gru(direction.activations[0], direction.activations[1], bool(linear_before_reset))
        return net.apply_many(op, fed, direction.live, *states, *weights, bias)

    defaults = ["sigmoid", "tanh"]
    return _layer(net, run, defaults, x, weights, recurrent, bias, lengths, [hidden], **options)


@translates("LSTM")
def lstm(
    net: Context,
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    input_forget: int = 0,
    **options: Any,
) -> list[Tensor]:
    def run(direction: _Direction, states: _States) -> _States:
        def in_core_order(parameter: Tensor) -> Tensor:
            i, o, f, g = _gates(net, parameter, 4)
            return net.concat([i, g, o] if input_forget else [i, f, g, o], 0)

        bias = net.add(direction.bias, direction.recurrent_bias)
        weights, recurrent, bias = map(
            in_core_order, (direction.weights, direction.recurrent, bias)
        )
        gate, candidate, output = direction.activations[:3]
        output = attrs.evolve(output, clip=math.inf)
        op = ops.GeneralLstm(gate, candidate, output, "forget" if input_forget else None)
        if op == ops.GeneralLstm() and direction.live.is_empty and not peepholes:
            return net.apply_many(ops.Lstm(), direction.x, weights, recurrent, bias, *states)
        absent = net.zeros((0,), x.dtype)
        own_peepholes = absent
        if peepholes:  # The file has none for the cell gate, which comes last there.
            given = net.unstack(peepholes)[direction.index]
            own_peepholes = in_core_order(net.pad(given, [(0, recurrent.shape[1])]))
        fed = net.fully_connected(direction.x, weights, bias)
        normalization = projection = absent, absent
        parameters = recurrent, own_peepholes, *normalization, *projection
        return net.apply_many(op, fed, direction.live, *states, *parameters)

    defaults, initial = ["sigmoid", "tanh", "tanh"], [hidden, cell]
    return _layer(net, run, defaults, x, weights, recurrent, bias, lengths, initial, **options)

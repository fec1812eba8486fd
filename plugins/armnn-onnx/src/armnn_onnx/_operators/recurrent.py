"""LSTM, GRU and RNN. A plain LSTM is a core operator; the others are unrolled over time."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_onnx._operators import elementwise
from armnn_onnx._operators.context import Context, choose
from armnn_onnx._operators.registry import translates

_Activation: TypeAlias = Callable[[Tensor], Tensor]
_States: TypeAlias = Sequence[Tensor]  # The hidden state comes first.

# Each function, with the defaults of the parameters that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], dict[str, float]]] = {
    "relu": (Context.relu, {}),
    "tanh": (Context.tanh, {}),
    "sigmoid": (Context.sigmoid, {}),
    "softplus": (lambda net, x: net.unary(ops.UnaryKind.SOFTPLUS, x), {}),
    "softsign": (lambda net, x: net.divide(x, net.add(net.absolute(x), 1)), {}),
    "elu": (elementwise.elu, {"alpha": 1.0}),
    "leakyrelu": (elementwise.leaky_relu, {"alpha": 0.01}),
    "thresholdedrelu": (lambda net, x, alpha: net.where(net.less(alpha, x), x, 0), {"alpha": 1.0}),
    "hardsigmoid": (elementwise.hard_sigmoid, {"alpha": 0.2, "beta": 0.5}),
    "affine": (
        lambda net, x, alpha, beta: net.add(net.multiply(x, alpha), beta),
        {"alpha": 1.0, "beta": 0.0},
    ),
    "scaledtanh": (
        lambda net, x, alpha, beta: net.multiply(net.tanh(net.multiply(x, beta)), alpha),
        {"alpha": 1.0, "beta": 1.0},
    ),
}


@attrs.frozen
class _Direction:
    """One pass over the sequence: x [T, B, I], and the parameters without their first axis."""

    net: Context
    index: int
    backwards: bool
    x: Tensor
    weights: Tensor
    recurrent: Tensor
    bias: Tensor
    recurrent_bias: Tensor
    lengths: Tensor | None
    activations: Sequence[_Activation]
    clip: float | None
    plain: bool  # Whether the activations and the clip are the defaults.

    def activate(self, which: int, x: Tensor) -> Tensor:
        clipped = x if self.clip is None else self.net.clamp(x, -self.clip, self.clip)
        return self.activations[which](clipped)

    def feedback(self, hidden: Tensor) -> Tensor:
        return self.net.fully_connected(hidden, self.recurrent, self.recurrent_bias)

    def gates(self, x: Tensor, count: int, axis: int = -1) -> list[Tensor]:
        return self.net.split(x, [x.shape[axis] // count] * count, axis)

    def unroll(self, states: _States, step: Callable[..., _States]) -> _States:
        """Every hidden state and the last states, from `step(projected input, *states)`."""
        net = self.net
        projected = net.unstack(net.fully_connected(self.x, self.weights, self.bias))
        outputs = {}
        for time in range(len(projected))[:: -1 if self.backwards else 1]:
            new = step(projected[time], *states)
            outputs[time] = new[0]
            if self.lengths:
                live = net.less(time, net.unsqueeze(self.lengths, 1))
                outputs[time] = net.where(live, new[0], 0)
                new = [net.where(live, *pair) for pair in zip(new, states, strict=True)]
            states = new
        if self.lengths:
            started = net.less(0, net.unsqueeze(self.lengths, 1))
            states = [net.where(started, state, 0) for state in states]
        return [net.stack([outputs[time] for time in sorted(outputs)]), *states]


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
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    output_sequence: int = 1,  # Until opset 7 it said whether the first output is used.
) -> list[Tensor]:
    """What the three share: directions, layouts and defaults."""
    ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    passes = choose("direction", direction, ways)
    refuse_if({x.rank, weights.rank, recurrent.rank} != {3}, "X, W and R must have 3 dimensions")
    refuse_if(weights.shape[0] != len(passes), f"the weights do not fit direction {direction}")
    x = net.move_axis(x, 1, 0) if layout else x
    (steps, batch, _), (_, gates, units) = x.shape, recurrent.shape
    refuse_if(hidden_size not in (None, units), f"the weights are not for {hidden_size} units")
    refuse_if(steps == 0, "the sequence is empty")
    if lengths and lengths.is_constant and np.all(lengths.value == steps):
        lengths = None
    bias = bias or net.full((len(passes), 2 * gates), 0, x.dtype)
    zeros = net.full((len(passes), batch, units), 0, x.dtype)
    states = [net.unstack(state, layout) if state else net.unstack(zeros) for state in initial]
    names = [name.lower() for name in activations] or defaults * len(passes)
    refuse_if(len(names) < len(defaults) * len(passes), "there are too few activations")
    functions = list(_activations(net, names, activation_alpha, activation_beta))
    plain = clip is None and names == defaults * len(passes)
    results = []
    for index, backwards in enumerate(passes):
        w, r, b = (net.unstack(parameter)[index] for parameter in (weights, recurrent, bias))
        own_bias, recurrent_bias = net.split(b, [gates, gates], 0)
        own = functions[index * len(defaults) :]
        way = _Direction(
            net, index, backwards, x, w, r, own_bias, recurrent_bias, lengths, own, clip, plain
        )
        results.append(run(way, [state[index] for state in states]))
    sequences, *finals = zip(*results, strict=True)
    sequence = net.move_axis(net.stack(sequences, 1), 2, 0 if layout else 2)
    return [sequence, *(net.stack(final, layout) for final in finals)]


def _activations(
    net: Context, names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> Iterator[_Activation]:
    supplies = {"alpha": iter(alphas), "beta": iter(betas)}
    for name in names:
        function, defaults = choose("activation", name, _ACTIVATIONS)
        parameters = {key: next(supplies[key], default) for key, default in defaults.items()}
        yield functools.partial(function, net, **parameters)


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
    def run(way: _Direction, states: _States) -> _States:
        return way.unroll(states, lambda x, h: [way.activate(0, net.add(x, way.feedback(h)))])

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
    def run(way: _Direction, states: _States) -> _States:
        candidate_layer = way.gates(way.recurrent, 3, 0)[2], way.gates(way.recurrent_bias, 3)[2]

        def step(x: Tensor, h: Tensor) -> _States:
            fed, fed_back = way.gates(x, 3), way.gates(way.feedback(h), 3)
            update, reset = (way.activate(0, net.add(fed[i], fed_back[i])) for i in (0, 1))
            if linear_before_reset:
                memory = net.multiply(reset, fed_back[2])
            else:
                memory = net.fully_connected(net.multiply(reset, h), *candidate_layer)
            candidate = way.activate(1, net.add(fed[2], memory))
            return [net.add(candidate, net.multiply(update, net.subtract(h, candidate)))]

        return way.unroll(states, step)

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
    def run(way: _Direction, states: _States) -> _States:
        if way.plain and not (way.lengths or peepholes or input_forget):
            return _plain_lstm(way, states)
        peeps = way.gates(net.unstack(peepholes)[way.index], 3) if peepholes else None

        def gate(x: Tensor, which: int, c: Tensor) -> Tensor:
            return way.activate(0, net.add(x, net.multiply(peeps[which], c)) if peeps else x)

        def step(x: Tensor, h: Tensor, c: Tensor) -> _States:
            i, o, f, g = way.gates(net.add(x, way.feedback(h)), 4)
            i = gate(i, 0, c)
            f = net.subtract(1, i) if input_forget else gate(f, 2, c)
            c = net.add(net.multiply(f, c), net.multiply(i, way.activate(1, g)))
            return [net.multiply(gate(o, 1, c), way.activations[2](c)), c]

        return way.unroll(states, step)

    defaults, initial = ["sigmoid", "tanh", "tanh"], [hidden, cell]
    return _layer(net, run, defaults, x, weights, recurrent, bias, lengths, initial, **options)


def _plain_lstm(way: _Direction, states: _States) -> _States:
    net = way.net

    def in_core_order(parameter: Tensor) -> Tensor:
        i, o, f, g = way.gates(parameter, 4, 0)
        return net.concat([i, f, g, o], 0)

    bias = net.add(way.bias, way.recurrent_bias)
    parameters = map(in_core_order, (way.weights, way.recurrent, bias))
    x = net.flip(way.x, 0, way.backwards)
    sequence, *finals = net.apply_many(ops.Lstm(), x, *parameters, *states)
    return [net.flip(sequence, 0, way.backwards), *finals]

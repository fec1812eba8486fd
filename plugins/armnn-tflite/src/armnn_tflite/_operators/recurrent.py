"""Simple recurrent layers, and what they share with LSTMs. Sequences are time-major inside."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.hybrid import float_weights, rounding
from armnn_tflite._operators.linear import bias_or_zeros, dense
from armnn_tflite._operators.lowering import lowers

Feed: TypeAlias = tuple[Tensor, Tensor]  # A sequence, and the weights that it goes through.


def swap_time(net: Context, x: Tensor) -> Tensor:
    """From the file's order of time and batch to ours, or back."""
    refuse_if(x.rank != 3, "a sequence must have 3 dimensions")
    return x if net.options.time_major else net.transpose(x, (1, 0, 2))


def directed_inputs(
    net: Context, x: Tensor, auxiliary: Tensor | None, is_weighted: bool
) -> tuple[list[Tensor], list[Tensor]]:
    """The sequences of the forward and the backward pass.

    An auxiliary input with no weights of its own is the output of an earlier backward pass.
    """
    forward = backward = [x, auxiliary] if auxiliary and is_weighted else [x]
    if auxiliary and not is_weighted:
        backward = [auxiliary]
    return (
        [swap_time(net, each) for each in forward],
        [net.flip(swap_time(net, each), 0) for each in backward],
    )


def directed_outputs(net: Context, forward: Tensor, backward: Tensor) -> list[Tensor]:
    outputs = [swap_time(net, forward), swap_time(net, net.flip(backward, 0))]
    return [net.concat(outputs, -1)] if net.options.merge else outputs


def feed_forward(net: Context, feeds: Sequence[Feed], bias: Tensor | None) -> Tensor:
    """The part of every moment's sum that does not wait for the moment before."""
    total = dense(net, *feeds[0], bias)
    for feed in feeds[1:]:
        total = net.add(total, dense(net, *feed))
    return total


def _rnn(
    net: Context, feeds: Sequence[Feed], recurrent: Tensor, bias: Tensor, hidden: Tensor
) -> tuple[Tensor, ...]:
    op = ops.Rnn(net.activation, rounding(net, hidden, recurrent))
    fed, always = feed_forward(net, feeds, bias), net.zeros((0,), np.bool_)
    return net.apply_many(op, fed, always, hidden, float_weights(net, recurrent))


@lowers("RNN", state=(4,))
def rnn(
    net: Context, x: Tensor, weights: Tensor, recurrent: Tensor, bias: Tensor, hidden: Tensor
) -> tuple[Tensor, Tensor]:
    _, hidden = _rnn(net, [(net.reshape(x, (1, *x.shape)), weights)], recurrent, bias, hidden)
    return hidden, hidden


@lowers("UNIDIRECTIONAL_SEQUENCE_RNN", state=(4,))
def sequence_rnn(
    net: Context, x: Tensor, weights: Tensor, recurrent: Tensor, bias: Tensor, hidden: Tensor
) -> tuple[Tensor, Tensor]:
    sequence, hidden = _rnn(net, [(swap_time(net, x), weights)], recurrent, bias, hidden)
    return swap_time(net, sequence), hidden


@lowers("BIDIRECTIONAL_SEQUENCE_RNN", state=(4, 8))
def bidirectional_rnn(net: Context, x: Tensor, *inputs: Tensor) -> list[Tensor]:
    auxiliary, *auxiliary_weights = inputs[8:]
    sequences = directed_inputs(net, x, auxiliary, is_weighted=any(auxiliary_weights))
    passes = []
    for fed, (weights, *others), extra in zip(
        sequences, (inputs[:4], inputs[4:8]), auxiliary_weights, strict=True
    ):
        passes.append(_rnn(net, list(zip(fed, (weights, extra), strict=False)), *others))
    outputs, states = zip(*passes, strict=True)
    return [*directed_outputs(net, *outputs), *states]


@lowers("SVDF", state=(4,))
def svdf(
    net: Context, x: Tensor, features: Tensor, taps: Tensor, bias: Tensor | None, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Each filter keeps its last few features. A unit weighs those of `rank` filters."""
    (filters, memory), batch = taps.shape, x.shape[0]
    units = filters // net.options.rank
    if x.quantization:
        inputs = net.widen(x), features, net.zeros((filters,), np.int32)
        newest = net.apply(ops.FullyConnected(), *inputs, quantization=state.quantization)
    else:
        newest, taps = dense(net, x, features), net.dequantize(taps)
    older = net.take(net.reshape(state, (batch, filters, memory)), 2, 1, None)
    history = net.concat([older, net.reshape(newest, (batch, filters, 1))], 2)
    image, taps = net.reshape(history, (batch, 1, 1, -1)), net.reshape(taps, (units, 1, 1, -1))
    bias = bias_or_zeros(net, image, taps, bias)
    output = net.reshape(net.finish(ops.Conv2d(groups=units), image, taps, bias), (batch, units))
    # The integer kernel ignores its activation.
    return output if x.quantization else net.activate(output), net.reshape(history, state.shape)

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
    """The part of every step's sum that does not wait for the step before."""
    total = dense(net, *feeds[0], bias)
    for feed in feeds[1:]:
        total = net.add(total, dense(net, *feed))
    return total


def no_step_mask(net: Context) -> Tensor:
    """The empty mask by which a recurrent operator knows that every sequence is whole."""
    return net.zeros((0,), np.bool_)


def _rnn(
    net: Context, feeds: Sequence[Feed], recurrent: Tensor, bias: Tensor, hidden: Tensor
) -> tuple[Tensor, ...]:
    op = ops.Rnn(net.activation, rounding(net, hidden, recurrent))
    fed = feed_forward(net, feeds, bias)
    return net.apply_many(op, fed, no_step_mask(net), hidden, float_weights(net, recurrent))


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
    layers = inputs[:4], inputs[4:8]
    passes = []
    for fed, layer, extra in zip(sequences, layers, auxiliary_weights, strict=True):
        weights, recurrent, bias, hidden = layer
        feeds = list(zip(fed, (weights, extra), strict=False))
        passes.append(_rnn(net, feeds, recurrent, bias, hidden))
    outputs, states = zip(*passes, strict=True)
    return [*directed_outputs(net, *outputs), *states]


@lowers("SVDF", state=(4,))
def svdf(
    net: Context, x: Tensor, features: Tensor, taps: Tensor, bias: Tensor | None, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Each filter keeps its last few features. A unit weighs those of `rank` filters."""
    batch = x.shape[0]
    filters, memory = taps.shape
    units = filters // net.options.rank
    if x.quantization:
        inputs = net.widen(x), features, net.zeros((filters,), np.int32)
        newest = net.apply(ops.FullyConnected(), *inputs, quantization=state.quantization)
    else:
        newest = dense(net, x, features)
        taps = net.dequantize(taps)
    older = net.take(net.reshape(state, (batch, filters, memory)), 2, 1, None)
    history = net.concat([older, net.reshape(newest, (batch, filters, 1))], 2)
    # The weighing is a 1x1 convolution, with a group for each unit.
    image = net.reshape(history, (batch, 1, 1, -1))
    taps = net.reshape(taps, (units, 1, 1, -1))
    bias = bias_or_zeros(net, image, taps, bias)
    output = net.to_output(ops.Conv2d(groups=units), image, taps, bias)
    output = net.reshape(output, (batch, units))
    if not x.quantization:  # LiteRT's integer kernel ignores the activation.
        output = net.activate(output)
    return output, net.reshape(history, state.shape)

"""Simple recurrent layers, and what they share with LSTMs. Sequences are time-major inside."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_tflite._operators.hybrid import float_weights, rounding
from armnn_tflite._operators.linear import bias_or_zeros, dense
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step

Feed: TypeAlias = tuple[Tensor, Tensor]  # A sequence, and the weights that it goes through.


def swap_time(step: Step, x: Tensor) -> Tensor:
    """From the file's order of time and batch to ours, or back."""
    refuse_if(x.rank != 3, "a sequence must have 3 dimensions")
    return x if step.options.time_major else step.transpose(x, (1, 0, 2))


def directed_inputs(
    step: Step, x: Tensor, auxiliary: Tensor | None, is_weighted: bool
) -> tuple[list[Tensor], list[Tensor]]:
    """The sequences of the forward and the backward pass.

    An auxiliary input with no weights of its own is the output of an earlier backward pass.
    """
    forward = backward = [x, auxiliary] if auxiliary and is_weighted else [x]
    if auxiliary and not is_weighted:
        backward = [auxiliary]
    return (
        [swap_time(step, each) for each in forward],
        [step.flip(swap_time(step, each), 0) for each in backward],
    )


def directed_outputs(step: Step, forward: Tensor, backward: Tensor) -> list[Tensor]:
    outputs = [swap_time(step, forward), swap_time(step, step.flip(backward, 0))]
    return [step.concat(outputs, -1)] if step.options.merge else outputs


def feed_forward(step: Step, feeds: Sequence[Feed], bias: Tensor | None) -> Tensor:
    """The part of every moment's sum that does not wait for the moment before."""
    total = dense(step, *feeds[0], bias)
    for feed in feeds[1:]:
        total = step.add(total, dense(step, *feed))
    return total


def _rnn(
    step: Step, feeds: Sequence[Feed], recurrent: Tensor, bias: Tensor, hidden: Tensor
) -> tuple[Tensor, ...]:
    op = ops.Rnn(step.activation, rounding(step, hidden, recurrent))
    fed, always = feed_forward(step, feeds, bias), step.zeros((0,), np.bool_)
    return step.apply_many(op, fed, always, hidden, float_weights(step, recurrent))


@lowers("RNN", state=(4,))
def rnn(
    step: Step, x: Tensor, weights: Tensor, recurrent: Tensor, bias: Tensor, hidden: Tensor
) -> tuple[Tensor, Tensor]:
    _, hidden = _rnn(step, [(step.reshape(x, (1, *x.shape)), weights)], recurrent, bias, hidden)
    return hidden, hidden


@lowers("UNIDIRECTIONAL_SEQUENCE_RNN", state=(4,))
def sequence_rnn(
    step: Step, x: Tensor, weights: Tensor, recurrent: Tensor, bias: Tensor, hidden: Tensor
) -> tuple[Tensor, Tensor]:
    sequence, hidden = _rnn(step, [(swap_time(step, x), weights)], recurrent, bias, hidden)
    return swap_time(step, sequence), hidden


@lowers("BIDIRECTIONAL_SEQUENCE_RNN", state=(4, 8))
def bidirectional_rnn(step: Step, x: Tensor, *inputs: Tensor) -> list[Tensor]:
    auxiliary, *auxiliary_weights = inputs[8:]
    sequences = directed_inputs(step, x, auxiliary, is_weighted=any(auxiliary_weights))
    passes = []
    for fed, (weights, *others), extra in zip(
        sequences, (inputs[:4], inputs[4:8]), auxiliary_weights, strict=True
    ):
        passes.append(_rnn(step, list(zip(fed, (weights, extra), strict=False)), *others))
    outputs, states = zip(*passes, strict=True)
    return [*directed_outputs(step, *outputs), *states]


@lowers("SVDF", state=(4,))
def svdf(
    step: Step, x: Tensor, features: Tensor, taps: Tensor, bias: Tensor | None, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Each filter keeps its last few features. A unit weighs those of `rank` filters."""
    (filters, memory), batch = taps.shape, x.shape[0]
    units = filters // step.options.rank
    if x.quantization:
        inputs = step.widen(x), features, step.zeros((filters,), np.int32)
        newest = step.apply(ops.FullyConnected(), *inputs, quantization=state.quantization)
    else:
        newest, taps = dense(step, x, features), step.dequantize(taps)
    older = step.take(step.reshape(state, (batch, filters, memory)), 2, 1, None)
    history = step.concat([older, step.reshape(newest, (batch, filters, 1))], 2)
    image, taps = step.reshape(history, (batch, 1, 1, -1)), step.reshape(taps, (units, 1, 1, -1))
    bias = bias_or_zeros(step, image, taps, bias)
    output = step.reshape(step.finish(ops.Conv2d(groups=units), image, taps, bias), (batch, units))
    # The integer kernel ignores its activation.
    return output if x.quantization else step.activate(output), step.reshape(history, state.shape)

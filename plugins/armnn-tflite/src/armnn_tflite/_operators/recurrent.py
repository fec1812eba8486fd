"""Simple recurrent layers, and what they share with LSTMs. Sequences are time-major inside."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from armnn import ops
from armnn.fixed_point import scale_of, zero_point_of
from armnn.graph import Quantization, Tensor, refuse_if
from armnn_tflite._operators.linear import bias_or_zeros, dense
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step

Feed: TypeAlias = tuple[Tensor, Tensor]  # A sequence, and the weights that it goes through.


def swap_time(step: Step, x: Tensor) -> Tensor:
    """From the file's order of time and batch to ours, or back."""
    refuse_if(x.rank != 3, "a sequence must have 3 dimensions")
    return x if step.options.time_major else step.transpose(x, 1, 0, 2)


def reverse_time(step: Step, x: Tensor) -> Tensor:
    return step.slice(x, 0, None, None, -1)


def unroll(step: Step, x: Tensor, advance: Callable[[Tensor], Tensor]) -> Tensor:
    """Stack what `advance` makes of each moment of `x`."""
    refuse_if(x.shape[0] == 0, "the sequence is empty")
    step.network.limits.check("loop_trips", x.shape[0], step.name)
    moments = (step.slice(x, 0, time, time + 1) for time in range(x.shape[0]))
    results = [advance(step.reshape(moment, x.shape[1:])) for moment in moments]
    return step.network.concat([step.reshape(each, (1, *each.shape)) for each in results], 0)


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
        [reverse_time(step, swap_time(step, each)) for each in backward],
    )


def directed_outputs(step: Step, forward: Tensor, backward: Tensor) -> list[Tensor]:
    outputs = [swap_time(step, forward), swap_time(step, reverse_time(step, backward))]
    return [step.network.concat(outputs, -1)] if step.options.merge else outputs


def feed_forward(step: Step, feeds: Sequence[Feed], bias: Tensor | None) -> Tensor:
    """The part of every moment's sum that does not wait for the moment before."""
    total = dense(step, *feeds[0], bias)
    for feed in feeds[1:]:
        total = step.network.add(total, dense(step, *feed))
    return total


def _rnn(
    step: Step, feeds: Sequence[Feed], recurrent: Tensor, bias: Tensor, hidden: Tensor
) -> tuple[Tensor, Tensor]:
    def advance(fed: Tensor) -> Tensor:
        nonlocal hidden
        hidden = step.activate(step.network.add(fed, dense(step, hidden, recurrent)))
        return hidden

    sequence = unroll(step, feed_forward(step, feeds, bias), advance)
    return sequence, hidden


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
    newest = _svdf_features(step, x, features, state)
    older = step.slice(step.reshape(state, (batch, filters, memory)), 2, 1, None)
    history = step.network.concat([older, step.reshape(newest, (batch, filters, 1))], 2)

    image, taps = step.reshape(history, (batch, 1, 1, -1)), step.reshape(taps, (units, 1, 1, -1))
    if x.quantization:
        image, taps = _on_unit_scale(step, image, taps, step.output)
        unit = Quantization(1, zero_point_of(step.output))
        bias = bias or step.zeros((units,), np.int32)
        sums = step.network.apply(ops.Conv2d(groups=units), image, taps, bias, quantization=unit)
        output = step.narrow(sums, x.dtype)
    else:
        taps = step.dequantize(taps)
        bias = bias_or_zeros(step, image, taps, bias)
        output = step.activate(step.apply(ops.Conv2d(groups=units), image, taps, bias))
    return step.reshape(output, (batch, units)), step.reshape(history, state.shape)


def _svdf_features(step: Step, x: Tensor, weights: Tensor, state: Tensor) -> Tensor:
    if not x.quantization:
        return dense(step, x, weights)
    x, weights = _on_unit_scale(step, step.widen(x), weights, state)
    bias = step.zeros(weights.shape[:1], np.int32)
    sums = step.network.apply(ops.FullyConnected(), x, weights, bias, quantization=Quantization(1))
    return step.relabel(sums, state.quantization)


def _on_unit_scale(step: Step, x: Tensor, weights: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
    """Give the weights the whole factor to `result`'s scale, worked out in float32 as by LiteRT."""
    factor = scale_of(x) * scale_of(weights) / scale_of(result)
    x = step.relabel(x, Quantization(1, zero_point_of(x)))
    return x, step.relabel(weights, Quantization(factor))

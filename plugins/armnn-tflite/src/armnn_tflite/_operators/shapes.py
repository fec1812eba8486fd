"""Operators that ask about shapes, change them, or make tensors from them."""

import numpy as np

from armnn.graph import Tensor, broadcast, refuse_if
from armnn.network import integer, integers
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step


@lowers("SHAPE")
def shape(step: Step, x: Tensor) -> Tensor:
    return step.sizes(x.shape, step.output.dtype)


@lowers("RANK")
def rank(step: Step, x: Tensor) -> Tensor:
    return step.constant(x.rank, np.int32)


@lowers("BROADCAST_ARGS")
def broadcast_args(step: Step, first: Tensor, second: Tensor) -> Tensor:
    return step.sizes(broadcast(tuple(integers(first)), tuple(integers(second))), first.dtype)


@lowers("RESHAPE")
def reshape(step: Step, x: Tensor, shape: Tensor | None = None) -> Tensor:
    if shape is not None and shape.rank == 1 and shape.dtype.kind == "i":
        return step.reshape(x, integers(shape))
    # Early converters kept the shape in the options, and wrote a scalar's as [0].
    return step.reshape(x, () if step.options.shape == (0,) else step.options.shape)


@lowers("SQUEEZE")
def squeeze(step: Step, x: Tensor) -> Tensor:
    return step.squeeze(x, *step.options.axes)


@lowers("EXPAND_DIMS")
def expand_dims(step: Step, x: Tensor, axis: Tensor) -> Tensor:
    return step.unsqueeze(x, integer(axis))


@lowers("BROADCAST_TO")
def broadcast_to(step: Step, x: Tensor, shape: Tensor) -> Tensor:
    return step.broadcast(x, integers(shape))


@lowers("FILL")
def fill(step: Step, shape: Tensor, value: Tensor) -> Tensor:
    return step.broadcast(step.reshape(value, ()), integers(shape))


@lowers("ZEROS_LIKE")
def zeros_like(step: Step, x: Tensor) -> Tensor:
    return step.zeros(x.shape, x.dtype)


@lowers("RANGE", search=(Step.count_range, 1))
def range_(step: Step, start: Tensor, limit: Tensor, delta: Tensor, count: Tensor) -> Tensor:
    refuse_if(integer(count) < 0, "its steps lead away from its limit")
    return step.progression(start, delta, integer(count))

"""Operators that ask about shapes, change them, or make tensors from them."""

import numpy as np

from armnn.graph import Tensor, broadcast, refuse_if
from armnn.network import integer, integers
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.lowering import lowers


@lowers("SHAPE")
def shape(net: Context, x: Tensor) -> Tensor:
    return net.sizes(x.shape, net.output.dtype)


@lowers("RANK")
def rank(net: Context, x: Tensor) -> Tensor:
    return net.constant(x.rank, np.int32)


@lowers("BROADCAST_ARGS")
def broadcast_args(net: Context, first: Tensor, second: Tensor) -> Tensor:
    return net.sizes(broadcast(tuple(integers(first)), tuple(integers(second))), first.dtype)


@lowers("RESHAPE")
def reshape(net: Context, x: Tensor, shape: Tensor | None = None) -> Tensor:
    if shape is not None and shape.rank == 1 and shape.dtype.kind == "i":
        return net.reshape(x, integers(shape))
    # Early converters kept the shape in the options, and wrote a scalar's as [0].
    return net.reshape(x, () if net.options.shape == (0,) else net.options.shape)


@lowers("SQUEEZE")
def squeeze(net: Context, x: Tensor) -> Tensor:
    return net.squeeze(x, *net.options.axes)


@lowers("EXPAND_DIMS")
def expand_dims(net: Context, x: Tensor, axis: Tensor) -> Tensor:
    return net.unsqueeze(x, integer(axis))


@lowers("BROADCAST_TO")
def broadcast_to(net: Context, x: Tensor, shape: Tensor) -> Tensor:
    return net.broadcast(x, integers(shape))


@lowers("FILL")
def fill(net: Context, shape: Tensor, value: Tensor) -> Tensor:
    return net.broadcast(net.reshape(value, ()), integers(shape))


@lowers("ZEROS_LIKE")
def zeros_like(net: Context, x: Tensor) -> Tensor:
    return net.zeros(x.shape, x.dtype)


@lowers("RANGE", search=(Context.count_range, 1))
def range_(net: Context, start: Tensor, limit: Tensor, delta: Tensor, count: Tensor) -> Tensor:
    refuse_if(integer(count) < 0, "its steps lead away from its limit")
    return net.progression(start, delta, integer(count))

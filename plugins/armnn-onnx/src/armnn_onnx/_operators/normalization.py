"""Normalisations. RMS and group ones come from the specification's functions."""

import math
from collections.abc import Iterable

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor, broadcast, positive_axis, refuse_if
from armnn.network import images
from armnn.ops import ReduceKind, UnaryKind
from armnn_onnx._dtypes import numpy_dtype
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.reduction import l1_norm, l2_norm
from armnn_onnx._operators.registry import translates


def _moments(net: Context, x: Tensor, axes: Iterable[int]) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, `x` less the mean, and the variance."""
    axes = tuple(axes)
    mean = net.reduce(ReduceKind.MEAN, x, axes, keep_dims=True)
    # With a subtraction of its own, the centred tensor is never stored.
    squares = net.binary(ops.BinaryKind.SQUARED_DIFFERENCE, x, mean)
    return mean, net.subtract(x, mean), net.reduce(ReduceKind.MEAN, squares, axes, keep_dims=True)


def _inverse_deviation(net: Context, variance: Tensor, epsilon: float) -> Tensor:
    return net.unary(UnaryKind.RSQRT, net.add(variance, epsilon))


def _at_least_float32(net: Context, x: Tensor) -> Tensor:
    return net.cast(x, np.promote_types(x.dtype, np.float32))


def _per_channel(net: Context, x: Tensor, values: Tensor) -> Tensor:
    channels = x.shape[1] if x.rank > 1 else 1
    refuse_if(values.shape != (channels,), f"{values} must have one value for each channel")
    return net.along(values, min(1, x.rank - 1), x.rank)


@translates("BatchNormalization")
def batch_normalization(
    net: Context,
    x: Tensor,
    gain: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Tensor]:
    wide = _at_least_float32(net, x)
    running = []
    if training_mode:
        batch_mean, _, batch_variance = _moments(net, wide, {*range(x.rank)} - {1})
        fresh = [net.reshape(moment, mean.shape) for moment in (batch_mean, batch_variance)]
        for old, new in zip((mean, variance), fresh, strict=True):
            step = net.multiply(net.cast(new, old.dtype), 1 - momentum)
            running.append(net.add(net.multiply(old, momentum), step))
        mean, variance = fresh
    gain, bias, mean, variance = (net.cast(p, wide.dtype) for p in (gain, bias, mean, variance))
    scale = net.multiply(gain, _inverse_deviation(net, variance, epsilon))
    shift = net.subtract(bias, net.multiply(mean, scale))
    if spatial:
        scale, shift = _per_channel(net, x, scale), _per_channel(net, x, shift)
    return [net.cast(net.add(net.multiply(wide, scale), shift), x.dtype), *running]


@translates("InstanceNormalization")
def instance_normalization(
    net: Context, x: Tensor, gain: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    wide = _at_least_float32(net, x)
    gain, bias = (_per_channel(net, x, net.cast(p, wide.dtype)) for p in (gain, bias))
    _, centred, variance = _moments(net, wide, range(2, x.rank))
    scale = net.multiply(_inverse_deviation(net, variance, epsilon), gain)
    return net.cast(net.add(net.multiply(centred, scale), bias), x.dtype)


@translates("LayerNormalization")
def layer_normalization(
    net: Context,
    x: Tensor,
    gain: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Tensor]:
    axis, stash = positive_axis(axis, x.rank), numpy_dtype(stash_type)
    wide = net.cast(x, np.promote_types(x.dtype, stash))
    gain, bias = (net.cast(p or net.constant(0), wide.dtype) for p in (gain, bias))
    refuse_if(broadcast(x.shape, gain.shape, bias.shape) != x.shape, "gain and bias do not fit")
    width = math.prod(x.shape[axis:])
    rows = net.reshape(wide, (*x.shape[:axis], width))
    plain = net.full((width,), 1, wide.dtype), net.full((width,), 0, wide.dtype)
    # A pass folds the gain and the bias in, if they are the same for every row.
    normal = net.reshape(net.apply(ops.LayerNorm(epsilon), rows, *plain), x.shape)
    result = net.cast(net.add(net.multiply(normal, gain), bias), x.dtype)
    if net.outputs == 1:
        return [result]
    mean, _, variance = _moments(net, net.cast(x, stash), range(axis, x.rank))
    return [result, mean, _inverse_deviation(net, variance, epsilon)]


@translates("LpNormalization")
def lp_normalization(net: Context, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    if p not in (1, 2):
        raise UnsupportedError(f"p must be 1 or 2, not {p}")
    norm = (l1_norm if p == 1 else l2_norm)(net, x, [axis])
    return net.divide(x, net.where(net.equal(norm, 0), 1, norm))


@translates("LRN")
def local_response_normalization(
    net: Context,
    x: Tensor,
    *,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    bias: float = 1.0,
) -> Tensor:
    refuse_if(x.rank < 2, "the input must have channels")
    x = net.channels_last(x)
    mean = images.local_mean_square(net, x, (size - 1) // 2, size // 2)
    damping = net.power(net.add(net.multiply(mean, alpha), bias), -beta)
    return net.channels_first(net.multiply(x, damping))


@translates("MeanVarianceNormalization")
def mean_variance_normalization(
    net: Context, x: Tensor, *, axes: Iterable[int] = (0, 2, 3), epsilon: float = 1e-9
) -> Tensor:
    """The specification's own function has a float32 epsilon, and so fails for other types."""
    _, centred, variance = _moments(net, _at_least_float32(net, x), tuple(axes) or range(x.rank))
    return net.cast(net.divide(centred, net.add(net.sqrt(variance), epsilon)), x.dtype)

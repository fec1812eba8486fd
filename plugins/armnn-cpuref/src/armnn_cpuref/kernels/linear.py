"""Matrix products."""

import math
from typing import cast

import numpy as np

from armnn import ops
from armnn.fixed_point import round_away
from armnn.graph import Array, Node, Quantization
from armnn_cpuref.kernels.elementwise import clamped
from armnn_cpuref.registry import if_quantized, kernel, never


def if_input_quantized(node: Node) -> str | None:
    """For layers that compute on floats, whatever their weights are stored as."""
    return if_quantized(node) if node.inputs[0].quantization else None


def real_weights(node: Node, weights: Array) -> Array:
    if (quantization := node.inputs[1].quantization) is None:
        return weights
    scales, zero_points = quantization.arrays(weights.ndim)
    return np.asarray((weights - zero_points).astype(np.float32) * scales)


def _rows(x: Array) -> Array:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


@kernel(ops.FullyConnected, declines=if_input_quantized)
def fully_connected(node: Node, x: Array, weights: Array, bias: Array) -> Array:
    sums = _rows(x) @ real_weights(node, weights).T
    return clamped(sums + bias, cast(ops.FullyConnected, node.op).clamp)


@kernel(ops.MatMul)
def matmul(node: Node, a: Array, b: Array) -> Array:
    return np.asarray(a @ b)


@kernel(ops.DynamicFullyConnected, declines=never)
def dynamic_fully_connected(node: Node, x: Array, weights: Array, bias: Array) -> Array:
    low, high = np.minimum(x.min(), 0), np.maximum(x.max(), 0)
    scale = (high - low) / 255 or np.float32(1)  # A range of denormals may give 0 too.
    zero_point = np.clip(np.rint(-low / scale), 0, 255)
    steps = np.clip(np.rint(_rows(x) / scale) + zero_point, 0, 255) - zero_point
    scales, zero_points = cast(Quantization, node.inputs[1].quantization).arrays(2)
    # These sums are exact in float64, which BLAS multiplies far faster than NumPy does integers.
    sums = steps.astype(np.float64) @ (weights - zero_points.astype(np.float64)).T
    return np.asarray(sums.astype(np.float32) * (scale * scales.T) + bias)


@kernel(ops.RoundToBytes)
def round_to_bytes(node: Node, x: Array) -> Array:
    return rounded_to_bytes(cast(ops.RoundToBytes, node.op), x)


def rounded_to_bytes(op: ops.RoundToBytes, x: Array) -> Array:
    axes = tuple(range(op.first_axis, x.ndim))
    low = x.min(axes, keepdims=True, initial=0)
    high = x.max(axes, keepdims=True, initial=op.LEAST_RANGE)
    if not op.asymmetric:
        largest = np.maximum(high, -low)
        return np.asarray(round_away(x * (127 / largest)) * (largest / 127))
    scale = (high - low) / 255
    zero = round_away(-128 - low / scale)
    return np.asarray((round_away(x * (1 / scale) + zero).clip(-128, 127) - zero) * scale)

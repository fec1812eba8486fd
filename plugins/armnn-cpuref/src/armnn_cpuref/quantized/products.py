"""Convolutions and matrix products: exact sums of integer products, then a requantisation."""

import math
from typing import Any

import numpy as np

from armnn import fixed_point, ops
from armnn.fixed_point import Requantization
from armnn.graph import Array, Node
from armnn_cpuref.kernels.convolution import convolve, convolve_transposed
from armnn_cpuref.quantized.common import centred, quantized_kernel


def _factors(node: Node, x: Array, weights: Array, terms: int) -> tuple[Array, Array]:
    """As floats, which BLAS multiplies fast, and wide enough that a sum of `terms` is exact."""
    largest = terms << 8 * (x.itemsize + weights.itemsize)
    exact: Any = np.float32 if largest <= 2**24 else np.float64
    return centred(node.inputs[0], x, exact), centred(node.inputs[1], weights, exact)


@quantized_kernel(ops.Conv2d, ops.Conv3d, ops.TransposeConv2d, constants=fixed_point.requantization)
def convolution(
    node: Node, requantize: Requantization, x: Array, weights: Array, bias: Array
) -> Array:
    slide = convolve_transposed if isinstance(node.op, ops.TransposeConv2d) else convolve
    sums = slide(node, *_factors(node, x, weights, math.prod(weights.shape[1:])))
    return requantize(sums.astype(np.int64) + bias)


@quantized_kernel(ops.FullyConnected, constants=fixed_point.requantization)
def fully_connected(
    node: Node, requantize: Requantization, x: Array, weights: Array, bias: Array
) -> Array:
    x, weights = _factors(node, x, weights, weights.shape[1])
    return requantize(np.tensordot(x, weights, (-1, -1)).astype(np.int64) + bias)


@quantized_kernel(ops.MatMul, constants=fixed_point.requantization)
def matmul(node: Node, requantize: Requantization, a: Array, b: Array) -> Array:
    return requantize(np.matmul(*_factors(node, a, b, a.shape[-1])))

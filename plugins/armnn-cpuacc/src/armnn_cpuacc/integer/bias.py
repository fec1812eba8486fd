"""Whether the sums of a product, with its bias, fit in the 32 bits that the kernels have."""

from __future__ import annotations

import numpy as np

from armnn import fixed_point
from armnn.graph import Array, Node, Tensor

LARGEST_PRODUCT = 255 * 255
EXACT_DEPTH = 2**24 // LARGEST_PRODUCT  # A float32 holds a sum of this many products of bytes.
MOST_BYTES = 2**31 // 256  # An int32 holds a sum of this many.
TOO_LARGE = "its sums might not fit in 32 bits"


def surely_fits(weights: Tensor, largest_bias: int) -> bool:
    depth = weights.size // max(weights.shape[0], 1)
    return depth * LARGEST_PRODUCT + largest_bias < 2**31


def fitting_bias(node: Node) -> Array | None:
    """Return a bias that gives the node's results, and with which its sums fit in 32 bits.

    Quantisers give a dead channel a bias that nearly fills 32 bits. Its result is nearly always
    the same for any input, and stays so with a bias that is a little smaller.
    """
    _, weights, bias = node.inputs
    given = bias.value.astype(np.int64)
    if surely_fits(weights, int(np.abs(given, dtype=np.float64).max(initial=0))):
        return given
    _, zero_points = fixed_point.quantization_of(weights).arrays(weights.rank)
    reach = 255 * np.abs(weights.value - zero_points).reshape(len(given), -1).sum(1)
    moved = given.clip(reach + 1 - 2**31, 2**31 - 1 - reach)
    results = fixed_point.requantization(node)
    least, greatest = np.minimum(given, moved) - reach, np.maximum(given, moved) + reach
    is_same = (given == moved) | ((np.abs(given) <= 2**31) & (results(least) == results(greatest)))
    return moved if is_same.all() else None

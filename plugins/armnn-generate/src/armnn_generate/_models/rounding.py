"""Rounding a matrix to a few bits, with a scale for each block of a row."""

import functools

import numpy as np

from armnn import Network, ops
from armnn.graph import Array, Constant, Tensor

_BLOCK = 32


def rounded(
    network: Network, weights: Constant, bits: int
) -> tuple[ops.BlockDequantize, tuple[Tensor, Tensor, Tensor]]:
    """The operator that describes the rounded matrix, and its inputs.

    A block's largest weight, whatever its sign, takes the lowest code, which is furthest from 0.
    """
    (rows, width), middle = weights.shape, 2 ** (bits - 1)
    coding, shape = ops.BlockDequantize(bits, width), (rows, -(-width // _BLOCK))

    def blocks() -> Array:
        matrix = weights.read().astype(np.float32, copy=False)
        return np.pad(matrix, ((0, 0), (0, -width % _BLOCK))).reshape(*shape, _BLOCK)

    @functools.cache
    def scales() -> Array:
        real = blocks()
        largest = np.take_along_axis(real, np.abs(real).argmax(2, keepdims=True), 2)
        return np.asarray(largest[..., 0] / -middle, np.float16)

    def codes() -> Array:
        steps, scale = blocks(), scales()[..., None].astype(np.float32)
        steps /= np.where(scale == 0, 1, scale)
        steps += middle + 0.5
        levels = steps.clip(0, 2**bits - 1, out=steps).astype(np.uint8)
        return coding.pack(levels.reshape(rows, -1)[:, :width], _BLOCK)

    key = f"{weights.key} in {bits} bits"
    packed = Constant((*shape, _BLOCK * bits // 8), np.dtype(np.uint8), codes, f"codes of {key}")
    halves = Constant(shape, np.dtype(np.float16), scales, f"scales of {key}")
    floats = network.apply(ops.Cast(np.float32), network.constant(halves))
    return coding, (network.constant(packed), floats, network.constant(middle, np.float32))

"""Rounding a matrix to a few bits, with a scale for each block of a row."""

from collections.abc import Callable, Iterable

import numpy as np

from armnn import Network, ops
from armnn.graph import Array, Constant, Tensor
from armnn.sizes import ceil_div

_BLOCK = 32
_CHUNK = 1 << 16  # Weights at a time, so that they stay in the cache.


def rounded(
    network: Network, weights: Constant, slabs: Callable[[], Iterable[Array]], bits: int
) -> tuple[ops.BlockDequantize, tuple[Tensor, Tensor, Tensor]]:
    """The operator that describes the rounded matrix, and its inputs.

    `slabs` reads the weights' rows in turn.
    Rounding waits until a backend packs the codes, and only the scales are held after that.
    """
    rows, width = weights.shape
    coding = ops.BlockDequantize(bits, width)
    shape = (rows, ceil_div(width, _BLOCK))
    packed_shape = (*shape, _BLOCK * bits // 8)
    held: list[Array] = []

    def codes() -> Array:
        packed = np.empty(packed_shape, np.uint8)
        halves = np.empty(shape, np.float16)
        done = 0
        for slab in slabs():
            for chunk in np.array_split(slab, min(ceil_div(slab.size, _CHUNK), len(slab))):
                where = slice(done, done + len(chunk))
                done = where.stop
                packed[where], halves[where] = _round(coding, chunk)
        held[:] = [halves]
        return packed

    def scales() -> Array:
        if not held:
            codes()
        return held[0]

    key = f"{weights.key} in {bits} bits"
    packed = Constant(packed_shape, np.dtype(np.uint8), codes, f"codes of {key}")
    halves = Constant(shape, np.dtype(np.float16), scales, f"scales of {key}")
    floats = network.apply(ops.Cast(np.float32), network.constant(halves))
    return coding, (network.constant(packed), floats, network.constant(2 ** (bits - 1), np.float32))


def _round(coding: ops.BlockDequantize, matrix: Array) -> tuple[Array, Array]:
    """The codes and scales. A block's largest weight, whatever its sign, takes the lowest code.

    Scales fitted by least squares shrink the largest weights, and gave a worse perplexity.
    """
    rows, middle = len(matrix), 2 ** (coding.bits - 1)
    padded = np.pad(matrix, ((0, 0), (0, -coding.width % _BLOCK)))
    blocks = padded.reshape(-1, _BLOCK).T.astype(np.float32, "C")  # NumPy is fast along long rows.
    low, high = blocks.min(0), blocks.max(0)
    scales = (np.where(high > -low, high, low) / -middle).astype(np.float16)
    steps = np.rint(blocks / np.where(scales == 0, 1, scales).astype(np.float32))
    codes = (steps + middle).clip(0, 2 * middle - 1).astype(np.uint8).T.reshape(rows, -1)
    return coding.pack(codes[:, : coding.width], _BLOCK), scales.reshape(rows, -1)

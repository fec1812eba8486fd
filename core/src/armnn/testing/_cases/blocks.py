"""Block-quantised weights, and the cache of a decoder."""

from collections.abc import Iterator

import numpy as np

from armnn import ops
from armnn.testing._case import Case
from armnn.testing._cases.single import Fixed, Given, single


def cases() -> Iterator[Case]:
    nibbles, octets = ops.BlockDequantize(4, 96), ops.BlockDequantize(8, 75)
    tabled = ops.BlockDequantize(4, 96, np.sin(np.arange(16)).tolist())
    symmetric, asymmetric = _matrix(3, 16, zero_points=()), _matrix(2, 64, zero_points=(37, 2))
    for note, weights, matrix, rows in (
        ("4 bits, one row", nibbles, symmetric, (1,)),
        ("8 bits, a short last block", octets, asymmetric, (3, 5)),
        ("a table of levels", tabled, symmetric, (2,)),
    ):
        x = Given((*rows, weights.width))
        yield single(note, ops.BlockFullyConnected(weights), x, *matrix, Fixed((37,)))
    indices = Given((2, 5), "int64", within=(-37, 36))
    yield single("4 bits", ops.BlockGather(nibbles), indices, *symmetric)
    yield single("8 bits, a short last block", ops.BlockGather(octets), indices, *asymmetric)
    yield single("codes as input", octets, Given(*asymmetric[0]), *asymmetric[1:])
    starts = Given((2,), "int32", within=(0, 6))
    yield single("three tokens", ops.CacheUpdate(), Given((2, 3, 9, 20)), Given((2, 3, 60)), starts)


def _matrix(blocks: int, block_bytes: int, zero_points: tuple[int, ...]) -> list[Fixed]:
    codes = Fixed((37, blocks, block_bytes), "uint8", within=(0, 255))
    return [codes, Fixed((37, blocks), within=(-0.1, 0.1)), Fixed(zero_points, within=(4, 12))]

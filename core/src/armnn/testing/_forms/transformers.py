"""Attention, its cache, and block-quantised weights."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from armnn import ops
from armnn.testing._cases.single import Fixed, Given
from armnn.testing._forms.form import Form, Numbers

_QUERY, _KEYS = Given(("batch", "length", 48)), Given(("batch", "width", 48))
_BLOCKS, _BLOCK_SIZE, _ROWS = 3, 32, 21


def forms() -> Iterator[Form]:
    yield from _attention()
    yield from _blocks()


def _attention() -> Iterator[Form]:
    values: dict[str, Any] = {"heads": (6,), "scale": (0.1,)}
    yield Form("", ops.Attention(3, 0.25), lambda *_: (_QUERY, _KEYS, _KEYS), values=values)
    masks = Given(("batch", 1, "length", "width"), "bool"), Given((1, 1, "length", 1), "bool")
    yield Form(
        "masked",
        ops.GroupedAttention(3, 0.25, fills=(-9.0, -math.inf)),
        lambda *_: (_QUERY, _KEYS, _KEYS, *masks),
        values=values | {"fills": ((0.5, -math.inf), (-math.inf, -9.0)), "window": ()},
    )
    cache = Given(("batch", 2, "width", 8))
    yield Form(
        "causal",
        ops.GroupedAttention(6, 0.25, causal=True),
        lambda *_: (_QUERY, cache, cache),
        values={"heads": (), "scale": (0.1,), "window": (3,), "fills": (), "zero_nans": ()},
    )
    angles = Given((1, "length", 8))
    rotary = ops.RotaryEmbedding(4)
    yield Form("", rotary, lambda *_: (_QUERY, angles, angles), values={"heads": (3,)})
    new, starts = Given(("batch", "length", 16)), Given(("batch",), "int32", within=(0, 2))
    yield Form("", ops.CacheUpdate(), lambda *_: (cache, new, starts))


def _blocks() -> Iterator[Form]:
    width, levels = _BLOCKS * _BLOCK_SIZE, np.sin(np.arange(16)).tolist()
    usual = ops.BlockDequantize(4, width)
    yield Form(
        "",
        usual,
        lambda op, _: _matrix(op, Given),
        values={"bits": (8, 2), "width": (width - 5,), "levels": (levels,)},
    )
    others = [
        *(ops.BlockDequantize(bits, width) for bits in (8, 2)),
        ops.BlockDequantize(4, width - 5),
        ops.BlockDequantize(4, width, levels),
    ]
    # `may_round` only gives leave to be less exact.
    values = {"weights": others, "may_round": ()}
    yield Form("", ops.BlockFullyConnected(usual), _product, values=values)
    indices = Given(("batch", "length"), "int64", within=(-_ROWS, _ROWS - 1))
    yield Form(
        "",
        ops.BlockGather(usual),
        lambda op, _: (indices, *_matrix(op.table)),
        values={"table": others},
    )


def _matrix(op: ops.BlockDequantize, codes: type[Given] = Fixed) -> list[Given]:
    return [
        codes((_ROWS, _BLOCKS, _BLOCK_SIZE * op.bits // 8), "uint8", within=(0, 255)),
        Fixed((_ROWS, _BLOCKS), within=(-0.1, 0.1)),
        Fixed((), within=(1, 3), whole=True),
    ]


def _product(op: ops.BlockFullyConnected, numbers: Numbers) -> list[Given]:
    return [Given(("length", op.weights.width)), *_matrix(op.weights), Fixed((_ROWS,))]

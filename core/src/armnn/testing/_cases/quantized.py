"""Quantised operators, which must give the reference's very bits."""

from collections.abc import Iterator

import numpy as np

from armnn import ops
from armnn.graph import Operator, Quantization, Shape
from armnn.ops import BinaryKind, Rounding
from armnn.testing._case import Case
from armnn.testing._cases.single import Fixed, Given, single

_IMAGE = (2, 9, 11, 19)
_INT8 = Given(_IMAGE, "int8", Quantization(0.031, -7))
_UINT8 = Given(_IMAGE, "uint8", Quantization(0.031, 121))
_OTHER = Quantization(0.047, 11)


def cases() -> Iterator[Case]:
    yield from _products()
    for kind in (BinaryKind.ADD, BinaryKind.MUL):
        other = _INT8._replace(quantization=_OTHER)
        yield single("int8", ops.Binary(kind, (0.0, 6.0)), _INT8, other, to=Quantization(0.06, -90))
    for pool in ops.PoolKind:
        yield single("int8", ops.Pool2d(pool, (3, 3), (2, 2), "same"), _INT8)
    yield single("int8", ops.Reduce(ops.ReduceKind.MEAN, (1, 2)), _INT8, to=Quantization(0.007, 3))
    yield single("int8", ops.Softmax(), _INT8, to=Quantization(1 / 256, -128))
    yield single("int8", ops.Unary(ops.UnaryKind.SIGMOID), _INT8, to=Quantization(1 / 256, -128))
    yield single("int8", ops.Clamp(0.0, 2.0), _INT8)
    yield single("int8", ops.Pad(((0, 0), (1, 2), (0, 1), (0, 0))), _INT8)
    yield single("uint8", ops.Resize((14, 5), half_pixel_centers=True), _UINT8)
    yield single("float32 to int8", ops.Quantize("int8", _OTHER), Given(_IMAGE, within=(-9, 9)))
    yield single("uint8 to int8", ops.Quantize("int8", _OTHER), _UINT8)
    yield single("int8", ops.Dequantize(), _INT8)
    yield single("int8", ops.Lookup(np.arange(256) * 37 % 256 - 128), _INT8)
    yield single("int8", ops.QuantizedL2Normalize(), _INT8)
    yield _lstm()


def _products() -> Iterator[Case]:
    same, depthwise = ops.Conv2d((2, 1), "same"), ops.Conv2d(padding="same", groups=19)
    for x in (_INT8, _UINT8):
        yield _weighted(f"{x.dtype} 3x3", same, x, (21, 3, 3, 19))
        yield _weighted(f"{x.dtype} depthwise", depthwise, x, (19, 3, 3, 1))
    yield _weighted("int8 1x1", ops.Conv2d(clamp=(0.0, 6.0)), _INT8, (21, 1, 1, 19))
    yield _weighted("int8", ops.TransposeConv2d((2, 2)), _INT8, (5, 2, 2, 19))
    for rounding in (Rounding.SINGLE, Rounding.FLOAT):
        dense = ops.FullyConnected(rounding=rounding)
        yield _weighted(f"int8 with {rounding} rounding", dense, _INT8, (21, 19))
    x = Given((5, 19), "int16", Quantization(1e-4))
    weights = Fixed((21, 19), "int8", Quantization(0.01))
    dense, bias = ops.FullyConnected(rounding=Rounding.SHORT), Fixed((21,), "int64")
    yield single("int16", dense, x, weights, bias, to=Quantization(5e-4))
    right = Given((2, 9, 19, 7), "int8", _OTHER)
    yield single("int8", ops.MatMul(), _INT8, right, to=Quantization(0.9, 5))


def _weighted(note: str, op: Operator, x: Given, shape: Shape) -> Case:
    """int8 weights have a scale for each channel, and uint8 ones a zero point."""
    by_channel = Quantization(np.linspace(0.004, 0.009, shape[0]), 0, 0)
    signed = x.dtype == "int8"
    weights = Fixed(shape, x.dtype, by_channel if signed else Quantization(0.007, 131))
    bias = Fixed(shape[:1], "int32", within=(-2000, 2000))
    result = Quantization(0.03 * np.sqrt(np.prod(shape[1:])), 3 if signed else 125)
    return single(note, op, x, weights, bias, to=result)


def _lstm() -> Case:
    units, scale = 5, Quantization(np.full(20, 0.004), 0, 0)
    hidden = Quantization(1 / 128)
    return single(
        "plain",
        ops.QuantizedLstm((2**-12,) * 4, hidden),
        Given((3, 2, 7), "int8", _OTHER),
        Given((2, units), "int8", hidden),
        Given((2, units), "int16", Quantization(2**-12), (-4000, 4000)),
        Fixed((4 * units, 7), "int8", scale),
        Fixed((4 * units, units), "int8", scale),
        Fixed((4 * units,), "int32"),
        *[Fixed((0,), "int16")] * 2,
        Fixed((0, units), "int8"),
        Fixed((0,), "int32"),
    )

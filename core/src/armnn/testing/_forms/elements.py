"""Element-wise operators and conversions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from armnn import ops
from armnn.graph import Quantization
from armnn.ops import BinaryKind, UnaryKind
from armnn.testing._cases.elements import DOMAINS
from armnn.testing._cases.single import Given
from armnn.testing._forms.form import (
    ANY,
    FLOAT32,
    INT32,
    QUANTIZED,
    REAL,
    Form,
    Numbers,
    twice_as_coarse,
)

_SHAPE = ("batch", "length", 37)
_WITH_PARAMETERS = (UnaryKind.HARD_SIGMOID, UnaryKind.LEAKY_RELU, UnaryKind.ELU)
_BINARY_KINDS = {
    "add sub mul div maximum minimum squared_difference prelu": ANY,
    "floor_div floor_mod truncated_mod": (FLOAT32, INT32),
    "pow atan2": (FLOAT32,),
    "and or xor shift_left shift_right": (INT32,),
}
# The scale of a quantised second operand. It is coarse, so that products and quotients tie.
_COARSE_SCALES = {BinaryKind.MUL: 3 / 8, BinaryKind.DIV: 1.0}


def forms() -> Iterator[Form]:
    yield from _functions()
    yield from _conversions()


def _functions() -> Iterator[Form]:
    unary, plain = ops.Unary(UnaryKind.ABS), {"alpha": (), "beta": ()}
    kinds = [kind for kind in UnaryKind if kind not in (*_WITH_PARAMETERS, UnaryKind.NOT)]
    yield Form("", unary, _argument, REAL, {**plain, "kind": kinds}, _result)
    yield Form("", unary, _argument, [INT32], {**plain, "kind": [UnaryKind.NOT]})
    values = {"kind": _WITH_PARAMETERS, "alpha": (0.15,), "beta": (0.6,)}
    yield Form("", ops.Unary(UnaryKind.ELU, 0.3, 0.4), _argument, REAL, values, _result)
    binary = ops.Binary(BinaryKind.ADD)
    for names, numbers in _BINARY_KINDS.items():
        kind = {"kind": list(map(BinaryKind, names.split()))}
        yield Form("", binary, _operands, numbers, kind, twice_as_coarse)
    yield Form("", ops.Compare(ops.CompareKind.EQUAL), _often_equal, ANY)
    yield Form("", ops.Clamp(), _one, ANY, {"low": (-1.0,), "high": (2.0,)})
    condition = Given(_SHAPE, "bool")
    yield Form("", ops.Select(), lambda op, numbers: (condition, *_one(op, numbers) * 2), ANY)


def _one(op: Any, numbers: Numbers) -> list[Given]:
    return [numbers.given(*_SHAPE)]


def _argument(op: ops.Unary, numbers: Numbers) -> list[Given]:
    low, high = DOMAINS.get(op.kind, (-4, 4))
    return [numbers.given(*_SHAPE, within=(max(low, -4), min(high, 4)))]


def _result(op: ops.Unary, numbers: Numbers) -> Quantization | None:
    if numbers.dtype == "int16" and op.kind in (UnaryKind.SIGMOID, UnaryKind.TANH):
        return Quantization(2**-15)
    return numbers.scaled(1.37).quantization


def _operands(op: ops.Binary, numbers: Numbers) -> list[Given]:
    within = DOMAINS.get(op.kind, (-3, 3))
    first = numbers.given(*_SHAPE, within=within if op.kind is BinaryKind.POW else (-4, 4))
    second = numbers.scaled(1.5)
    if op.kind in _COARSE_SCALES and numbers.quantization:
        second = numbers.scaled(_COARSE_SCALES[op.kind] / numbers.quantization.scale)
    return [first, second.given(*_SHAPE, within=within)]


def _often_equal(op: Any, numbers: Numbers) -> list[Given]:
    within = (0, 2 * numbers.quantization.scale if numbers.quantization else 2)
    return [numbers.given(*_SHAPE, within=within)._replace(whole=True)] * 2


def _conversions() -> Iterator[Form]:
    yield Form("", ops.Cast("int16"), _small, [FLOAT32, INT32], {"dtype": ("uint8", "int64")})
    yield Form("", ops.Bitcast("uint8"), _one, [INT32], {"dtype": ("int16", "uint32")})
    by_channel = Quantization(np.linspace(0.5, 2, 37), 0, 2)
    values: dict[str, Any] = {"dtype": ("uint8", "int16"), "rounding": list(ops.Rounding)}
    quantize = ops.Quantize("int8", Quantization(2, 3))
    scales: dict[str, Any] = {"quantization": (Quantization(1.37, 11), by_channel)}
    yield Form("from floats", quantize, _small, values=values | scales)
    requantize = ops.Quantize("int8", Quantization(2**-3, 3))
    scales = {"quantization": (Quantization(0.047, 11),)}
    yield Form("from another scale", requantize, _one, QUANTIZED, values | scales)
    scales = {"quantization": (Quantization(0.047, 11), by_channel)}
    yield Form("", ops.Dequantize(), _one, QUANTIZED, scales)
    lookup, table = ops.Lookup(np.arange(256) // 2), {"table": (np.arange(256) * 37 % 128,)}
    yield Form("", lookup, _one, QUANTIZED[:2], table)


def _small(op: Any, numbers: Numbers) -> list[Given]:
    return [numbers.given(*_SHAPE, within=(0, 99))._replace(whole=True)]

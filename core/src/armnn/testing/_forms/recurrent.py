"""Layers that carry a state along a sequence."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from armnn import ops
from armnn.graph import Quantization, Shape
from armnn.ops import Activation, ActivationKind
from armnn.testing._cases.single import Fixed, Given
from armnn.testing._forms.form import QUANTIZED, Form, Numbers

_UNITS, _PROJECTED, _FEATURES = 11, 7, 9
_STATE, _ALWAYS, _ABSENT = Given(("batch", _UNITS)), Fixed((0,), "bool"), Fixed((0,))
_EVERY_ACTIVATION = [Activation(kind, 0.3, 0.6) for kind in ActivationKind]
_CLIPPED = Activation(ActivationKind.TANH, clip=0.5)
_ACTIVATIONS = (Activation(ActivationKind.HARD_SIGMOID, 0.3, 0.6), _CLIPPED)
_ROUNDINGS = (ops.RoundToBytes(1), ops.RoundToBytes(1, asymmetric=True), ops.RoundToBytes(0))
_HIDDEN = Quantization(1 / 128)


def forms() -> Iterator[Form]:
    yield Form("", ops.Lstm(), _lstm, values={"cell_clip": (0.5,)})
    values: dict[str, Any] = {"activation": (_CLIPPED, *_EVERY_ACTIVATION), "rounding": _ROUNDINGS}
    yield Form("", ops.Rnn(), _rnn, values=values)
    values = {"gate": _ACTIVATIONS, "candidate": _ACTIVATIONS}
    yield Form("", ops.Gru(), _gru, values=values)
    clips = {"cell_clip": (0.5,), "projection_clip": (0.25,)}
    values = values | clips | {"output": _ACTIVATIONS, "rounding": _ROUNDINGS}
    yield Form("", ops.GeneralLstm(), _general, values=values | {"coupled": ("input", "forget")})
    values = {"gate_scales": ((2**-11,) * 3, (2**-11,) * 4), "product": (Quantization(1 / 99, 2),)}
    lstm = ops.QuantizedLstm((2**-12,) * 4, _HIDDEN)
    plain = values | clips | {"projection_clip": ()}
    yield Form("unprojected", lstm, partial(_quantized, 0), QUANTIZED[:1], plain)
    yield Form("projected", lstm, partial(_quantized, _PROJECTED), QUANTIZED[:1], values | clips)


def _fed(width: int) -> Given:
    return Given(("length", "batch", width))


def _weights(*shapes: Shape) -> list[Fixed]:
    return [Fixed(shape, within=(-0.3, 0.3)) for shape in shapes]


def _lstm(op: ops.Lstm, numbers: Numbers) -> list[Given]:
    rows = 4 * _UNITS
    return [_fed(_FEATURES), *_weights((rows, _FEATURES), (rows, _UNITS), (rows,)), _STATE, _STATE]


def _rnn(op: ops.Rnn, numbers: Numbers) -> list[Given]:
    return [_fed(_UNITS), _ALWAYS, _STATE, *_weights((_UNITS, _UNITS))]


def _gru(op: ops.Gru, numbers: Numbers) -> list[Given]:
    weights = _weights((2 * _UNITS, _UNITS), (_UNITS, _UNITS), (_UNITS,))
    return [_fed(3 * _UNITS), _ALWAYS, _STATE, *weights]


def _general(op: ops.GeneralLstm, numbers: Numbers) -> list[Given]:
    rows, hidden = op.gates * _UNITS, Given(("batch", _PROJECTED))
    recurrent, *projection = _weights((rows, _PROJECTED), (_PROJECTED, _UNITS), (_PROJECTED,))
    return [_fed(rows), _ALWAYS, hidden, _STATE, recurrent, *[_ABSENT] * 3, *projection]


def _quantized(projected: int, op: ops.QuantizedLstm, numbers: Numbers) -> list[Given]:
    rows, width = len(op.gate_scales) * _UNITS, projected or _UNITS
    scales = Quantization(np.full(rows, 0.004), 0, 0)
    return [
        numbers.given("length", "batch", _FEATURES),
        Given(("batch", width), "int8", _HIDDEN),
        Given(("batch", _UNITS), "int16", Quantization(2**-12), (-4000, 4000)),
        Fixed((rows, _FEATURES), "int8", scales),
        Fixed((rows, width), "int8", scales),
        Fixed((rows,), "int32"),
        *[Fixed((0,), "int16")] * 2,
        Fixed((projected, _UNITS), "int8", Quantization(0.004)),
        Fixed((projected,), "int32"),
    ]

"""Products, windows and reductions."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from armnn import ops
from armnn.graph import Quantization, Shape
from armnn.testing._cases.single import Fixed, Given
from armnn.testing._forms.form import ANY, FLOAT32, QUANTIZED, REAL, Form, Numbers, twice_as_coarse

_IMAGE = ("batch", "height", "width")
_VOLUME = ("batch", 6, "height", 7)
_CHANNELS = 6
_STEPS = ((2, 2), (1, 2))
_STEPS_3D = ((2, 2, 2), (1, 2, 1))
_PADDINGS = ("same", ((0, 1), (2, 1)))
_BYTES = (Numbers("int8"), Numbers("uint8"))
# With few bits, a factor brings ties, at which the roundings differ. With many, SHORT loses some.
_FACTORS = (3 / 32, 0.0371)


def forms() -> Iterator[Form]:
    yield from _products()
    yield from _windows()
    yield from _reductions()


def _products() -> Iterator[Form]:
    sliding: dict[str, Any] = {"strides": _STEPS, "dilations": _STEPS, "groups": (2,)}
    padded = sliding | {"padding": _PADDINGS}
    layer = partial(Form, numbers=REAL, output=twice_as_coarse)
    yield layer("3x3", ops.Conv2d(), partial(_convolution, _IMAGE, (3, 3)), values=padded)
    values = padded | {"strides": _STEPS[:1], "padding": (), "dilations": ()}
    yield layer("1x1", ops.Conv2d(), partial(_convolution, _IMAGE, (1, 1)), values=values)
    depthwise, values = ops.Conv2d(groups=_CHANNELS), padded | {"groups": ()}
    yield layer("depthwise", depthwise, partial(_convolution, _IMAGE, (3, 3)), values=values)
    values = {
        "strides": _STEPS_3D,
        "dilations": _STEPS_3D[1:],
        "padding": ("same",),
        "groups": (2,),
    }
    yield layer("", ops.Conv3d(), partial(_convolution, _VOLUME, (2, 2, 2)), values=values)
    values = sliding | {"crops": (((1, 0), (2, -1)),)}
    yield layer("", ops.TransposeConv2d(), partial(_convolution, _IMAGE, (3, 2)), values=values)
    yield layer("", ops.FullyConnected(), _dense)
    yield layer("", ops.MatMul(), _matrices)
    operands = Given(("batch", "length", 19)), Fixed((21, 19), "int8", Quantization(0.02))
    yield Form("", ops.DynamicFullyConnected(), lambda *_: (*operands, Fixed((21,))))
    yield Form("", ops.RoundToBytes(3), _image, values={"first_axis": (1,)})
    changes = {"strides": (2, 1)}, {"padding": "same"}, {"dilations": (1, 2)}, {"groups": 2}
    layers = [*(ops.Conv2d(**change) for change in changes), ops.FullyConnected()]
    values = {"layer": layers, "may_round": ()}
    yield Form("", ops.IntegerProduct(ops.Conv2d()), _integer_product, _BYTES, values)


def _weights(numbers: Numbers, *shape: int) -> tuple[Fixed, Fixed]:
    """And the bias. Quantised ones are few steps from 0, so that large factors do not saturate."""
    if not numbers.quantization:
        return numbers.fixed(*shape, within=(-0.3, 0.3)), numbers.fixed(shape[0])
    bias = Fixed(shape[:1], "int64" if numbers.dtype == "int16" else "int32", within=(-200, 200))
    if numbers.dtype == "uint8":
        return Fixed(shape, "uint8", Quantization(2 * _FACTORS[0], 131), (129, 133)), bias
    scales = Quantization(2 * np.resize(_FACTORS, shape[0]), 0, 0)
    return Fixed(shape, "int8", scales, (-2, 2)), bias


def _convolution(image: Any, taps: Shape, op: Any, numbers: Numbers) -> list[Given]:
    weights = _weights(numbers, _CHANNELS, *taps, _CHANNELS // op.groups)
    return [numbers.given(*image, _CHANNELS), *weights]


def _dense(op: Any, numbers: Numbers) -> list[Given]:
    return [numbers.given("batch", "length", 19), *_weights(numbers, 53, 19)]


def _matrices(op: Any, numbers: Numbers) -> list[Given]:
    right = numbers.given("batch", 19, 53)
    if scale := numbers.quantization:
        zero = scale.zero_point
        right = Given(right.shape, right.dtype, Quantization(2 * _FACTORS[0], zero))
        right = right._replace(within=(zero - 2, zero + 2))
    return [numbers.given("batch", "length", 19), right]


def _integer_product(op: ops.IntegerProduct, numbers: Numbers) -> list[Given]:
    is_dense = isinstance(op.layer, ops.FullyConnected)
    shape = (4, _CHANNELS) if is_dense else (4, 3, 2, _CHANNELS // getattr(op.layer, "groups", 1))
    weights = Fixed(shape, numbers.dtype, Quantization(1, 9))
    return [Given((*_IMAGE, _CHANNELS), numbers.dtype), weights, Given((), numbers.dtype)]


def _image(op: Any, numbers: Numbers) -> list[Given]:
    return [numbers.given(*_IMAGE, 7)]


def _volume(op: Any, numbers: Numbers) -> list[Given]:
    return [numbers.given(*_VOLUME, 5)]


def _windows() -> Iterator[Form]:
    """Padding is a form of its own, since `counts_padding` means nothing without."""
    largest = ops.PoolKind.MAX
    values: dict[str, Any] = {"window": ((2, 3),), "strides": _STEPS, "dilations": _STEPS[1:]}
    plain = values | {"padding": (), "counts_padding": ()}
    yield Form("unpadded", ops.Pool2d(largest, (3, 3)), _image, REAL, plain)
    padded = ops.Pool2d(largest, (3, 3), padding="same")
    yield Form("padded", padded, _image, REAL, values | {"padding": _PADDINGS[1:]})
    values = {"window": ((2, 3, 1),), "strides": _STEPS_3D, "dilations": _STEPS_3D[1:]}
    padded_3d = ops.Pool3d(largest, (2, 2, 2), padding="same")
    yield Form("", padded_3d, _volume, REAL, values | {"padding": (((0, 0),) * 3,)})
    for method in ops.ResizeMethod:
        values = {"size": ((6, 23),), "method": ()}
        yield Form("", ops.Resize((14, 5), method), _image, REAL, values)
    regions = Given((5, 4), within=(0.5, 7)), Given((5,), "int64", within=(0, 0))
    yield Form(
        "",
        ops.RoiAlign(largest, (2, 3)),
        lambda op, numbers: (*_image(op, numbers), *regions),
        values={"size": ((3, 1),), "samples": (2,)},
    )


def _rows(op: Any, numbers: Numbers) -> list[Given]:
    return [numbers.given("batch", "height", 5)]


def _ties(op: Any, numbers: Numbers) -> list[Given]:
    return [_rows(op, numbers)[0]._replace(whole=True)]


def _reduced(op: ops.Reduce, numbers: Numbers) -> list[Given]:
    is_product = op.kind is ops.ReduceKind.PROD  # Of few factors near 1, so that it stays in range.
    return [numbers.given("batch", 4, "length", 5, within=(0.7, 1.3) if is_product else (-2, 2))]


def _total(op: ops.Reduce, numbers: Numbers) -> Quantization | None:
    selects = op.kind in (ops.ReduceKind.MAX, ops.ReduceKind.MIN)
    return (numbers if selects else numbers.scaled(1.37)).quantization


def _probabilities(op: ops.Softmax, numbers: Numbers) -> Quantization | None:
    """The scales that TFLite prescribes."""
    if not numbers.quantization:
        return None
    if numbers.dtype == "int16":
        return Quantization(2**-11 if op.log else 2**-15)
    limits = np.iinfo(numbers.dtype)
    return Quantization(1 / 16, limits.max) if op.log else Quantization(1 / 256, limits.min)


def _reductions() -> Iterator[Form]:
    reduce = ops.Reduce(ops.ReduceKind.SUM, (3,))
    yield Form("", reduce, _reduced, ANY, {"axes": ((1, 3), (1,), (1, 2))}, _total)
    axis = {"axis": (1,)}
    yield Form("", ops.ArgReduce(), _ties, ANY, axis)
    yield Form("", ops.TopK(count=2), _ties, ANY, axis | {"count": (4,)})
    yield Form("", ops.CumSum(), _rows, ANY, axis)
    yield Form("", ops.Softmax(), _rows, REAL, {**axis, "beta": (0.5,)}, _probabilities)
    yield Form("", ops.QuantizedL2Normalize(), _rows, QUANTIZED[:2])
    (x,) = _rows(None, FLOAT32)
    factor, epsilon = Fixed((5,)), {"epsilon": (0.5,)}
    yield Form("", ops.LayerNorm(), lambda *_: (x, factor, factor), values=epsilon)
    yield Form("", ops.RmsNorm(), lambda *_: (x, factor), values=epsilon)
    yield Form("", ops.Fourier(12), _signal, values={"length": (9, 16)})


def _signal(op: ops.Fourier, numbers: Numbers) -> list[Given]:
    return [numbers.given("length", 11, 1 if op.onesided and not op.inverse else 2)]

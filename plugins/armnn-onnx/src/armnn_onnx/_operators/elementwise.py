"""Arithmetic, logic, activations and casts."""

import functools
import math

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor, broadcast, refuse_if
from armnn.ops import Activation, ActivationKind, BinaryKind, CompareKind, UnaryKind
from armnn_onnx._dtypes import numpy_dtype
from armnn_onnx._operators.context import Context, choose
from armnn_onnx._operators.registry import translates


def unary(net: Context, x: Tensor, *, kind: UnaryKind) -> Tensor:
    return net.unary(kind, x)


def fold(net: Context, *operands: Tensor, kind: BinaryKind) -> Tensor:
    return functools.reduce(functools.partial(net.binary, kind), operands)


def compare(net: Context, a: Tensor, b: Tensor, *, kind: CompareKind) -> Tensor:
    return net.compare(kind, a, b)


_UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Not Reciprocal
    Round Sigmoid Sign Sin Sinh Softplus Sqrt Tan Tanh"""
for name in _UNARY.split():
    translates(name, kind=UnaryKind[name.upper()])(unary)
translates("Expm1", kind=UnaryKind.EXPM1)(unary)
translates("Log1p", kind=UnaryKind.LOG1P)(unary)
translates("BitwiseNot", kind=UnaryKind.NOT)(unary)
translates("HardSwish", kind=UnaryKind.HARD_SWISH)(unary)

translates("Add", "Sum", kind=BinaryKind.ADD)(fold)
translates("Sub", kind=BinaryKind.SUB)(fold)
translates("Mul", kind=BinaryKind.MUL)(fold)
translates("Div", kind=BinaryKind.DIV)(fold)
translates("Max", kind=BinaryKind.MAXIMUM)(fold)
translates("Min", kind=BinaryKind.MINIMUM)(fold)
translates("And", "BitwiseAnd", kind=BinaryKind.AND)(fold)
translates("Or", "BitwiseOr", kind=BinaryKind.OR)(fold)
translates("Xor", "BitwiseXor", kind=BinaryKind.XOR)(fold)

translates("Equal", kind=CompareKind.EQUAL)(compare)
translates("Less", kind=CompareKind.LESS)(compare)
translates("LessOrEqual", kind=CompareKind.LESS_EQUAL)(compare)
translates("Greater", kind=CompareKind.GREATER)(compare)
translates("GreaterOrEqual", kind=CompareKind.GREATER_EQUAL)(compare)


@translates("Identity")
def identity(net: Context, x: Tensor) -> Tensor:
    return x


@translates("Dropout")
def dropout(
    net: Context,
    x: Tensor,
    ratio: Tensor | float | None = None,
    training_mode: Tensor | None = None,
    *,
    seed: int = 0,
) -> tuple[Tensor, Tensor]:
    if training_mode is not None and training_mode.value.any():
        drops_nothing = isinstance(ratio, Tensor) and not ratio.value.any()
        if not drops_nothing:
            raise UnsupportedError("training mode is random; export the model for inference")
    return x, net.full(x.shape, 1, np.bool_ if net.opset >= 10 else x.dtype)


@translates("Mean")
def mean(net: Context, *operands: Tensor) -> Tensor:
    return net.divide(fold(net, *operands, kind=BinaryKind.ADD), len(operands))


@translates("Mod")
def mod(net: Context, a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    return net.binary(BinaryKind.TRUNCATED_MOD if fmod else BinaryKind.FLOOR_MOD, a, b)


@translates("Pow")
def power(net: Context, base: Tensor, exponent: Tensor) -> Tensor:
    if base.dtype.kind == "f":
        return net.power(base, net.cast(exponent, base.dtype))
    if exponent.size != 1:
        return net.power_in_doubles(base, exponent)
    # ONNX Runtime multiplies out a square or a cube, which keeps every bit.
    multiplies = net.binary(BinaryKind.OR, net.equal(exponent, 2), net.equal(exponent, 3))
    product = net.power(base, net.cast(exponent, base.dtype))
    if multiplies.is_constant and multiplies.value.all():
        return product
    return net.where(multiplies, product, net.power_in_doubles(base, exponent))


@translates("BitShift")
def bit_shift(net: Context, x: Tensor, amount: Tensor, *, direction: str) -> Tensor:
    kinds = {"LEFT": BinaryKind.SHIFT_LEFT, "RIGHT": BinaryKind.SHIFT_RIGHT}
    return net.binary(choose("direction", direction, kinds), x, amount)


@translates("Where")
def where(net: Context, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return net.where(condition, a, b)


@translates("IsNaN")
def is_nan(net: Context, x: Tensor) -> Tensor:
    return net.unequal(x, x)


@translates("IsInf")
def is_inf(
    net: Context, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1
) -> Tensor:
    """A side that is not wanted is compared with NaN, which nothing equals."""
    negative = net.equal(x, -math.inf if detect_negative else math.nan)
    positive = net.equal(x, math.inf if detect_positive else math.nan)
    return net.binary(BinaryKind.OR, negative, positive)


@translates("Cast")
def cast(net: Context, x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    """`saturate` and `round_mode` concern only 8-bit floats, which are refused."""
    return net.cast(x, numpy_dtype(to))


@translates("CastLike")
def cast_like(
    net: Context, x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up"
) -> Tensor:
    return net.cast(x, like.dtype)


@translates("BitCast")
def bit_cast(net: Context, x: Tensor, *, to: int) -> Tensor:
    dtype = numpy_dtype(to)
    refuse_if(dtype.itemsize != x.dtype.itemsize, f"{x.dtype} and {dtype} differ in width")
    if "b" in (x.dtype.kind, dtype.kind):
        return net.cast(x, dtype)
    return net.apply(ops.Bitcast(dtype), x)


@translates("Clip")
def clip(
    net: Context, x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Tensor:
    """Fixed bounds make one clamp, which a layer before it can absorb."""
    low, high = _fixed_bound(min, -math.inf), _fixed_bound(max, math.inf)
    if x.dtype.kind == "f" and low <= high:
        return net.clamp(x, low, high)
    for kind, bound in ((BinaryKind.MAXIMUM, min), (BinaryKind.MINIMUM, max)):
        if bound is not None:
            x = net.binary(kind, x, net.reshape(bound, ()) if isinstance(bound, Tensor) else bound)
    return x


def _fixed_bound(bound: Tensor | float | None, default: float) -> float:
    """NaN if it is known only at run time."""
    if isinstance(bound, Tensor):
        return float(bound.value.item()) if bound.is_constant and bound.size == 1 else math.nan
    return default if bound is None else bound


@translates("Relu")
def relu(net: Context, x: Tensor) -> Tensor:
    return net.relu(x) if x.dtype.kind == "f" else net.maximum(x, 0)


@translates("LeakyRelu")
def leaky_relu(net: Context, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return net.apply(ops.Unary(UnaryKind.LEAKY_RELU, alpha), x)


@translates("PRelu")
def prelu(net: Context, x: Tensor, slope: Tensor) -> Tensor:
    if net.opset < 7 and slope.rank == 1 and x.rank > 1:
        slope = net.along(slope, 1, x.rank)
    refuse_if(broadcast(x.shape, slope.shape) != x.shape, "the slope must broadcast to the input")
    return net.binary(BinaryKind.PRELU, x, slope)


@translates("Elu")
def elu(net: Context, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return net.apply(ops.Unary(UnaryKind.ELU, alpha), x)


@translates("Selu")
def selu(
    net: Context, x: Tensor, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323
) -> Tensor:
    return net.multiply(elu(net, x, alpha=alpha), gamma)


@translates("Softsign", kind=ActivationKind.SOFTSIGN)
@translates("ThresholdedRelu", kind=ActivationKind.THRESHOLDED_RELU)
def composite_activation(
    net: Context, x: Tensor, *, kind: ActivationKind, alpha: float = 1.0
) -> Tensor:
    return Activation(kind, alpha).build(net, x)


@translates("HardSigmoid")
def hard_sigmoid(net: Context, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return net.apply(ops.Unary(UnaryKind.HARD_SIGMOID, alpha, beta), x)


@translates("Gelu")
def gelu(net: Context, x: Tensor, *, approximate: str = "none") -> Tensor:
    kinds = {"none": UnaryKind.GELU, "tanh": UnaryKind.GELU_TANH}
    return net.unary(choose("approximate", approximate, kinds), x)

"""Arithmetic, comparisons, activations and conversions."""

import functools
import math

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.fixed_point import quantization_of, scale_of
from armnn.graph import Quantization, Tensor, refuse_if
from armnn.ops import BinaryKind, CompareKind, UnaryKind
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.lowering import lowers

_UNARY = {
    name: UnaryKind[name]
    for name in (
        *("ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND", "SQRT", "RSQRT", "EXP", "LOG"),
        *("SIN", "COS", "TANH", "HARD_SWISH"),
    )
} | {"LOGISTIC": UnaryKind.SIGMOID, "LOGICAL_NOT": UnaryKind.NOT}
_CLAMPS = {
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
    "RELU_0_TO_1": (0.0, 1.0),
}
# These work on the stored numbers, whatever their scale.
_UNSCALED = {
    name: BinaryKind[name] for name in ("MAXIMUM", "MINIMUM", "FLOOR_DIV", "FLOOR_MOD", "ATAN2")
} | {
    "LOGICAL_AND": BinaryKind.AND,
    "LOGICAL_OR": BinaryKind.OR,
    "BITWISE_XOR": BinaryKind.XOR,
}


@lowers(*_UNARY)
def unary(net: Context, x: Tensor) -> Tensor:
    return net.to_output(ops.Unary(_UNARY[net.name]), x)


@lowers(*_CLAMPS)
def clamp(net: Context, x: Tensor) -> Tensor:
    return net.to_output(ops.Clamp(*_CLAMPS[net.name]), x)


@lowers("LEAKY_RELU")
def leaky_relu(net: Context, x: Tensor) -> Tensor:
    return net.to_output(ops.Unary(UnaryKind.LEAKY_RELU, net.options.alpha), x)


@lowers("ELU")
def elu(net: Context, x: Tensor) -> Tensor:
    return net.to_output(ops.Unary(UnaryKind.ELU, alpha=1.0), x)


@lowers("GELU")
def gelu(net: Context, x: Tensor) -> Tensor:
    kind = UnaryKind.GELU_TANH if net.options.approximate else UnaryKind.GELU
    return net.to_output(ops.Unary(kind), x)


@lowers("SQUARE")
def square(net: Context, x: Tensor) -> Tensor:
    return net.to_output(ops.Binary(BinaryKind.MUL), x, x)


@lowers("ADD", "SUB", "MUL", "DIV")
def arithmetic(net: Context, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.itemsize > 2 and (a.quantization or b.quantization or net.output.quantization):
        plain = net.stored(a), net.stored(b)  # Wide integers are never rescaled.
        return net.activate(net.apply(ops.Binary(BinaryKind[net.name]), *plain))
    if net.name == "MUL" and a.dtype == np.int16 and net.output.dtype.itemsize == 1:
        return _multiply_fractions(net, a, b)
    if getattr(net.options, "power_of_two", False) and _have_power_of_two_scales(a, b, net.output):
        a, b = (_shift_to(net, x, net.output) for x in (a, b))
    return net.fused(lambda bounds: ops.Binary(BinaryKind[net.name], bounds), a, b)


def _multiply_fractions(net: Context, a: Tensor, b: Tensor) -> Tensor:
    """The product is rounded to 16 bits, and then to 8."""
    scale = quantization_of(net.output)
    op = ops.Binary(BinaryKind.MUL, rounding=ops.Rounding.SHORT)
    product = net.apply(op, a, b, quantization=Quantization(scale.scale / 256))
    narrowed = net.apply(ops.Quantize(net.output.dtype, scale, ops.Rounding.SINGLE), product)
    return net.activate(narrowed)


def _have_power_of_two_scales(*tensors: Tensor) -> bool:
    if not all(x.dtype == np.int16 and x.quantization for x in tensors):
        return False
    powers = [math.log2(scale_of(x)) for x in tensors]
    return all(abs(power - round(power)) < 1e-3 for power in powers)


def _shift_to(net: Context, x: Tensor, output: Tensor) -> Tensor:
    """LiteRT rounds a finer term to the output's scale before it adds."""
    if scale_of(x) >= scale_of(output):
        return x
    return net.apply(ops.Quantize(x.dtype, quantization_of(output), ops.Rounding.SINGLE), x)


@lowers("SQUARED_DIFFERENCE", "PRELU")
def scaled_binary(net: Context, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype == np.int16 and b.quantization:  # 16-bit activations have 8-bit slopes.
        b = net.widen(b)
    return net.to_output(ops.Binary(BinaryKind[net.name]), a, b)


@lowers(*_UNSCALED)
def unscaled_binary(net: Context, a: Tensor, b: Tensor) -> Tensor:
    scale = net.output.quantization if net.name in ("MAXIMUM", "MINIMUM") else None
    op = ops.Binary(_UNSCALED[net.name])
    return net.apply(op, net.relabel(a, scale), net.relabel(b, scale))


@lowers("POW")
def power(net: Context, a: Tensor, b: Tensor) -> Tensor:
    return net.power(a, b) if a.dtype.kind == "f" else net.power_in_doubles(a, b)


@lowers("RIGHT_SHIFT")
def right_shift(net: Context, x: Tensor, amount: Tensor) -> Tensor:
    amount = net.minimum(net.maximum(net.stored(amount), 0), 8 * x.dtype.itemsize - 1)
    return net.binary(BinaryKind.SHIFT_RIGHT, net.stored(x), amount)


@lowers("ADD_N")
def add_n(net: Context, *terms: Tensor) -> Tensor:
    return functools.reduce(net.add, (net.stored(term) for term in terms))


@lowers(*CompareKind.__members__)
def compare(net: Context, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.itemsize > 2 or not (a.quantization and b.quantization):
        a, b = net.stored(a), net.stored(b)
    return net.compare(CompareKind[net.name], a, b)


@lowers("SELECT", "SELECT_V2")
def select(net: Context, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if net.name == "SELECT" and condition.rank == 1 and a.rank > 1:  # It chooses whole rows.
        condition = net.reshape(condition, condition.shape + (1,) * (a.rank - 1))
    return net.where(condition, a, b)


@lowers("CAST")
def cast(net: Context, x: Tensor) -> Tensor:
    dtype = net.output.dtype
    if x.dtype.kind == "f" and dtype.kind in "iu":
        return net.saturate(x, dtype)
    return net.cast(x, dtype)


@lowers("BITCAST")
def bitcast(net: Context, x: Tensor) -> Tensor:
    return net.apply(ops.Bitcast(net.output.dtype), x)


@lowers("DENSIFY")
def densify(net: Context, x: Tensor) -> Tensor:
    return x  # Sparse constants are dense once they are read.


@lowers("DEQUANTIZE")
def dequantize(net: Context, x: Tensor) -> Tensor:
    refuse_if(x.dtype.kind != "f" and not x.quantization, "the input has no scale")
    return net.dequantize(x)


@lowers("QUANTIZE")
def quantize(net: Context, x: Tensor) -> Tensor:
    if net.output.quantization is None:
        raise UnsupportedError("its output has no scale")
    return net.apply(ops.Quantize(net.output.dtype, net.output.quantization), x)


@lowers("FAKE_QUANT")
def fake_quant(net: Context, x: Tensor) -> Tensor:
    options = net.options
    refuse_if(not 2 <= options.bits <= 16, "it must have 2 to 16 bits")
    refuse_if(not options.low < options.high, "its range is empty")
    first, last = int(options.narrow_range), 2**options.bits - 1
    scale = np.float32(options.high - options.low) / np.float32(last - first)
    # The range moves so that zero is one of the levels.
    zero = math.floor(np.clip(first - options.low / scale, first, last) + 0.5)
    low, high = float((first - zero) * scale), float((last - zero) * scale)
    levels = net.multiply(net.subtract(net.clamp(x, low, high), low), 1 / scale)
    levels = net.unary(UnaryKind.FLOOR, net.add(levels, 0.5))
    return net.add(net.multiply(levels, scale), low)

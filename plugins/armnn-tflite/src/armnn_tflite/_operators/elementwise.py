"""Arithmetic, comparisons, activations and conversions."""

import functools
import math

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.fixed_point import quantization_of, scale_of
from armnn.graph import Quantization, Tensor, refuse_if
from armnn.ops import BinaryKind, CompareKind, UnaryKind
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step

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
def unary(step: Step, x: Tensor) -> Tensor:
    return step.finish(ops.Unary(_UNARY[step.name]), x)


@lowers(*_CLAMPS)
def clamp(step: Step, x: Tensor) -> Tensor:
    return step.finish(ops.Clamp(*_CLAMPS[step.name]), x)


@lowers("LEAKY_RELU")
def leaky_relu(step: Step, x: Tensor) -> Tensor:
    return step.finish(ops.Unary(UnaryKind.LEAKY_RELU, step.options.alpha), x)


@lowers("ELU")
def elu(step: Step, x: Tensor) -> Tensor:
    return step.finish(ops.Unary(UnaryKind.ELU, alpha=1.0), x)


@lowers("GELU")
def gelu(step: Step, x: Tensor) -> Tensor:
    kind = UnaryKind.GELU_TANH if step.options.approximate else UnaryKind.GELU
    return step.finish(ops.Unary(kind), x)


@lowers("SQUARE")
def square(step: Step, x: Tensor) -> Tensor:
    return step.finish(ops.Binary(BinaryKind.MUL), x, x)


@lowers("ADD", "SUB", "MUL", "DIV")
def arithmetic(step: Step, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.itemsize > 2 and (a.quantization or b.quantization or step.output.quantization):
        plain = step.stored(a), step.stored(b)  # Wide integers are never rescaled.
        return step.activate(step.apply(ops.Binary(BinaryKind[step.name]), *plain))
    if step.name == "MUL" and a.dtype == np.int16 and step.output.dtype.itemsize == 1:
        return _multiply_fractions(step, a, b)
    if getattr(step.options, "power_of_two", False) and _are_binary_fractions(a, b, step.output):
        a, b = (_shift_to(step, x, step.output) for x in (a, b))
    return step.fused(lambda bounds: ops.Binary(BinaryKind[step.name], bounds), a, b)


def _multiply_fractions(step: Step, a: Tensor, b: Tensor) -> Tensor:
    """The product is rounded to 16 bits, and then to 8."""
    scale = quantization_of(step.output)
    op = ops.Binary(BinaryKind.MUL, rounding=ops.Rounding.SHORT)
    product = step.apply(op, a, b, quantization=Quantization(scale.scale / 256))
    return step.activate(
        step.apply(ops.Quantize(step.output.dtype, scale, ops.Rounding.SINGLE), product)
    )


def _are_binary_fractions(*tensors: Tensor) -> bool:
    if not all(x.dtype == np.int16 and x.quantization for x in tensors):
        return False
    powers = [math.log2(scale_of(x)) for x in tensors]
    return all(abs(power - round(power)) < 1e-3 for power in powers)


def _shift_to(step: Step, x: Tensor, output: Tensor) -> Tensor:
    """LiteRT rounds a finer term to the output's scale before it adds."""
    if scale_of(x) >= scale_of(output):
        return x
    return step.apply(ops.Quantize(x.dtype, quantization_of(output), ops.Rounding.SINGLE), x)


@lowers("SQUARED_DIFFERENCE", "PRELU")
def scaled_binary(step: Step, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype == np.int16 and b.quantization:  # 16-bit activations have 8-bit slopes.
        b = step.widen(b)
    return step.finish(ops.Binary(BinaryKind[step.name]), a, b)


@lowers(*_UNSCALED)
def unscaled_binary(step: Step, a: Tensor, b: Tensor) -> Tensor:
    scale = step.output.quantization if step.name in ("MAXIMUM", "MINIMUM") else None
    op = ops.Binary(_UNSCALED[step.name])
    return step.apply(op, step.relabel(a, scale), step.relabel(b, scale))


@lowers("POW")
def power(step: Step, a: Tensor, b: Tensor) -> Tensor:
    return step.power(a, b) if a.dtype.kind == "f" else step.power_in_doubles(a, b)


@lowers("RIGHT_SHIFT")
def right_shift(step: Step, x: Tensor, amount: Tensor) -> Tensor:
    amount = step.minimum(step.maximum(step.stored(amount), 0), 8 * x.dtype.itemsize - 1)
    return step.binary(BinaryKind.SHIFT_RIGHT, step.stored(x), amount)


@lowers("ADD_N")
def add_n(step: Step, *terms: Tensor) -> Tensor:
    return functools.reduce(step.add, (step.stored(term) for term in terms))


@lowers(*CompareKind.__members__)
def compare(step: Step, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.itemsize > 2 or not (a.quantization and b.quantization):
        a, b = step.stored(a), step.stored(b)
    return step.compare(CompareKind[step.name], a, b)


@lowers("SELECT", "SELECT_V2")
def select(step: Step, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if step.name == "SELECT" and condition.rank == 1 and a.rank > 1:  # It chooses whole rows.
        condition = step.reshape(condition, condition.shape + (1,) * (a.rank - 1))
    return step.where(condition, a, b)


@lowers("CAST")
def cast(step: Step, x: Tensor) -> Tensor:
    saturates = x.dtype.kind == "f" and step.output.dtype.kind in "iu"
    return (step.saturate if saturates else step.cast)(x, step.output.dtype)


@lowers("BITCAST")
def bitcast(step: Step, x: Tensor) -> Tensor:
    return step.apply(ops.Bitcast(step.output.dtype), x)


@lowers("DENSIFY")
def densify(step: Step, x: Tensor) -> Tensor:
    return x  # Sparse constants are dense once they are read.


@lowers("DEQUANTIZE")
def dequantize(step: Step, x: Tensor) -> Tensor:
    refuse_if(x.dtype.kind != "f" and not x.quantization, "the input has no scale")
    return step.dequantize(x)


@lowers("QUANTIZE")
def quantize(step: Step, x: Tensor) -> Tensor:
    if step.output.quantization is None:
        raise UnsupportedError("its output has no scale")
    return step.apply(ops.Quantize(step.output.dtype, step.output.quantization), x)


@lowers("FAKE_QUANT")
def fake_quant(step: Step, x: Tensor) -> Tensor:
    options = step.options
    refuse_if(not 2 <= options.bits <= 16, "it must have 2 to 16 bits")
    refuse_if(not options.low < options.high, "its range is empty")
    first, last = int(options.narrow_range), 2**options.bits - 1
    scale = np.float32(options.high - options.low) / np.float32(last - first)
    # The range moves so that zero is one of the levels.
    zero = math.floor(np.clip(first - options.low / scale, first, last) + 0.5)
    low, high = float((first - zero) * scale), float((last - zero) * scale)
    levels = step.multiply(step.subtract(step.clamp(x, low, high), low), 1 / scale)
    levels = step.unary(UnaryKind.FLOOR, step.add(levels, 0.5))
    return step.add(step.multiply(levels, scale), low)

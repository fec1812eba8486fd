"""Operators of one quantised input, as tables over every value that it can hold."""

import math
from collections.abc import Callable

import numpy as np

from armnn import ops
from armnn.fixed_point import _interpolation
from armnn.fixed_point._fractions import Fractions
from armnn.fixed_point._layers import is_integer_requantization, requantization
from armnn.fixed_point._rescale import (
    Rescale,
    quantize,
    round_away,
    saturate,
    scale_of,
    split,
    zero_point_of,
)
from armnn.graph import Array, Node, Tensor
from armnn.ops import UnaryKind

_Function = Callable[[Array], Array]


def _rounded_once(function: _Function) -> _Function:
    """NumPy's float32 functions differ between processors; its float64 ones, rounded, do not."""
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)


_exp, _tanh, _log = map(_rounded_once, (np.exp, np.tanh, np.log))
_erfc = _rounded_once(np.vectorize(math.erfc))
_FUNCTIONS: dict[UnaryKind, _Function] = {
    UnaryKind.SIGMOID: lambda x: 1 / (1 + _exp(-x)),
    UnaryKind.TANH: _tanh,
    UnaryKind.EXP: _exp,
    UnaryKind.HARD_SWISH: lambda x: x * np.clip(x + 3, 0, 6) / 6,
    UnaryKind.GELU: lambda x: 0.5 * x * _erfc(x * -math.sqrt(0.5)),
    UnaryKind.GELU_TANH: lambda x: (
        0.5 * x * (1 + _tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    ),
}


@np.errstate(all="ignore")
def table(node: Node) -> Array | None:
    """The output for each input, from its dtype's least value up; None if there is no such table.

    There is one for `Lookup`, `Clamp`, `Quantize` and the usual kinds of `Unary`, on an input of
    8 or 16 bits with one scale.
    """
    op, x, output = node.op, node.inputs[0], node.outputs[0]
    if isinstance(op, ops.Lookup):
        return np.array(op.table, x.dtype)
    scales = x.quantization, output.quantization
    if x.dtype.itemsize > 2 or any(scale is None or scale.per_channel for scale in scales):
        return None
    limits = np.iinfo(x.dtype)
    steps = np.arange(limits.min, limits.max + 1) - zero_point_of(x)
    if isinstance(op, ops.Quantize) and not is_integer_requantization(node):
        return quantize(steps.astype(np.float32) * scale_of(x), output, op.rounding)
    if isinstance(op, ops.Clamp | ops.Quantize):
        return requantization(node)(steps).astype(output.dtype)
    if isinstance(op, ops.Unary) and (results := _unary(op, steps, x, output)) is not None:
        return saturate(results + zero_point_of(output), output.dtype)
    return None


def _unary(op: ops.Unary, steps: Array, x: Tensor, output: Tensor) -> Array | None:
    """From steps of the input's scale to steps of the output's."""
    ratio, is_8_bit = scale_of(x) / scale_of(output), x.dtype.itemsize == 1
    old, new = np.float32(scale_of(x)), np.float32(scale_of(output))  # Tables are made in float32.
    is_fraction = x.dtype == np.int16 and math.isclose(new, 2**-15, rel_tol=1e-3)
    match op.kind:
        case UnaryKind.ABS:
            return Rescale.of(ratio)(abs(steps))
        case UnaryKind.NEG:
            return Rescale.of(ratio)(-steps)
        case UnaryKind.LEAKY_RELU:
            leak = Rescale.of(ratio * float(np.float32(op.alpha)))
            return np.where(steps < 0, leak(steps), Rescale.of(ratio)(steps))
        case UnaryKind.SQRT:
            return np.asarray(np.trunc(np.sqrt(steps.astype(np.float32) * old) / new))
        case UnaryKind.HARD_SWISH if is_8_bit and old / 128 < new:
            return _hard_swish(steps, old, new)
        case UnaryKind.RSQRT if is_8_bit:
            return _inverse_root(steps, old, new)
        case UnaryKind.SIGMOID if is_fraction:
            return _interpolation.sigmoid(steps, float(old))
        case UnaryKind.TANH if is_fraction:
            return _interpolation.tanh(steps, float(old))
    if (function := _real_function(op, output)) is None:
        return None
    if is_8_bit or zero_point_of(output):
        return round_away(function(steps.astype(np.float32) * old) * (1 / new))
    first, last = np.float32(steps[0]) * old, np.float32(steps[-1]) * old
    knots = _interpolation.knots(function, first, last, new * (2**15 - 1) + new * 2**15)
    return _interpolation.interpolate(knots, steps - steps[0] - 2**15)


def _real_function(op: ops.Unary, output: Tensor) -> _Function | None:
    limits = np.iinfo(output.dtype)
    scale, zero_point = np.float32(scale_of(output)), zero_point_of(output)
    match op.kind:
        case UnaryKind.ELU:
            return lambda x: np.where(x < 0, op.alpha * _rounded_once(np.expm1)(x), x)
        case UnaryKind.HARD_SIGMOID:
            return lambda x: np.clip(op.alpha * x + op.beta, 0, 1)
        case UnaryKind.LOG:
            return lambda x: np.where(x > 0, _log(x), (limits.min - zero_point) * scale)
        case UnaryKind.RSQRT:
            return lambda x: np.where(x > 0, 1 / np.sqrt(x), limits.max * scale)
    return _FUNCTIONS.get(op.kind)


def _hard_swish(steps: Array, old: np.float32, new: np.float32) -> Array:
    """In 16-bit words: the input on the output's scale, times a gate from 0 to 1."""
    words, fine, fine_scale = Fractions(16), steps << 7, old / 128

    def short_parts(factor: np.float32) -> tuple[int, int]:
        mantissa, exponent = map(int, split(factor))
        return min((mantissa + 2**15) >> 16, words.one), exponent

    mantissa, exponent = short_parts(fine_scale / np.float32(3 / 2**15))
    gate = words.multiply(words.shift(fine, max(exponent - 1, 0)), mantissa)
    gate = (words.shift(gate, min(exponent, 1)) + 2**15) >> 1
    mantissa, exponent = short_parts(fine_scale / new)
    product = gate * words.multiply(fine, mantissa)
    return words.shift(np.sign(product) * (abs(product) >> 15), exponent)


def _inverse_root(steps: Array, old: np.float32, new: np.float32) -> Array:
    guard_bits = 20
    mantissa, exponent = Fractions(32).inverse_root(np.maximum(steps, 1))
    roots = Rescale.from_parts(mantissa, exponent + guard_bits)(1)
    rescale = Rescale.of(2.0**-guard_bits / float(np.sqrt(old) * new))
    return np.where(steps > 0, rescale(roots), 2**31)

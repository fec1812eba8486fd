"""Operators that treat each quantised element alone."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from armnn import fixed_point, ops
from armnn.errors import InvalidArgumentError
from armnn.fixed_point import Addition, Fractions, Requantization, Rescale, scale_of
from armnn.graph import Array, Node
from armnn.ops import BinaryKind
from armnn_cpuref.kernels.elementwise import COMPARISONS
from armnn_cpuref.quantized.common import centred, quantized_kernel, shares_one_scale
from armnn_cpuref.registry import Kernel, kernel, never

_WORDS = Fractions(32)
_COMPARISON_BITS = 8  # The fraction bits in which real values are compared.


@quantized_kernel(ops.Unary, ops.Clamp, ops.Quantize, constants=fixed_point.table)
def look_up(node: Node, table: Array, x: Array) -> Array:
    return np.asarray(table[x.astype(np.intp) - np.iinfo(x.dtype).min])


@kernel(ops.Lookup, declines=never)
def look_up_given(node: Node, x: Array) -> Array:
    return look_up(node, np.array(cast(ops.Lookup, node.op).table, x.dtype), x)


def _binary(*kinds: BinaryKind, constants: Callable[[Node], Any]) -> Callable[[Kernel], Kernel]:
    """Register a kernel for these kinds, on 8 or 16 bits and with TFLite's rounding."""

    def if_defined(node: Node) -> Any:
        op = cast(ops.Binary, node.op)
        is_integer = op.rounding is not ops.Rounding.FLOAT and node.output.dtype.itemsize <= 2
        return constants(node) if op.kind in kinds and is_integer else None

    return quantized_kernel(ops.Binary, constants=if_defined)


@_binary(
    BinaryKind.ADD, BinaryKind.SUB, BinaryKind.SQUARED_DIFFERENCE, constants=fixed_point.addition
)
def add(node: Node, addition: Addition, a: Array, b: Array) -> Array:
    kind = cast(ops.Binary, node.op).kind
    a, b = (steps << addition.left_shift for steps in map(centred, node.inputs, (a, b)))
    a, b = addition.first(a), addition.second(b)
    if kind is BinaryKind.SQUARED_DIFFERENCE:
        return addition.output(np.square(a - b))
    return addition.output(a + b if kind is BinaryKind.ADD else a - b)


@_binary(BinaryKind.MUL, constants=fixed_point.requantization)
def multiply(node: Node, requantize: Requantization, a: Array, b: Array) -> Array:
    a, b = map(centred, node.inputs, (a, b))
    return requantize(a * b)


def _as_output(node: Node, steps: Array) -> Array:
    """From steps of a `Binary` output's scale to its stored integers, clamped."""
    bounds = fixed_point.bounds(node.output, cast(ops.Binary, node.op).clamp)
    return np.asarray(np.clip(steps + fixed_point.zero_point_of(node.output), *bounds))


def _quotient_parts(node: Node) -> tuple[Array, Array]:
    a, b, output = map(scale_of, (*node.inputs, node.output))
    return fixed_point.split(a / (b * output))


@_binary(BinaryKind.DIV, constants=_quotient_parts)
def divide(node: Node, parts: tuple[Array, Array], a: Array, b: Array) -> Array:
    """The dividend, shifted as far up as it goes, times the divisor's reciprocal."""
    a, b = map(centred, node.inputs, (a, b))
    if a.size and not b.all():
        raise InvalidArgumentError("a quantised value is divided by zero")
    a = a * np.sign(b)
    inverse, excess = _WORDS.reciprocal(abs(b), 31)
    headroom = np.where(a == 0, 31, 31 - fixed_point.bit_length(a) + _is_minus_power_of_two(a))
    mantissa, exponent = parts
    quotient = _WORDS.multiply(_WORDS.multiply(a << headroom, inverse), mantissa)
    steps = _WORDS.shift(quotient, exponent - excess - headroom)
    return _as_output(node, steps)


def _is_minus_power_of_two(x: Array) -> Array:
    """Two's complement has room for one more bit of these."""
    return np.asarray((x < 0) & (-x & (-x - 1) == 0))


def _prelu_rescales(node: Node) -> tuple[Rescale, Rescale]:
    x, slope, output = map(scale_of, (*node.inputs, node.output))
    return Rescale.of(x / output), Rescale.of(x * slope / output)


@_binary(BinaryKind.PRELU, constants=_prelu_rescales)
def prelu(node: Node, rescales: tuple[Rescale, Rescale], x: Array, slope: Array) -> Array:
    x, slope = map(centred, node.inputs, (x, slope))
    above, below = rescales
    steps = np.where(x < 0, below(x * slope), above(x))
    return _as_output(node, steps)


def _stored_bounds(node: Node) -> tuple[int, int] | None:
    clamp = cast(ops.Binary, node.op).clamp
    return fixed_point.bounds(node.output, clamp) if shares_one_scale(node) else None


@_binary(BinaryKind.MAXIMUM, BinaryKind.MINIMUM, constants=_stored_bounds)
def extreme(node: Node, bounds: tuple[int, int], a: Array, b: Array) -> Array:
    pick = np.maximum if cast(ops.Binary, node.op).kind is BinaryKind.MAXIMUM else np.minimum
    return np.asarray(np.clip(pick(a, b), *bounds))


@quantized_kernel(
    ops.Compare, constants=lambda node: [Rescale.of(scale_of(x)) for x in node.inputs]
)
def compare(node: Node, rescales: list[Rescale], *operands: Array) -> Array:
    a, b = (
        rescale(centred(tensor, x) << _COMPARISON_BITS)
        for rescale, tensor, x in zip(rescales, node.inputs, operands, strict=True)
    )
    return np.asarray(COMPARISONS[cast(ops.Compare, node.op).kind](a, b))

"""The fixed-point contract followed literally, in 64 bits: what has too many inputs for a table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnn import fixed_point, ops
from armnn.fixed_point import Requantization, Rescale, scale_of, zero_point_of
from armnn.graph import Node, Tensor
from armnn.ops import BinaryKind, Rounding
from armnn_cpuacc.integer.lowering.checks import explained
from armnn_cpuacc.integer.tables import prelu_rescales
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.kernels.formula import Formula, Step
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import INTEGER, lowers, needs_same_scale, no_kernel

_ADDITIONS = {BinaryKind.ADD, BinaryKind.SUB, BinaryKind.SQUARED_DIFFERENCE}
_EXTREMES = {BinaryKind.MAXIMUM, BinaryKind.MINIMUM}
_COMPARISON_BITS = 8  # The fraction bits in which TFLite compares real values.


class Arithmetic:
    """Builds a `Formula` and its inputs. Its methods take and return the numbers of values."""

    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._steps: list[Step] = []
        self._views: list[View] = []
        self._dtypes: list[str] = []

    def read(self, view: View, dtype: DTypeLike) -> int:
        self._views.append(view)
        self._dtypes.append(np.dtype(dtype).name)
        return len(self._views) - 1

    def number(self, value: ArrayLike, dtype: DTypeLike = np.int64) -> int:
        return self.read(self._layer.view(np.array(value, dtype)), dtype)

    def step(self, function: str, *arguments: int) -> int:
        self._steps.append(Step(function, arguments))
        return -len(self._steps)

    def centred(self, x: Tensor, shift: int = 0) -> int:
        """A tensor less its zero point, shifted left."""
        value = self.step("int64", self.read(self._layer.view(x), x.dtype))
        if zero_point := zero_point_of(x):
            value = self.step("sub", value, self.number(zero_point))
        return self.step("shift_left", value, self.number(shift)) if shift else value

    def rescaled(self, value: int, rescale: Rescale) -> int:
        """The result has the type that `_working_type` gives."""
        dtype = _working_type(rescale)
        value = self.step(dtype, value)
        if dtype != "int64":
            value = self.step("mul", value, self.number(rescale.factor, dtype))
            return self.step("round" if rescale.rounding is Rounding.FLOAT else "round_away", value)
        value = self.step("mul", value, self.number(rescale.multiplier))
        nudges = map(self.number, (rescale.nudge, rescale.negative_nudge))
        value = self.step("nudge", value, *nudges)
        return self.step("shift_right", value, self.number(rescale.shift))

    def stored(self, value: int, dtype: DTypeLike, zero_point: int, low: int, high: int) -> int:
        """Steps of this type as the output's integers."""
        value = self.step("add", value, self.number(zero_point, dtype))
        value = self.step("clamp", value, self.number(low, dtype), self.number(high, dtype))
        return self.step(self._layer.outputs[0].dtype.name, value)

    def requantized(self, value: int, wanted: Requantization) -> int:
        value, dtype = self.rescaled(value, wanted.rescale), _working_type(wanted.rescale)
        return self.stored(value, dtype, wanted.zero_point, wanted.low, wanted.high)

    def call(self, result: View) -> Call:
        """Return the call that stores the last step."""
        return evaluate(Formula(tuple(self._steps)), self._views, result, self._dtypes)


def _working_type(rescale: Rescale) -> str:
    return {Rounding.SINGLE: "float64", Rounding.FLOAT: "float32"}.get(rescale.rounding, "int64")


def _needs_one_scale_each(*tensors: Tensor) -> str:
    usable = all(
        x.dtype.itemsize <= 2 and x.quantization and not x.quantization.per_channel for x in tensors
    )
    return "" if usable else "its quantised tensors must have 8 or 16 bits, and one scale each"


@explained
def _declines_comparison(node: Node) -> str:
    if reason := _needs_one_scale_each(*node.inputs):
        return reason
    for x in node.inputs:
        Rescale.of(scale_of(x))
    return ""


@lowers(ops.Compare, priority=INTEGER, declines=_declines_comparison, strided=True)
def _compare(layer: Layer) -> Sequence[Call]:
    terms = Arithmetic(layer)
    sides = [
        terms.rescaled(terms.centred(x, _COMPARISON_BITS), Rescale.of(scale_of(x)))
        for x in layer.inputs
    ]
    terms.step(str(layer.op.kind), *sides)
    return [terms.call(layer.result)]


def _declines_extreme(node: Node) -> str:
    assert isinstance(node.op, ops.Binary)
    is_plain = node.op.kind in _EXTREMES and node.op.clamp == ops.UNBOUNDED
    if not is_plain or node.op.rounding is Rounding.FLOAT:
        return "no plain maximum or minimum"
    return _needs_one_scale_each(*node.inputs) or needs_same_scale(node)


@lowers(ops.Binary, priority=INTEGER + 2, declines=_declines_extreme, strided=True)
def _extreme(layer: Layer) -> Sequence[Call]:
    terms = Arithmetic(layer)
    terms.step(str(layer.op.kind), *(terms.read(layer.view(x), x.dtype) for x in layer.inputs))
    return [terms.call(layer.result)]


@explained
def _declines_wide(node: Node) -> str:
    op = node.op
    assert isinstance(op, ops.Binary)
    if reason := _needs_one_scale_each(*node.inputs, node.output):
        return reason
    if node.output.dtype.itemsize != 2 or op.rounding is Rounding.FLOAT:
        return "not TFLite's 16 bits"
    if op.kind in _ADDITIONS:
        fixed_point.addition(node)
    elif op.kind is BinaryKind.MUL:
        fixed_point.requantization(node)
    elif op.kind is BinaryKind.PRELU:
        prelu_rescales(node)
    else:
        return no_kernel(node, "16 bits")
    return ""


@lowers(ops.Binary, priority=INTEGER + 1, declines=_declines_wide, strided=True)
def _wide(layer: Layer) -> Sequence[Call]:
    terms, node, kind = Arithmetic(layer), layer.node, layer.op.kind
    if kind in _ADDITIONS:
        addition = fixed_point.addition(node)
        a, b = (terms.centred(x, addition.left_shift) for x in node.inputs)
        a, b = terms.rescaled(a, addition.first), terms.rescaled(b, addition.second)
        terms.requantized(terms.step(str(kind), a, b), addition.output)
        return [terms.call(layer.result)]
    a, b = map(terms.centred, node.inputs)
    product = terms.step("mul", a, b)
    if kind is BinaryKind.MUL:
        terms.requantized(product, fixed_point.requantization(node))
    else:
        above, below = map(terms.rescaled, (a, product), prelu_rescales(node))
        steps = terms.step("select", terms.step("less", a, terms.number(0)), below, above)
        bounds = fixed_point.bounds(node.output, layer.op.clamp)
        terms.stored(steps, np.int64, zero_point_of(node.output), *bounds)
    return [terms.call(layer.result)]

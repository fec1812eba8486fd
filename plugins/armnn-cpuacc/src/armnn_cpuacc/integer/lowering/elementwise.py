"""Operators that map each byte, or pair of bytes, to a byte."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from armnn import fixed_point, ops
from armnn.fixed_point import scale_of, zero_point_of
from armnn.graph import Array, Node
from armnn.ops import BinaryKind, Rounding
from armnn.sizes import estimate, is_open
from armnn_cpuacc.integer.bias import LARGEST_PRODUCT
from armnn_cpuacc.integer.kernels import elementwise
from armnn_cpuacc.integer.kernels.elementwise import ByteFunction, map_bytes
from armnn_cpuacc.integer.lowering.checks import explained, needs_bytes
from armnn_cpuacc.integer.rescaling import Sums, plan_rescaling
from armnn_cpuacc.integer.tables import (
    BINARY_KINDS,
    MapBytes,
    binary_results,
    every_value,
    unary_table,
)
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import INTEGER, lowers, no_kernel
from armnn_cpuacc.native.program import aligned_zeros

UNARY = (ops.Unary, ops.Clamp, ops.Quantize, ops.Lookup, MapBytes)
_SHORT_ROW = 64
# Rounding the two factors moves the sum a little, and a neighbour may suit the ties better.
_ADJUSTMENTS = list(itertools.product((0, 1, -1), repeat=2))


@explained
def declines_unary(node: Node) -> str:
    if isinstance(node.op, ops.Lookup | MapBytes):
        return ""
    if reason := needs_bytes(node):
        return reason
    return no_kernel(node, "quantised tensors") if unary_table(node) is None else ""


def _look_up(table: Array, source: View, result: View) -> list[Call]:
    counts_up = (np.diff(table.view(np.uint8)) == 1).all()
    function = elementwise.Offset() if counts_up else elementwise.LookUp()
    return map_bytes(function, table, [source], ["uint8"], result)


@lowers(*UNARY, priority=INTEGER, declines=declines_unary, strided=True)
def _unary(layer: Layer) -> Sequence[Call]:
    table = unary_table(layer.node)
    assert table is not None
    return _look_up(table, layer.view(layer.inputs[0]), layer.result)


@lowers(ops.Concat, priority=INTEGER, declines=needs_bytes, strided=True)
def _concat_rescaling(layer: Layer) -> Sequence[Call]:
    axis, start, calls = layer.op.axis, 0, []
    for x in layer.inputs:
        table = fixed_point.quantize(fixed_point.dequantize(every_value(x), x), layer.outputs[0])
        place = layer.result.narrow(axis, start, x.shape[axis])
        calls += _look_up(table, layer.view(x), place)
        start += x.shape[axis]
    return calls


@explained
def declines_binary(node: Node) -> str:
    assert isinstance(node.op, ops.Binary)
    if node.op.kind not in BINARY_KINDS:
        return no_kernel(node, "quantised tensors")
    if reason := needs_bytes(node):
        return reason
    binary_results(node, *(every_value(x)[:1] for x in node.inputs))
    return ""


@lowers(ops.Binary, priority=INTEGER, declines=declines_binary, strided=True)
def _binary(layer: Layer) -> Sequence[Call]:
    function, table = _binary_function(layer.node, layer.context.config().fast_math)
    views, calls = [], []
    for x in layer.inputs:
        view, repeating = _lengthened(layer, layer.view(x))
        views.append(view)
        calls += repeating
    dtypes = [x.dtype.name for x in layer.inputs]
    return calls + map_bytes(function, table, views, dtypes, layer.result)


def _lengthened(layer: Layer, operand: View) -> tuple[View, list[Call]]:
    """Repeat a short row that the result's rows share, so that whole vectors can cross them."""
    shape = layer.result.shape[-2:]
    is_short_row = not is_open(operand.size) and 1 < operand.size == operand.shape[-1] < _SHORT_ROW
    if not is_short_row or estimate(math.prod(layer.result.shape[:-2])) < 4:
        return operand, []
    repeated = layer.scratch(shape, 1)
    return repeated, copy(View.dense(operand.address, shape[1:], 1).broadcast(shape), repeated)


def _binary_function(node: Node, fast_math: bool) -> tuple[ByteFunction, Array]:
    op: Any = node.op
    (a, b), output = node.inputs, node.output
    is_float = op.rounding is Rounding.FLOAT
    if op.kind is BinaryKind.MUL and (fast_math or not is_float):
        sums = Sums(0, -LARGEST_PRODUCT, LARGEST_PRODUCT)
        # With fast_math, a product of integers stands in for ONNX's product of floats.
        on_integers = attrs.evolve(op, rounding=Rounding.SINGLE) if is_float else op
        wanted = fixed_point.requantization(attrs.evolve(node, op=on_integers))
        rescaling = plan_rescaling(wanted, sums, output.dtype, fast_math)
        table = _registers(zero_point_of(a), zero_point_of(b), *rescaling.constants[:, 0])
        return elementwise.Multiply(rescaling.form), table
    results = binary_results(node, every_value(a)[:, None], every_value(b))
    if op.kind in (BinaryKind.ADD, BinaryKind.SUB):
        fitted = _fit_linear(node, results, fast_math)
        if fitted is not None:
            return fitted
    if is_float and op.kind in (BinaryKind.ADD, BinaryKind.SUB, BinaryKind.MUL):
        ends = np.array([results.min(), results.max()], np.float32) - zero_point_of(output)
        floats = np.array([*map(scale_of, (a, b, output)), *ends], np.float32).view(np.int32)
        table = _registers(*map(zero_point_of, (a, b, output)), *floats)
        return elementwise.ThroughFloats(str(op.kind), output.dtype.name), table
    return elementwise.LookUpPairs(), np.ascontiguousarray(results)


def _registers(*words: ArrayLike) -> Array:
    table = aligned_zeros((len(words), target().lanes), np.int32)
    table[...] = np.array(words, np.int64)[:, None]
    return table


def _fit_linear(node: Node, results: Array, fast_math: bool) -> tuple[ByteFunction, Array] | None:
    """Find constants with which `Linear` gives all 65,536 results. There nearly always are some."""
    (a, b), output = node.inputs, node.output
    sign = -1 if getattr(node.op, "kind", None) is BinaryKind.SUB else 1
    ratios = np.array([scale_of(a), sign * scale_of(b)], np.float64) / scale_of(output)
    shift = min(math.floor(math.log2((2**31 - 2**16) / (255 * np.abs(ratios).sum() + 1))), 30)
    if shift < 12:
        return None
    steps_a, steps_b = (every_value(x).astype(np.int64) - zero_point_of(x) for x in (a, b))
    # What is clamped anyway may lie anywhere beyond its end.
    floors = (results.astype(np.int64) - zero_point_of(output)) << shift
    low, high = results.min(), results.max()
    least = np.where(results > low, floors, -(2**40))
    greatest = np.where(results < high, floors + (1 << shift) - 1, 2**40)

    def nudges(totals: Array, side: Array) -> tuple[int, int]:
        """Return the first and the last that suit these totals."""
        first = (least - totals).max(initial=0, where=side)
        return first, (greatest - totals).min(initial=(1 << shift) - 1, where=side)

    for adjustment in _ADJUSTMENTS:
        first, second = np.rint(ratios * 2**shift).astype(np.int64) + adjustment
        totals = np.add.outer(steps_a * first, steps_b * second)
        above, below = nudges(totals, totals >= 0), nudges(totals, totals < 0)
        if fast_math or (above[0] <= above[1] and below[0] <= below[1]):
            start = -zero_point_of(a) * first - zero_point_of(b) * second
            both = max(above[0], below[0]), min(above[1], below[1])
            by_sign = bool(both[0] > both[1]) and not fast_math
            start += 0 if by_sign else sum(both) // 2
            middles = sum(above) // 2, sum(below) // 2
            ends = (np.full(4, end).view(np.int32)[0] for end in (low, high))
            table = _registers(first, second, start, *middles, shift, zero_point_of(output), *ends)
            return elementwise.Linear(output.dtype.name, by_sign), table
    return None

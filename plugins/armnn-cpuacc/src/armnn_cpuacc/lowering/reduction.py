"""Operators that combine elements along axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from armnn import ops
from armnn.graph import Node, Shape
from armnn.sizes import ceil_div, estimate, is_known_to_be, is_open, maximum, minimum
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels import normalization
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.formula import CAST_TYPES, FLOAT
from armnn_cpuacc.kernels.reduction import MOST_TERMS, reduce
from armnn_cpuacc.kernels.search import search
from armnn_cpuacc.kernels.view import Rows, View, around
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, needs_float32, no_kernel
from armnn_cpuacc.native.program import Address

_USUAL_PARTS, _SHORTEST_PART = 32, 64
# A softmax runs across its lines if they are columns that stay in cache, or too short for vectors.
_LONGEST_COLUMN, _SHORT_ROW = 256, 8


def fold(
    layer: Layer, kind: str, source: Address, result: Address, shape: Shape, divisor: int
) -> list[Call]:
    """Return calls that fold [outer, length, inner] to [outer, inner], and divide a sum.

    A long axis is folded in parts, a few rows side by side. That fills the registers, gives the
    threads work, and keeps rounding errors small. The parts do not depend on the threads.
    """
    outer, length, inner = shape
    rows, results = Rows(source, FLOAT * length * inner), Rows(result, FLOAT * inner)
    if is_known_to_be(inner, 1) or (not is_open(length) and length < 4 * _SHORTEST_PART):
        return reduce(kind, rows, results, (outer, length, inner), divisor=divisor)
    abreast = 1 if is_open(inner) else max(8 * target().lanes // inner, 1)
    lines, rest = divmod(length, abreast)
    part_length = minimum(maximum(ceil_div(lines, _USUAL_PARTS), _SHORTEST_PART), MOST_TERMS)
    made = ceil_div(lines, part_length) * abreast
    partial = layer.scratch((outer, made + rest, inner))
    totals = Rows(partial.address, partial.strides[0])
    left_over = View.dense(source, shape).narrow(1, lines * abreast, rest)
    return [
        *reduce(kind, rows, totals, (outer, lines, abreast * inner), part_length=part_length),
        *copy(left_over, partial.narrow(1, made, rest)),
        *reduce(kind, totals, results, (outer, made + rest, inner), divisor=divisor),
    ]


@lowers(ops.Reduce, declines=needs_float32)
def _reduce(layer: Layer) -> Sequence[Call]:
    op, source, result = layer.op, layer.view(layer.inputs[0]), layer.result
    kind = "sum" if op.kind is ops.ReduceKind.MEAN else str(op.kind)
    axes = [axis for axis in op.axes if not is_known_to_be(source.shape[axis], 1)]
    calls = [] if axes else copy(View.dense(source.address, result.shape), result)
    while axes:
        first = stop = axes[-1] + 1
        while axes and axes[-1] == first - 1:
            first = axes.pop()
        shape = around(source.shape, first, stop)
        left = (*source.shape[:first], *source.shape[stop:])
        folded = layer.scratch(left) if axes else result
        divisor = shape[1] if op.kind is ops.ReduceKind.MEAN else 1
        calls += fold(layer, kind, source.address, folded.address, shape, divisor)
        source = folded
    return calls


def _declines_search(node: Node) -> str:
    dtype = node.inputs[0].dtype
    usable = dtype.name in CAST_TYPES and dtype.kind != "b"
    return "" if usable else no_kernel(node, dtype)


@lowers(ops.ArgReduce, declines=_declines_search)
def _search(layer: Layer) -> Sequence[Call]:
    op, x = layer.op, layer.inputs[0]
    shape = around(x.shape, op.axis, op.axis + 1)
    return search(layer.address(x), layer.result.address, x.dtype.name, op.largest, *shape)


@lowers(ops.Softmax, declines=needs_float32, in_place=lambda node: node.inputs)
def _softmax(layer: Layer) -> Sequence[Call]:
    op, x = layer.op, layer.inputs[0]
    outer, length, inner = shape = around(x.shape, op.axis, op.axis + 1)
    source, result = (
        View.dense(address, shape).transposed(0, 2, 1)
        for address in (layer.address(x), layer.result.address)
    )

    def along_rows(source: View, result: View) -> Call:
        rows = View.dense(source.address, (outer * inner, length)).rows
        return normalization.softmax(rows, result.address, outer * inner, length, op.beta, op.log)

    def down_columns(source: View, result: View, shape: tuple[int, int, int]) -> Call:
        return normalization.softmax_down(source.address, result.address, shape, op.beta, op.log)

    if not is_open(length) and length <= _LONGEST_COLUMN and estimate(inner) >= target().lanes:
        return [down_columns(source, result, shape)]
    if not is_open(length) and length <= _SHORT_ROW and estimate(outer) >= target().lanes:
        columns = layer.scratch((length, outer, inner))
        turned, shape = columns.transposed(1, 2, 0), (1, length, outer * inner)
        return [*copy(source, turned), down_columns(columns, columns, shape), *copy(turned, result)]
    if is_known_to_be(inner, 1):
        return [along_rows(source, result)]
    turned = layer.scratch(source.shape)
    return [*copy(source, turned), along_rows(turned, turned), *copy(turned, result)]


@lowers(ops.LayerNorm, ops.RmsNorm, declines=needs_float32, in_place=lambda node: node.inputs[:1])
def _normalize(layer: Layer) -> Sequence[Call]:
    result, (source, *factors) = layer.result, map(layer.address, layer.inputs)
    length = result.shape[-1]
    rows, epsilon = math.prod(result.shape[:-1]), layer.op.epsilon
    return [normalization.normalize(source, result.address, rows, length, epsilon, *factors)]

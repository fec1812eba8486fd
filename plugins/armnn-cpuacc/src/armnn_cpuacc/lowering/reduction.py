"""Operators that combine elements along axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from armnn import ops
from armnn.graph import Node, Shape
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels import normalization
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.formula import CAST_TYPES
from armnn_cpuacc.kernels.reduction import reduce
from armnn_cpuacc.kernels.search import search
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, needs_float32
from armnn_cpuacc.native.program import Address

_MOST_PARTS = 32


def _around(shape: Shape, first: int, stop: int) -> tuple[int, int, int]:
    """Return the sizes before, of and after some neighbouring axes."""
    return math.prod(shape[:first]), math.prod(shape[first:stop]), math.prod(shape[stop:])


def fold(
    layer: Layer, kind: str, source: Address, result: Address, shape: Shape, scale: float
) -> list[Call]:
    """Return calls that fold [outer, length, inner] to [outer, inner], and scale it.

    A long axis is folded in parts, a few rows side by side. That fills the registers, gives the
    threads work, and keeps rounding errors small. The parts do not depend on the threads.
    """
    outer, length, inner = shape
    if inner == 1 or length < 256:
        return [reduce(kind, source, result, outer, length, inner, scale)]
    room = 8 * target().lanes // inner
    abreast = next((n for n in range(room, 1, -1) if length % n == 0), 1)
    most = min(length // abreast // 64, _MOST_PARTS)
    parts = next((n for n in range(most, 1, -1) if length // abreast % n == 0), 1)
    partial = layer.scratch((outer, parts * abreast, inner)).address
    return [
        reduce(
            kind, source, partial, outer * parts, length // abreast // parts, abreast * inner, 1.0
        ),
        reduce(kind, partial, result, outer, parts * abreast, inner, scale),
    ]


@lowers(ops.Reduce, declines=needs_float32)
def _reduce(layer: Layer) -> Sequence[Call]:
    op, source, result = layer.op, layer.view(layer.inputs[0]), layer.result
    kind = "sum" if op.kind is ops.ReduceKind.MEAN else str(op.kind)
    axes = [axis for axis in op.axes if source.shape[axis] > 1]
    calls = [] if axes else copy(View.dense(source.address, result.shape), result)
    while axes:
        first = stop = axes[-1] + 1
        while axes and axes[-1] == first - 1:
            first = axes.pop()
        shape = _around(source.shape, first, stop)
        left = (*source.shape[:first], *source.shape[stop:])
        folded = layer.scratch(left) if axes else result
        scale = 1 / shape[1] if op.kind is ops.ReduceKind.MEAN else 1.0
        calls += fold(layer, kind, source.address, folded.address, shape, scale)
        source = folded
    return calls


def _declines_search(node: Node) -> str:
    dtype = node.inputs[0].dtype
    usable = dtype.name in CAST_TYPES and dtype.kind != "b"
    return "" if usable else f"it has no {node.op.label} kernel for {dtype}"


@lowers(ops.ArgReduce, declines=_declines_search)
def _search(layer: Layer) -> Sequence[Call]:
    op, x = layer.op, layer.inputs[0]
    shape = _around(x.shape, op.axis, op.axis + 1)
    return [search(layer.address(x), layer.result.address, x.dtype.name, op.largest, *shape)]


@lowers(ops.Softmax, declines=needs_float32, in_place=lambda node: node.inputs)
def _softmax(layer: Layer) -> Sequence[Call]:
    op, x = layer.op, layer.inputs[0]
    outer, length, inner = shape = _around(x.shape, op.axis, op.axis + 1)
    source, result = (
        View.dense(address, shape).transposed(0, 2, 1)
        for address in (layer.address(x), layer.result.address)
    )

    def along_rows(source: View, result: View) -> Call:
        rows = View.dense(source.address, (outer * inner, length)).rows
        return normalization.softmax(rows, result.address, outer * inner, length, op.beta, op.log)

    if inner == 1:
        return [along_rows(source, result)]
    turned = layer.scratch(source.shape)
    return [*copy(source, turned), along_rows(turned, turned), *copy(turned, result)]


@lowers(ops.LayerNorm, ops.RmsNorm, declines=needs_float32, in_place=lambda node: node.inputs[:1])
def _normalize(layer: Layer) -> Sequence[Call]:
    result, (source, *factors) = layer.result, map(layer.address, layer.inputs)
    length = result.shape[-1]
    rows, epsilon = result.size // length, layer.op.epsilon
    return [normalization.normalize(source, result.address, rows, length, epsilon, *factors)]

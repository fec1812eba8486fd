"""Operators steered by indices that arrive as data."""

from __future__ import annotations

import math
from collections.abc import Sequence

from armnn import ops
from armnn.graph import Array, Node, Shape
from armnn.sizes import ceil_div, minimum, round_up
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.gather import gather
from armnn_cpuacc.kernels.scatter import scatter
from armnn_cpuacc.kernels.view import View, around
from armnn_cpuacc.kernels.weighted_gather import weighted_gather
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers
from armnn_cpuacc.native.loops import for_each
from armnn_cpuacc.operators import ScatterColumns, WeightedGather


def _declines(node: Node) -> str:
    return "" if node.inputs[1].dtype.kind == "i" else "its indices must be signed"


def out_of_range(layer: Layer, sizes: Shape) -> Array:
    """Return where a kernel reports an index that lies outside these sizes."""
    return layer.fault("index {value} is out of range for size {sizes}", sizes)


def _gather_along(layer: Layer, axes: range, shape: Shape) -> Sequence[Call]:
    source, given = map(layer.view, layer.inputs)
    fault = out_of_range(layer, source.shape[axes.start : axes.stop])
    indices = View.dense(given.address, shape, given.itemsize)
    return [gather(source, axes, indices, layer.result.address, layer.op.wraps, fault)]


@lowers(ops.Gather, declines=_declines)
def _gather(layer: Layer) -> Sequence[Call]:
    return _gather_along(layer, range(layer.op.axis, layer.op.axis + 1), (layer.inputs[1].size, 1))


@lowers(ops.GatherNd, declines=_declines)
def _gather_nd(layer: Layer) -> Sequence[Call]:
    first, (*shape, axes) = layer.op.batch_rank, layer.inputs[1].shape
    batch, lookups = math.prod(shape[:first]), math.prod(shape[first:])
    return _gather_along(layer, range(first, first + axes), (batch, lookups, axes))


@lowers(WeightedGather)
def _weighted_gather(layer: Layer) -> Sequence[Call]:
    op, (x, indices, weights) = layer.op, map(layer.view, layer.inputs)
    source = View.dense(x.address, around(x.shape, op.axis, op.axis + 1))
    fault, result = out_of_range(layer, source.shape[1:2]), layer.result.address
    return [weighted_gather(source, indices, weights.address, result, op.wraps, fault)]


def _declines_scatter(node: Node) -> str:
    op, (x, _, updates) = node.op, node.inputs
    assert isinstance(op, ops.ScatterNd)
    if op.kind is not ops.ScatterKind.REPLACE and (x.quantization or x.dtype in ("bool", "f2")):
        return f"it only replaces elements of {x.dtype}"
    if not x.quantization == updates.quantization == node.output.quantization:
        return "its ScatterNd kernel does not change the scale"
    return _declines(node) or ("its tensor is empty" if 0 in x.shape else "")


@lowers(ops.ScatterNd, declines=_declines_scatter, takes_empty=True)
def _scatter_nd(layer: Layer) -> Sequence[Call]:
    (source, given, updates), result = map(layer.view, layer.inputs), layer.result
    op, (*lookups, axes) = layer.op, given.shape
    indices = View.dense(given.address, (math.prod(lookups), axes), given.itemsize)
    fault, dtype = out_of_range(layer, result.shape[:axes]), layer.inputs[0].dtype
    merge = scatter(str(op.kind), dtype.kind, updates.address, indices, result, op.wraps, fault)
    return [*copy(source, result), merge]


@lowers(ScatterColumns)
def _scatter_columns(layer: Layer) -> Sequence[Call]:
    """Columns are transposed a block at a time, and merged while they are still in cache."""
    (source, given, columns), result = map(layer.view, layer.inputs), layer.result
    op, (length, count), axes = layer.op.scatter, columns.shape, given.shape[-1]
    indices = View.dense(given.address, (count, axes), given.itemsize)
    fault, dtype = out_of_range(layer, result.shape[:axes]), layer.inputs[0].dtype
    fitting = ceil_div(target().cache_bytes // 8, length * columns.itemsize)
    step = min(round_up(fitting, target().lanes), count)
    scratch = layer.scratch((step, length), columns.itemsize)

    def block(number: int) -> list[Call]:
        first = number * step
        size = minimum(step, count - first)
        rows, places = scratch.narrow(0, 0, size), indices.narrow(0, first, size)
        merge = scatter(str(op.kind), dtype.kind, rows.address, places, result, op.wraps, fault)
        return [*copy(columns.narrow(1, first, size).transposed(1, 0), rows), merge]

    return [*copy(source, result), *for_each(ceil_div(count, step), block, in_order=True)]

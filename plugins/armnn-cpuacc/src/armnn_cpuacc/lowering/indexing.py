"""Operators steered by indices that arrive as data."""

from __future__ import annotations

import math
from collections.abc import Sequence

from armnn import ops
from armnn.graph import Array, Node, Shape
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.gather import gather
from armnn_cpuacc.kernels.scatter import scatter
from armnn_cpuacc.kernels.view import View, around
from armnn_cpuacc.kernels.weighted_gather import weighted_gather
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers
from armnn_cpuacc.operators import WeightedGather


def _declines(node: Node) -> str:
    return "" if node.inputs[1].dtype.kind == "i" else "its indices must be signed"


def out_of_range(layer: Layer, sizes: Shape) -> Array:
    """Return where a kernel reports an index that lies outside these sizes."""
    return layer.fault("index {value} is out of range for size {sizes}", sizes)


def _pick(layer: Layer, axes: range, shape: Shape) -> Sequence[Call]:
    source, given = map(layer.view, layer.inputs)
    fault = out_of_range(layer, source.shape[axes.start : axes.stop])
    indices = View.dense(given.address, shape, given.itemsize)
    return [gather(source, axes, indices, layer.result.address, layer.op.wraps, fault)]


@lowers(ops.Gather, declines=_declines)
def _gather(layer: Layer) -> Sequence[Call]:
    return _pick(layer, range(layer.op.axis, layer.op.axis + 1), (layer.inputs[1].size, 1))


@lowers(ops.GatherNd, declines=_declines)
def _gather_nd(layer: Layer) -> Sequence[Call]:
    first, (*shape, axes) = layer.op.batch_rank, layer.inputs[1].shape
    batch, picks = math.prod(shape[:first]), math.prod(shape[first:])
    return _pick(layer, range(first, first + axes), (batch, picks, axes))


@lowers(WeightedGather)
def _weighted_gather(layer: Layer) -> Sequence[Call]:
    op, (x, indices, weights) = layer.op, map(layer.view, layer.inputs)
    source = View.dense(x.address, around(x.shape, op.axis, op.axis + 1))
    fault, target = out_of_range(layer, source.shape[1:2]), layer.result.address
    return [weighted_gather(source, indices, weights.address, target, op.wraps, fault)]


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
    op, (*picks, axes) = layer.op, given.shape
    indices = View.dense(given.address, (math.prod(picks), axes), given.itemsize)
    fault, dtype = out_of_range(layer, result.shape[:axes]), layer.inputs[0].dtype
    merge = scatter(str(op.kind), dtype.kind, updates.address, indices, result, op.wraps, fault)
    return [*copy(source, result), merge]

"""Operators steered by indices that arrive as data."""

from __future__ import annotations

import math
from collections.abc import Sequence

from armnn import ops
from armnn.graph import Node, Shape
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.gather import gather
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers


def _declines(node: Node) -> str:
    return "" if node.inputs[1].dtype.kind == "i" else "its indices must be signed"


def _pick(layer: Layer, axes: range, shape: Shape) -> Sequence[Call]:
    source, given = map(layer.view, layer.inputs)
    context = layer.context

    def describe(index: int) -> str:
        sizes = context.sizes.evaluate(source.shape[axes.start : axes.stop])
        return f"index {index} is out of range for size {' x '.join(map(str, sizes))}"

    fault = layer.fault(describe)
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

"""Operators that choose among elements by their values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Node
from armnn.sizes import minimum
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels import suppression, top_k
from armnn_cpuacc.kernels.copy import fill
from armnn_cpuacc.kernels.heap import RANK
from armnn_cpuacc.kernels.nonzero import non_zero
from armnn_cpuacc.kernels.view import around
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, no_kernel


def _declines_top_k(node: Node) -> str:
    dtype = node.inputs[0].dtype
    return "" if dtype.name in top_k.DTYPES else no_kernel(node, dtype)


@lowers(ops.TopK, declines=_declines_top_k)
def _top_k(layer: Layer) -> Sequence[Call]:
    op, (x,) = layer.op, layer.inputs
    source, values, indices = map(layer.address, (x, *layer.outputs))
    heap = layer.scratch_per_thread((op.count,), RANK).address
    shape = around(x.shape, op.axis, op.axis + 1)
    addresses = source, values, indices, heap
    return [top_k.top_k(*addresses, x.dtype.name, shape, count=op.count, largest=op.largest)]


def _declines_non_zero(node: Node) -> str:
    x = node.inputs[0]
    if x.dtype == np.float16:
        return no_kernel(node, x.dtype)
    return "" if x.rank else "it takes no scalar"


@lowers(ops.NonZero, declines=_declines_non_zero, takes_empty=True)
def _non_zero(layer: Layer) -> Sequence[Call]:
    (x,), (coordinates, count) = layer.inputs, map(layer.address, layer.outputs)
    return [non_zero(layer.view(x), x.dtype.kind == "f", coordinates, count)]


def _declines_suppression(node: Node) -> str:
    is_float32 = all(x.dtype == np.float32 for x in node.inputs)
    return "" if is_float32 else no_kernel(node, node.inputs[0].dtype)


@lowers(ops.NonMaxSuppression, declines=_declines_suppression, takes_empty=True)
def _suppress(layer: Layer) -> Sequence[Call]:
    op, (boxes, scores), (rows, count) = layer.op, layer.inputs, map(layer.view, layer.outputs)
    images, classes, candidates = scores.shape
    lists, most = images * classes, minimum(op.most, candidates)
    parameters = suppression.SuppressionParameters(
        boxes=layer.address(boxes),
        scores=layer.address(scores),
        candidates=candidates,
        classes=classes,
        lists=lists,
        least_score=float(op.score_threshold),
        most_overlap=float(op.overlap_threshold),
        most=most,
        heap=layer.scratch_per_thread((candidates,), RANK).address,
        kept=layer.scratch_per_thread((4, most + suppression.LANES)).address,
        survivors=layer.scratch((lists, most + 1), 8).address,
        rows=rows.address,
        count=count.address,
    )
    return [
        *fill(rows, np.zeros((), np.int64)),
        suppression.suppress_lists(None, parameters, units=lists, cycles=4 * scores.size),
        suppression.report_lists(None, parameters, units=1, cycles=0),
    ]


@lowers(ops.SoftSuppression, takes_empty=True)
def _suppress_softly(layer: Layer) -> Sequence[Call]:
    boxes, scores, most_overlap, least_score, sigma = map(layer.address, layer.inputs)
    indices, kept_scores, count = map(layer.view, layer.outputs)
    candidates, most = layer.inputs[1].size, layer.op.count
    parameters = suppression.SoftParameters(
        boxes=boxes,
        scores=scores,
        candidates=candidates,
        most_overlap=most_overlap,
        least_score=least_score,
        sigma=sigma,
        most=most,
        heap=layer.scratch((candidates,), RANK).address,
        kept=layer.scratch((4, most + suppression.LANES)).address,
        decayed=layer.scratch((candidates,)).address,
        compared=layer.scratch((candidates,), 8).address,
        indices=indices.address,
        kept_scores=kept_scores.address,
        count=count.address,
        fault=layer.fault("sigma cannot be negative"),
    )
    return [
        *fill(indices, np.zeros((), np.int32)),
        *fill(kept_scores, np.zeros((), np.float32)),
        suppression.suppress_softly(None, parameters, units=1, cycles=0),
    ]

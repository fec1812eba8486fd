"""Quantised pools, reductions and softmax."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Node
from armnn.ops import ReduceKind
from armnn.sizes import ceil_div, is_known_to_be
from armnn_cpuacc.integer.bias import MOST_BYTES, TOO_LARGE
from armnn_cpuacc.integer.kernels.pooling import BytePoolParameters, BytePoolVariant, pool_rows
from armnn_cpuacc.integer.kernels.softmax import (
    ByteSoftmaxParameters,
    ByteSoftmaxVariant,
    softmax_lines,
)
from armnn_cpuacc.integer.kernels.widths import by_width
from armnn_cpuacc.integer.lowering.checks import explained, needs_bytes, needs_one_scale
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.pooling import walk
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.lowering.convolution import window_of
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import INTEGER, lowers, no_kernel


def _pool_calls(
    layer: Layer, kind: str, source: View, result: View, window: Window, **rescaling: int
) -> list[Call]:
    batch, height, width, channels = result.shape

    def call(lanes: int) -> Call:
        parameters = BytePoolParameters(
            channels,
            ceil_div(channels, lanes),
            source.address,
            *source.image_strides,
            walk(window, 0, source.shape[1]),
            walk(window, 1, source.shape[2]),
            window.dilations[0] * source.strides[1],
            window.dilations[1] * source.strides[2],
            result.address,
            *result.image_strides,
            height,
            width,
            *fixed_point.bounds(layer.outputs[0], getattr(layer.op, "clamp", ops.UNBOUNDED)),
        )._replace(**rescaling)
        variant = BytePoolVariant(kind, layer.inputs[0].dtype.name, lanes)
        units = batch * height * parameters.vectors
        cycles = units * width * (2 * math.prod(window.size) + 10)
        return pool_rows(variant, parameters, units=units, cycles=cycles)

    return by_width(channels, target().vector_bytes, call)


@explained
def _declines_pool(node: Node) -> str:
    op: Any = node.op
    if op.counts_padding:
        return "its quantised pools do not count padding"
    return needs_one_scale(node) or (TOO_LARGE if math.prod(op.window) >= MOST_BYTES else "")


@lowers(ops.Pool2d, priority=INTEGER, declines=_declines_pool, strided=True)
def _pool(layer: Layer) -> Sequence[Call]:
    source, window = layer.view(layer.inputs[0]), window_of(layer.node)
    return _pool_calls(layer, str(layer.op.kind), source, layer.result, window)


def _around_axes(node: Node) -> tuple[int, int, int] | None:
    """Return the sizes before, of and after the reduced axes, if no kept one parts them."""
    op: Any = node.op
    shape = node.inputs[0].shape
    long = [axis for axis in op.axes if not is_known_to_be(shape[axis], 1)] or [len(shape)]
    outer, inner = math.prod(shape[: long[0]]), math.prod(shape[long[-1] + 1 :])
    length = math.prod(shape[axis] for axis in op.axes)
    return (outer, length, inner) if is_known_to_be(outer * inner, node.output.size) else None


def _ratio(node: Node) -> float:
    return fixed_point.scale_of(node.inputs[0]) / fixed_point.scale_of(node.output)


@explained
def _declines_reduce(node: Node) -> str:
    op: Any = node.op
    sizes = _around_axes(node)
    if op.kind is ReduceKind.PROD or not sizes:
        return f"it has no quantised {op.label} kernel for these axes"
    if op.kind in (ReduceKind.MAX, ReduceKind.MIN):
        return needs_one_scale(node)
    if reason := needs_bytes(node):
        return reason
    fixed_point.Rescale.of(_ratio(node))
    return TOO_LARGE if sizes[1] >= MOST_BYTES else ""


@lowers(ops.Reduce, priority=INTEGER, declines=_declines_reduce)
def _reduce(layer: Layer) -> Sequence[Call]:
    (x,), kind, sizes = layer.inputs, layer.op.kind, _around_axes(layer.node)
    assert sizes
    outer, length, inner = sizes
    source = View.dense(layer.address(x), (outer, 1, length, inner), 1)
    result = View.dense(layer.result.address, (outer, 1, 1, inner), 1)
    window = Window((1, length), (1, 1), (1, 1), ((0, 0), (0, 0)))
    if kind not in (ReduceKind.SUM, ReduceKind.MEAN):
        return _pool_calls(layer, str(kind), source, result, window)
    mantissa, exponent = map(int, fixed_point.split(_ratio(layer.node)))
    rescaling = {
        "mantissa": mantissa,
        "exponent": exponent,
        "divisor": length if kind is ReduceKind.MEAN else 1,
        "source_zero": fixed_point.zero_point_of(x),
        "target_zero": fixed_point.zero_point_of(layer.outputs[0]),
    }
    return _pool_calls(layer, "sum", source, result, window, **rescaling)


@explained
def _declines_softmax(node: Node) -> str:
    op: Any = node.op
    if reason := needs_bytes(node):
        return reason
    is_defined = fixed_point.has_integer_softmax(node) and not op.log
    return "" if is_defined else no_kernel(node, "this output scale")


@lowers(ops.Softmax, priority=INTEGER, declines=_declines_softmax)
def _softmax(layer: Layer) -> Sequence[Call]:
    (x,), axis = layer.inputs, layer.op.axis
    parameters = ByteSoftmaxParameters(
        layer.address(x),
        layer.result.address,
        x.shape[axis],
        math.prod(x.shape[axis + 1 :]),
        fixed_point.softmax_exponentials(layer.node).astype(np.int64),
        np.iinfo(layer.outputs[0].dtype).min,
    )
    lines = math.prod(x.shape[:axis]) * parameters.inner
    variant, cycles = ByteSoftmaxVariant(x.dtype.name), 8 * x.size + 60 * lines
    return [softmax_lines(variant, parameters, units=lines, cycles=cycles)]

"""Operators that only move elements, whatever their type."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Array, Node, Tensor
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels import copy
from armnn_cpuacc.kernels.frame import frame
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Stage, Strip, lowers, lowers_in_strips
from armnn_cpuacc.operators import Frame


@lowers(ops.Reshape)
def _reshape(layer: Layer) -> Sequence[Call]:
    result = layer.result
    source = View.dense(layer.address(layer.inputs[0]), result.shape, result.itemsize)
    return copy.copy(source, result)


@lowers(ops.Transpose, strided=True)
def _transpose(layer: Layer) -> Sequence[Call]:
    return copy.copy(layer.view(layer.inputs[0]).transposed(*layer.op.axes), layer.result)


@lowers(ops.Broadcast, strided=True)
def _broadcast(layer: Layer) -> Sequence[Call]:
    return copy.copy(layer.view(layer.inputs[0]).broadcast(layer.op.shape), layer.result)


@lowers(ops.Slice, strided=True)
def _slice(layer: Layer) -> Sequence[Call]:
    return copy.copy(layer.view(layer.inputs[0])[layer.op.slices], layer.result)


def _rescales(node: Node) -> str:
    same = all(tensor.quantization == node.output.quantization for tensor in node.inputs)
    return "" if same else f"its {node.op.label} kernel does not change the scale"


@lowers(ops.Concat, declines=_rescales, strided=True)
def _concat(layer: Layer) -> Sequence[Call]:
    axis, start, calls = layer.op.axis, 0, []
    for part in map(layer.view, layer.inputs):
        calls += copy.copy(part, layer.result.along(axis, slice(start, start + part.shape[axis])))
        start += part.shape[axis]
    return calls


def _declines_pad(node: Node) -> str:
    op, x = node.op, node.inputs[0]
    assert isinstance(op, ops.Pad)
    if op.mode is ops.PadMode.CONSTANT:
        is_zero_point = not x.quantization or not (op.value or x.quantization.per_channel)
        return "" if is_zero_point else "it pads a quantised tensor only with zero"
    spare = op.mode is ops.PadMode.REFLECT
    fits = all(max(pair) <= size - spare for pair, size in zip(op.widths, x.shape, strict=True))
    return "" if fits or op.mode is ops.PadMode.EDGE else "the padding is wider than the tensor"


def _stored(value: float, tensor: Tensor) -> Array:
    number = tensor.quantization.zero_point if tensor.quantization else value
    with np.errstate(all="ignore"):
        return np.array(number).astype(tensor.dtype)


@lowers(ops.Pad, declines=_declines_pad, strided=True)
def _pad(layer: Layer) -> Sequence[Call]:
    op, source, result = layer.op, layer.view(layer.inputs[0]), layer.result
    before = [width for width, _ in op.widths]
    if op.mode is ops.PadMode.CONSTANT:
        return copy.pad(source, result, before, _stored(op.value, layer.outputs[0]))
    inside = [slice(start, start + size) for start, size in zip(before, source.shape, strict=True)]
    calls = copy.copy(source, result[tuple(inside)])
    for axis, (first, last) in enumerate(op.widths):
        filled = result[tuple(inside)]
        inside[axis] = slice(None)
        band, end = result[tuple(inside)], first + source.shape[axis]
        borders = band.along(axis, slice(first)), band.along(axis, slice(end, None))
        for part, border in zip(
            _border_sources(op.mode, filled, axis, first, last), borders, strict=True
        ):
            calls += copy.copy(part.broadcast(border.shape), border)
    return calls


def _border_sources(
    mode: ops.PadMode, view: View, axis: int, before: int, after: int
) -> tuple[View, View]:
    """Return what goes before and after a view along an axis."""
    size, skip = view.shape[axis], int(mode is ops.PadMode.REFLECT)
    if mode is ops.PadMode.EDGE:
        return view.along(axis, slice(1)), view.along(axis, slice(size - 1, None))
    if mode is not ops.PadMode.WRAP:
        view = view.along(axis, slice(None, None, -1))
    leading = view.along(axis, slice(size - skip - before, size - skip))
    return leading, view.along(axis, slice(skip, skip + after))


@lowers_in_strips(Frame)
def _frame(layer: Layer) -> Stage:
    op, output = layer.op, layer.outputs[0]
    filler = np.full(output.shape[2:], op.value, output.dtype)
    (top, _), (left, _) = op.pads

    def stage(strip: Strip) -> Sequence[Call]:
        source = strip.source.transposed(0, 2, 3, 1) if op.planar else strip.source
        return [frame(source, strip.result, top, left, filler).part(strip.rows)]

    return stage

"""Operators that only move elements, whatever their type."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Array, Node, Tensor
from armnn.sizes import at_least, is_known_to_be
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels import copy
from armnn_cpuacc.kernels.arange import arange
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.kernels.formula import Formula
from armnn_cpuacc.kernels.frame import frame
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Stage, Strip, lowers, lowers_in_strips, needs_same_scale
from armnn_cpuacc.native.program import Address
from armnn_cpuacc.operators import ArangeFrom, Frame


@lowers(ops.Sizes)
def _sizes(layer: Layer) -> Sequence[Call]:
    """The values are words of the table, of which narrower integers take the low bytes."""
    result, values = layer.result, layer.op.values
    words = View(Address(tuple(values)), (len(values),), (8,), result.itemsize)
    return copy.copy(words, View.dense(result.address, words.shape, result.itemsize))


@lowers(ops.Arange, takes_empty=True)
def _arange(layer: Layer) -> Sequence[Call]:
    return [arange(Address((0,)), layer.result.address, layer.op.count)]


@lowers(ArangeFrom, takes_empty=True)
def _arange_from(layer: Layer) -> Sequence[Call]:
    return [arange(layer.address(layer.inputs[0]), layer.result.address, layer.op.count)]


@lowers(ops.Reshape, takes_empty=True)
def _reshape(layer: Layer) -> Sequence[Call]:
    result = layer.result
    source = View.dense(layer.address(layer.inputs[0]), result.shape, result.itemsize)
    return copy.copy(source, result)


@lowers(ops.Transpose, strided=True, takes_empty=True)
def _transpose(layer: Layer) -> Sequence[Call]:
    return copy.copy(layer.view(layer.inputs[0]).transposed(*layer.op.axes), layer.result)


@lowers(ops.Broadcast, strided=True, takes_empty=True)
def _broadcast(layer: Layer) -> Sequence[Call]:
    source, result = layer.view(layer.inputs[0]).broadcast(layer.op.shape), layer.result
    if not source.shape or not is_known_to_be(source.strides[-1], 0):
        return copy.copy(source, result)
    spread = evaluate(Formula(), [source], result, [f"uint{8 * result.itemsize}"])
    return [spread.only_if(at_least(result.size, 1))]


@lowers(ops.Slice, strided=True, takes_empty=True)
def _slice(layer: Layer) -> Sequence[Call]:
    part = layer.view(layer.inputs[0])[layer.op.slices]
    # Guards may have proved it empty since the result's shape was worked out.
    return [] if is_known_to_be(part.size, 0) else copy.copy(part, layer.result)


@lowers(ops.Concat, declines=needs_same_scale, strided=True, takes_empty=True)
def _concat(layer: Layer) -> Sequence[Call]:
    axis, start, calls = layer.op.axis, 0, []
    for part in map(layer.view, layer.inputs):
        calls += copy.copy(part, layer.result.narrow(axis, start, part.shape[axis]))
        start += part.shape[axis]
    return calls


def _declines_pad(node: Node) -> str:
    op, x = node.op, node.inputs[0]
    assert isinstance(op, ops.Pad)
    if op.mode is ops.PadMode.CONSTANT:
        is_zero_point = not x.quantization or not (op.value or x.quantization.per_channel)
        return "" if is_zero_point else "it pads a quantised tensor only with zero"
    spare = op.mode is ops.PadMode.REFLECT
    fits = (max(pair) <= size - spare for pair, size in zip(op.widths, x.shape, strict=True))
    return (
        "" if op.mode is ops.PadMode.EDGE or all(fits) else "the padding is wider than the tensor"
    )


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

    def inside(first_axis: int) -> View:
        """The result, less its borders on the axes from this one on."""
        view = result
        for axis in range(first_axis, len(before)):
            view = view.narrow(axis, before[axis], source.shape[axis])
        return view

    calls = copy.copy(source, inside(0))
    for axis, (first, last) in enumerate(op.widths):
        filled, band = inside(axis), inside(axis + 1)
        borders = band.narrow(axis, 0, first), band.narrow(axis, first + source.shape[axis], last)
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
        return view.narrow(axis, 0, 1), view.narrow(axis, size - 1, 1)
    if mode is not ops.PadMode.WRAP:
        view = view.narrow(axis, size - 1, size, -1)
    return view.narrow(axis, size - skip - before, before), view.narrow(axis, skip, after)


@lowers_in_strips(Frame)
def _frame(layer: Layer) -> Stage:
    op, output = layer.op, layer.outputs[0]
    value = np.array(op.value, output.dtype)
    (top, _), (left, _) = op.pads

    def stage(strip: Strip) -> Sequence[Call]:
        source = strip.source.transposed(0, 2, 3, 1) if op.planar else strip.source
        call = frame(source, strip.result, top, left, value)
        return [call.part(strip.rows)] if call.units.count else []

    return stage

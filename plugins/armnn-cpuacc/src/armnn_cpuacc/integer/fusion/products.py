"""Quantised products that have no kernel of their own, spelt exactly in those that do."""

from __future__ import annotations

import functools
import math

import numpy as np

from armnn import fixed_point, ops
from armnn.backend import Phases
from armnn.graph import Array, Constant, Graph, Node, Quantization, Rewriter, Tensor, rewrite
from armnn.sizes import ceil_div, is_known_shape, maximum, minimum
from armnn_cpuacc.integer.bias import EXACT_DEPTH, LARGEST_PRODUCT, TOO_LARGE
from armnn_cpuacc.integer.lowering.checks import (
    declines_product,
    explained,
    has_byte_zero_points,
    needs_bytes,
)
from armnn_cpuacc.integer.lowering.conversion import Requantize
from armnn_cpuacc.integer.weights import centred
from armnn_cpuacc.lowering.registry import INTEGER, replaced_by_fusion
from armnn_cpuacc.lowering.transposed import MOST_PHASES


def respell_products(graph: Graph) -> Graph:
    return rewrite(graph, _matmul_in_floats, _transposed_by_phase)


@explained
def _declines_matmul(node: Node) -> str:
    a, b = node.inputs
    if reason := needs_bytes(node, a, node.output):
        return reason
    if not has_byte_zero_points(b):
        return "its quantised MatMul needs 8-bit tensors"
    fixed_point.requantization(node)
    return "" if a.shape[-1] * LARGEST_PRODUCT < 2**31 else TOO_LARGE


replaced_by_fusion(ops.MatMul, priority=INTEGER, declines=_declines_matmul)


def _matmul_in_floats(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, ops.MatMul) or not node.output.quantization:
        return None
    a, b = node.inputs
    pieces = int(ceil_div(a.shape[-1], EXACT_DEPTH))

    def steps(x: Tensor, axis: int, start: int) -> Tensor:
        old = fixed_point.quantization_of(x)
        unscaled = Quantization(np.ones(len(old.scales)), old.zero_points, old.axis)
        if pieces > 1:
            piece = slice(start, start + EXACT_DEPTH)
            x = rewriter.apply(ops.Slice.along(x.rank + axis, piece, x.rank), x)
        return rewriter.apply(ops.Dequantize(unscaled), x)

    parts = []
    for start in range(0, pieces * EXACT_DEPTH, EXACT_DEPTH):
        product = rewriter.apply(ops.MatMul(), steps(a, -1, start), steps(b, -2, start))
        parts.append(rewriter.apply(ops.Cast(np.int32), product))
    add = functools.partial(rewriter.apply, ops.Binary(ops.BinaryKind.ADD))
    requantize = Requantize(fixed_point.requantization(node), node.output)
    return rewriter.apply(requantize, functools.reduce(add, parts))


def _declines_transposed(node: Node) -> str:
    op = node.op
    assert isinstance(op, ops.TransposeConv2d)
    if (op.groups, *op.dilations) != (1, 1, 1) or math.prod(op.strides) > MOST_PHASES:
        return "its quantised TransposeConv2d has no groups, dilations or long strides"
    return declines_product(node)


replaced_by_fusion(ops.TransposeConv2d, priority=INTEGER, declines=_declines_transposed)


def _transposed_by_phase(node: Node, rewriter: Rewriter) -> Tensor | None:
    """A convolution with an output for each phase of the stride, which are then interleaved."""
    op = node.op
    if not isinstance(op, ops.TransposeConv2d) or not node.output.quantization:
        return None
    split = Phases.of(op, node.inputs[0].shape, node.inputs[1].shape, node.output.shape)
    padding = tuple((maximum(before, 0), maximum(after, 0)) for before, after in split.pads)
    y = rewriter.apply(
        ops.Conv2d(padding=padding, clamp=op.clamp, rounding=op.rounding),
        node.inputs[0],
        *(rewriter.constant(c, quantization=q) for c, q in _phase_constants(node, split)),
        quantization=node.output.quantization,
    )
    channels = node.output.shape[3]
    (batch, rows, columns, _), (down, across) = y.shape, op.strides
    y = rewriter.apply(ops.Reshape((batch * rows, columns, down, across * channels)), y)
    y = rewriter.apply(ops.Transpose((0, 2, 1, 3)), y)
    y = rewriter.apply(ops.Reshape((batch, rows * down, columns * across, channels)), y)
    kept = []
    for axis, stride in enumerate(op.strides):
        start = split.crops[axis] - stride * minimum(split.pads[axis][0], 0)
        kept.append(slice(start, start + node.output.shape[1 + axis]))
    whole = is_known_shape(y.shape, node.output.shape)
    return y if whole else rewriter.apply(ops.Slice.of(slice(None), *kept, slice(None)), y)


def _phase_constants(node: Node, split: Phases) -> list[tuple[Constant, Quantization | None]]:
    """Return the weights and the bias, with the outputs repeated for each phase."""
    op, (_, weights, bias) = split.op, node.inputs
    assert weights.constant and bias.constant
    phases, old = math.prod(op.strides), fixed_point.quantization_of(weights)
    scales = old
    if old.per_channel:
        scales = Quantization(
            np.tile(old.scales, phases), np.resize(old.zero_points, phases * bias.size), 0
        )
    shape = phases * bias.size, *split.window, weights.shape[3]
    key = f"phases {op.strides} {op.dilations}"

    def spread(values: Array) -> Array:
        steps = split.filters(centred(weights, values))[0]
        return np.asarray(steps + scales.arrays(4)[1], weights.dtype)

    def repeat(values: Array) -> Array:
        return np.tile(values, phases)

    return [
        (Constant.derived(f"{key} {old}", shape, weights.dtype, spread, weights.constant), scales),
        (Constant.derived(key, shape[:1], bias.dtype, repeat, bias.constant), None),
    ]

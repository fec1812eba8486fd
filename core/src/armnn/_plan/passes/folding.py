"""What a layer can do itself at no cost: a constant scale or shift, a clamp, zero padding."""

import math

import attrs
import numpy as np

from armnn import ops
from armnn._plan.passes.matching import (
    ADD,
    DIV,
    MUL,
    SUB,
    is_float,
    is_unstretched,
    move_behind,
    reapply,
)
from armnn._plan.passes.moves import reshaped, transposed
from armnn.graph import Node, Rewriter, Tensor

# Each takes (x, weights, bias), and has the output channel first in both.
_LAYERS = (ops.Conv2d, ops.Conv3d, ops.TransposeConv2d, ops.FullyConnected)
_CLAMPING = (*_LAYERS, ops.Binary, ops.Pool2d, ops.Pool3d)
_LARGEST_FACTOR = 1e15


def matmul_as_layer(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, ops.MatMul) or not is_float(node):
        return None
    x, matrix = node.inputs
    if not matrix.is_constant or math.prod(matrix.shape[:-2]) != 1 or matrix.rank > x.rank:
        return None
    weights = transposed(rewriter, reshaped(rewriter, matrix, matrix.shape[-2:]), (1, 0))
    bias = rewriter.constant(np.zeros(weights.shape[0], x.dtype))
    return rewriter.apply(ops.FullyConnected(), x, weights, bias)


def fold_scale_or_shift(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Arithmetic with one constant for each channel, as of a batch normalisation."""
    if not isinstance(node.op, ops.Binary) or not is_float(node):
        return None
    op = attrs.evolve(node.op, clamp=ops.UNBOUNDED)
    y, operand = node.inputs
    if y.is_constant and op in (ADD, MUL):
        y, operand = operand, y
    layer = rewriter.sole_producer(y, *_LAYERS, ops.LayerNorm, ops.DynamicFullyConnected)
    if op not in (ADD, SUB, MUL, DIV) or not layer:
        return None
    if not is_unstretched(y.shape, node.output.shape):
        return None
    x, weights, bias = layer.inputs
    if getattr(layer.op, "clamp", ops.UNBOUNDED) != ops.UNBOUNDED or not bias.is_constant:
        return None
    if not operand.is_constant or math.prod(operand.shape[:-1]) != 1:
        return None
    scales = op in (MUL, DIV)
    if scales and (
        weights.quantization or not weights.is_constant or not _is_safe_factor(operand, op)
    ):
        return None
    rewriter.absorb(layer)
    if scales:
        column = reshaped(rewriter, operand, (operand.size, *[1] * (weights.rank - 1)))
        weights = rewriter.apply(op, weights, column)
    bias = rewriter.apply(op, bias, reshaped(rewriter, operand, (operand.size,)))
    if isinstance(layer.op, _LAYERS):
        return rewriter.apply(attrs.evolve(layer.op, clamp=node.op.clamp), x, weights, bias)
    result = rewriter.apply(layer.op, x, weights, bias)
    bounded = node.op.clamp != ops.UNBOUNDED
    return rewriter.apply(ops.Clamp(*node.op.clamp), result) if bounded else result


def _is_safe_factor(operand: Tensor, op: ops.Binary) -> bool:
    """Whether weights can be scaled like this without overflowing."""
    sizes = np.abs(operand.value)
    return bool(np.all(sizes < _LARGEST_FACTOR if op == MUL else sizes > 1 / _LARGEST_FACTOR))


def fold_clamp(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, ops.Clamp) or not is_float(node):
        return None
    if (layer := rewriter.sole_producer(node.inputs[0], *_CLAMPING, ops.Clamp)) is None:
        return None
    inner = layer.op
    rewriter.absorb(layer)
    if isinstance(inner, _CLAMPING):
        clamp = _clamped(inner.clamp, node.op)
        return rewriter.apply(attrs.evolve(inner, clamp=clamp), *layer.inputs)
    assert isinstance(inner, ops.Clamp)
    return rewriter.apply(ops.Clamp(*_clamped((inner.low, inner.high), node.op)), *layer.inputs)


def _clamped(bounds: ops.Bounds, outer: ops.Clamp) -> ops.Bounds:
    """The one clamp that does what `bounds` and then `outer` do."""
    low, high = (min(max(bound, outer.low), outer.high) for bound in bounds)
    return low, high


def fold_pad(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Zeros around an image are a convolution's own padding, on integers too."""
    if not isinstance(node.op, ops.Conv2d | ops.Conv3d):
        return None
    image, weights, bias = node.inputs
    pad = move_behind(rewriter, image, ops.Pad)
    if not (pad and isinstance(pad.op, ops.Pad) and pad.op == ops.Pad(pad.op.widths)):
        return None
    batch, *spatial, channels = pad.op.widths
    if any(batch + channels) or pad.inputs[0].is_empty:
        return None
    rewriter.absorb(pad)
    padding = tuple((a + c, b + d) for (a, b), (c, d) in zip(node.op.pads, spatial, strict=True))
    op = attrs.evolve(node.op, padding=padding)
    return reapply(rewriter, node, pad.inputs[0], weights, bias, op=op)

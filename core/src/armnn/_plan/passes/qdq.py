"""Dequantise, compute, quantise: ONNX's way to write an integer operator."""

import math
from collections.abc import Hashable
from typing import NamedTuple, cast

import attrs
import numpy as np

from armnn import ops
from armnn._plan.passes.matching import ADD, MUL, SUB, is_elementwise, is_unstretched
from armnn.graph import Node, Quantization, Rewriter, Shape, Tensor
from armnn.sizes import structure

_LAYERS = (ops.Conv2d, ops.TransposeConv2d, ops.FullyConnected)
_DEPTH = 8  # The longest chain of nodes that is looked through.
_FLOAT = ops.Rounding.FLOAT


class _Dequantized(NamedTuple):
    """A float tensor that is `source` dequantised and then rearranged by `moves`."""

    source: Tensor
    quantization: Quantization  # After the moves.
    moves: tuple[Node, ...] = ()

    def build(self, rewriter: Rewriter) -> Tensor:
        """The same tensor in integers."""
        x, scale = self.source, self.quantization
        if x.constant:  # Scales for each channel are attached once the channels are in place.
            x = rewriter.constant(x.constant, quantization=None if scale.per_channel else scale)
        elif x.quantization != scale:
            x = rewriter.apply(ops.Cast(x.dtype), x, quantization=scale)
        for move in self.moves:
            x = rewriter.apply(move.op, x, *move.inputs[1:])
        return rewriter.constant(x.constant, quantization=scale) if x.constant else x


def fuse_qdq_group(node: Node, rewriter: Rewriter) -> Tensor | None:
    op = node.op
    if not isinstance(op, ops.Quantize) or op.rounding is not _FLOAT or op.dtype.itemsize > 1:
        return None
    (y,) = node.inputs
    if y.dtype != np.float32 or op.quantization.per_channel:
        return None
    if integers := _dequantized_per_tensor(rewriter, y):
        rewriter.absorb(*integers.moves)
        return _requantized(rewriter, integers.build(rewriter), op)
    # Rounding keeps the order of values, so it can go before nodes that only select among them.
    moves: list[Node] = []
    while (
        (producer := rewriter.sole_producer(y)) and _only_selects(producer) and len(moves) < _DEPTH
    ):
        y = producer.inputs[0]
        moves.append(producer)
    result = _on_integers(rewriter, producer, op) if producer else None
    if result is None:
        return None
    for move in reversed(moves):
        result = rewriter.apply(move.op, result, *move.inputs[1:], name=move.name)
    return result


def _on_integers(rewriter: Rewriter, node: Node, target: ops.Quantize) -> Tensor | None:
    """The node and the quantisation of its result, as one integer operator."""
    if isinstance(node.op, _LAYERS):
        return _layer(rewriter, node, target)
    if table := _table(rewriter, node, target):
        return table
    operands = [found for x in node.inputs if (found := _dequantized_per_tensor(rewriter, x))]
    if len(operands) < len(node.inputs):
        return None
    if isinstance(node.op, ops.Concat):
        rewriter.absorb(node)
        parts = (_requantized(rewriter, part.build(rewriter), target) for part in operands)
        return rewriter.apply(node.op, *parts)
    if not isinstance(node.op, ops.Binary | ops.MatMul):
        return None
    if isinstance(node.op, ops.Binary) and ops.Binary(node.op.kind) not in (ADD, SUB, MUL):
        return None
    if any(operand.source.dtype != target.dtype for operand in operands):
        return None
    rewriter.absorb(node)
    inputs = (operand.build(rewriter) for operand in operands)
    op = attrs.evolve(node.op, rounding=_FLOAT)
    return rewriter.apply(op, *inputs, quantization=target.quantization)


def _layer(rewriter: Rewriter, node: Node, target: ops.Quantize) -> Tensor | None:
    x = _dequantized_per_tensor(rewriter, node.inputs[0])
    weights = _dequantized(rewriter, node.inputs[1])
    bias = node.inputs[2]
    if not (x and weights and weights.source.is_constant and bias.is_constant):
        return None
    if x.source.dtype != target.dtype or weights.quantization.axis not in (None, 0):
        return None
    if not np.isfinite(bias.value).all():
        return None
    unit = x.quantization.scale * np.array(weights.quantization.scales)
    exact = bias.value / unit
    steps = np.rint(exact)
    # A bias that was not stored on this scale must not move the result by a step of its own.
    is_near = np.abs(steps - exact) * unit < target.quantization.scale / 2
    if not np.all(is_near & (np.abs(steps) < 2**31)):
        return None
    rewriter.absorb(node)
    op = attrs.evolve(cast(ops.Conv2d, node.op), rounding=_FLOAT)
    inputs = x.build(rewriter), weights.build(rewriter), rewriter.constant(steps, np.int32)
    return rewriter.apply(op, *inputs, quantization=target.quantization)


def _table(rewriter: Rewriter, node: Node, target: ops.Quantize) -> Tensor | None:
    """A function of one 8-bit tensor has only 256 results."""
    variables = {x for x in node.inputs if not x.is_constant}
    if not is_elementwise(node) or any(x.is_constant and x.size > 1 for x in node.inputs):
        return None
    if len(variables) != 1:
        return None
    (variable,) = variables
    if not is_unstretched(variable.shape, node.output.shape):
        return None
    integers = _dequantized_per_tensor(rewriter, variable)
    if not integers or integers.source.dtype != target.dtype:
        return None
    limits = np.iinfo(target.dtype)
    every = rewriter.constant(np.arange(limits.min, limits.max + 1), target.dtype)
    real = rewriter.apply(ops.Dequantize(integers.quantization), every)
    inputs = (real if x is variable else x for x in node.inputs)
    entries = rewriter.apply(target, rewriter.apply(node.op, *inputs)).value.ravel().tolist()
    rewriter.absorb(node)
    x = integers.build(rewriter)
    if entries == every.value.tolist() and x.quantization == target.quantization:
        return x
    return rewriter.apply(ops.Lookup(entries), x, quantization=target.quantization)


def _requantized(rewriter: Rewriter, x: Tensor, target: ops.Quantize) -> Tensor:
    unchanged = (x.dtype, x.quantization) == (target.dtype, target.quantization)
    return x if unchanged else rewriter.apply(target, x)


def _only_selects(node: Node) -> bool:
    """Whether each output is one of the first input's elements, or zero."""
    match op := node.op:
        case ops.Reshape() | ops.Transpose() | ops.Slice() | ops.Gather():
            return True
        case ops.Pad():
            return op.value == 0
        case ops.Resize():
            return op.method is ops.ResizeMethod.NEAREST
        case ops.Pool2d():
            return op.kind is ops.PoolKind.MAX and op.clamp == ops.UNBOUNDED
    return False


def _dequantized_per_tensor(rewriter: Rewriter, y: Tensor) -> _Dequantized | None:
    integers = _dequantized(rewriter, y)
    return integers if integers and not integers.quantization.per_channel else None


def _dequantized(rewriter: Rewriter, y: Tensor, depth: int = _DEPTH) -> _Dequantized | None:
    node = y.origin or rewriter.producer(y)
    if not (node and depth):
        return None
    if isinstance(node.op, ops.Dequantize):
        (source,), scale = node.inputs, cast(Quantization, node.op.quantization)
        if source.dtype.itemsize > 1 or min(scale.scales) <= 0:
            return None
        return _Dequantized(source, scale if scale.per_channel else attrs.evolve(scale, axis=None))
    if not _only_selects(node) or not (inner := _dequantized(rewriter, node.inputs[0], depth - 1)):
        return None
    scale = inner.quantization
    if scale.axis is not None:
        if (axis := _new_axis(node, scale.axis)) is None:
            return None
        scale = attrs.evolve(scale, axis=axis)
    return _Dequantized(inner.source, scale, (*inner.moves, node))


def _new_axis(move: Node, axis: int) -> int | None:
    """Where the move puts this axis, if it keeps it whole."""
    if isinstance(move.op, ops.Transpose):
        return move.op.axes.index(axis)

    def place(shape: Shape, index: int) -> Hashable:
        return structure((math.prod(shape[:index]), shape[index]))

    places = [place(move.output.shape, index) for index in range(move.output.rank)]
    old = place(move.inputs[0].shape, axis)
    return places.index(old) if isinstance(move.op, ops.Reshape) and old in places else None

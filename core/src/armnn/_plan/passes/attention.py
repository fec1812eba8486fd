"""Attention, spelt out as two matrix products around a softmax.

Only that middle is matched. The heads are then put side by side with transposes, which cancel
those with which the exporter took them apart.
"""

import functools
import math
from typing import NamedTuple

from armnn import ops
from armnn._plan.passes.matching import (
    ADD,
    absorb_between,
    either_way,
    inputs_of,
    is_float,
    scalar,
    scaling,
)
from armnn._plan.passes.moves import reshaped, transposed, with_rank
from armnn.graph import Node, Rewriter, Shape, Tensor

_DEPTH = 6  # The most nodes between the first product and the softmax.
_ABSORBING = -1e30  # Adding a score to a number below this leaves it as it is.
_DIFFERS = ops.Compare(ops.CompareKind.NOT_EQUAL)


class _Scores(NamedTuple):
    """`scale * query @ key`, then the nodes that mask it, each with the scores that it takes."""

    query: Tensor
    key: Tensor
    scale: float = 1.0
    masks: tuple[tuple[Node, Tensor], ...] = ()


def recognize_attention(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, ops.MatMul) or not is_float(node) or node.output.rank not in (3, 4):
        return None
    weights, value = node.inputs
    guarded = _without_nan_guard(rewriter, weights)
    softmax = rewriter.producer(guarded) if guarded else rewriter.sole_producer(weights)
    if not softmax or softmax.op != ops.Softmax(weights.rank - 1):
        return None
    scores = _scores(rewriter, softmax.inputs[0], _DEPTH)
    if not scores or len({x.shape[:-2] for x in (scores.query, scores.key, weights, value)}) > 1:
        return None
    if not (scores.query.size and value.size):
        return None
    batch, heads = _batch_and_heads(rewriter, scores.query)
    if not all(_fits(mask, taken, (batch, heads)) for mask, taken in scores.masks):
        return None
    mask_inputs = (x for mask, taken in scores.masks for x in mask.inputs if x is not taken)
    absorb_between(rewriter, node, scores.query, scores.key, value, *mask_inputs)

    def side_by_side(x: Tensor, *axes: int) -> Tensor:
        x = transposed(rewriter, reshaped(rewriter, x, (batch, heads, *x.shape[-2:])), axes)
        return reshaped(rewriter, x, (batch, x.shape[1], heads * x.shape[3]))

    masks = [_additive(rewriter, mask, taken, (batch, heads)) for mask, taken in scores.masks]
    result = rewriter.apply(
        ops.Attention(heads, scores.scale),
        side_by_side(scores.query, 0, 2, 1, 3),
        side_by_side(scores.key, 0, 3, 1, 2),
        side_by_side(value, 0, 2, 1, 3),
        *([functools.reduce(functools.partial(rewriter.apply, ADD), masks)] if masks else ()),
    )
    if guarded:
        zero = rewriter.constant(0, result.dtype)
        result = rewriter.apply(
            ops.Select(), rewriter.apply(_DIFFERS, result, result), zero, result
        )
    result = reshaped(rewriter, result, (*result.shape[:2], heads, value.shape[-1]))
    return reshaped(rewriter, transposed(rewriter, result, (0, 2, 1, 3)), node.output.shape)


def fold_attention_scale(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Some exporters scale the query, or it and the key, instead of their product."""
    if not isinstance(node.op, ops.Attention):
        return None
    inputs, scale = list(node.inputs), node.op.scale
    for index, x in enumerate(inputs[:2]):
        reshape = rewriter.producer(x, ops.Reshape)
        producer = rewriter.producer(reshape.inputs[0] if reshape else x)
        if producer and (scaled := scaling(producer)):
            rewriter.absorb(producer)
            inputs[index], scale = reshaped(rewriter, scaled[0], x.shape), scale * scaled[1]
    if tuple(inputs) == node.inputs:
        return None
    return rewriter.apply(ops.Attention(node.op.heads, scale), *inputs)


def _without_nan_guard(rewriter: Rewriter, weights: Tensor) -> Tensor | None:
    """`x` of `where(isnan(x), 0, x)`, with which PyTorch zeroes the rows that are all masked."""
    if not (operands := inputs_of(rewriter, weights, ops.Select())):
        return None
    is_nan, zero, x = operands
    return x if scalar(zero) == 0 and inputs_of(rewriter, is_nan, _DIFFERS) == (x, x) else None


def _scores(rewriter: Rewriter, x: Tensor, depth: int) -> _Scores | None:
    if not depth or (node := rewriter.sole_producer(x)) is None:
        return None
    if isinstance(node.op, ops.MatMul):
        return _Scores(node.inputs[0], node.inputs[1])
    if isinstance(node.op, ops.Reshape) and node.inputs[0].shape[-2:] == x.shape[-2:]:
        return _scores(rewriter, node.inputs[0], depth - 1)
    if scaled := scaling(node):
        inner = _scores(rewriter, scaled[0], depth - 1)
        return inner._replace(scale=inner.scale * scaled[1]) if inner and not inner.masks else None
    selects = isinstance(node.op, ops.Select)
    for taken, other in either_way(node.inputs[-2:] if selects or node.op == ADD else ()):
        if taken.shape != x.shape or (selects and not (scalar(other) or 0) < _ABSORBING):
            continue
        if inner := _scores(rewriter, taken, depth - 1):
            return inner._replace(masks=(*inner.masks, (node, taken)))
    return None


def _batch_and_heads(rewriter: Rewriter, query: Tensor) -> tuple[int, int]:
    """With three dimensions the two are merged, and what the query was made from may part them."""
    merging = rewriter.producer(query, ops.Reshape)
    for shape in (query.shape, merging.inputs[0].shape if merging else ()):
        if len(shape) == 4 and shape[-2:] == query.shape[-2:]:
            return shape[0], shape[1]
    # With one sequence, the merging has sunk into the transpose that parts the heads.
    return (1, query.shape[0]) if rewriter.producer(query, ops.Transpose) else (query.shape[0], 1)


def _operand(mask: Node, scores: Tensor) -> Tensor:
    """What is added to the scores, or the condition on which they are kept."""
    return next(x for x in mask.inputs if x is not scores)


def _fits(mask: Node, scores: Tensor, outline: Shape) -> bool:
    planes = math.prod(_operand(mask, scores).shape[:-2])
    return scores.shape[:-2] == outline or planes in (1, math.prod(outline))


def _additive(rewriter: Rewriter, mask: Node, scores: Tensor, outline: Shape) -> Tensor:
    """What to add to the scores, with 4 dimensions."""
    bias = _operand(mask, scores)
    if isinstance(mask.op, ops.Select):
        zero = rewriter.constant(0, scores.dtype)
        bias = rewriter.apply(mask.op, *(zero if x is scores else x for x in mask.inputs))
    if scores.shape[:-2] != outline and bias.rank > 2:
        planes = outline if math.prod(bias.shape[:-2]) > 1 else ()
        bias = reshaped(rewriter, bias, (*planes, *bias.shape[-2:]))
    return with_rank(rewriter, bias, 4)

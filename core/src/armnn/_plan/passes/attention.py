"""Attention, spelt out as two matrix products around a softmax.

`recognize_attention` matches that middle, and keeps each mask as it is: one that selects is not one
that adds, and two are not their sum. It puts the queries' heads side by side with transposes, which
cancel those with which the exporter took them apart. `simplify_attention` then does the same for
keys and values that come straight from a projection.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from armnn import ops
from armnn._plan.passes.matching import (
    ADD,
    absorb_between,
    either_way,
    inputs_of,
    is_float,
    is_unstretched,
    move_behind,
    scalar,
    scaling,
)
from armnn._plan.passes.moves import rearranged, reshaped, transpose_behind, transposed, with_rank
from armnn.graph import Node, Rewriter, Shape, Tensor
from armnn.sizes import is_known_shape, is_known_to_be, is_open

_DEPTH = 8  # The most nodes between the first product and the softmax.
_DIFFERS = ops.Compare(ops.CompareKind.NOT_EQUAL)
_NOT = ops.Unary(ops.UnaryKind.NOT)
_SWAP_HEADS, _SWAP_LAST = (0, 2, 1, 3), (0, 1, 3, 2)


class _Mask(NamedTuple):
    operand: Tensor  # What is added, or the condition that selects.
    batch_shape: Shape  # The leading sizes of the scores that it applies to.
    fill: float | None = None
    hides: bool = False  # Whether the condition picks the fill, and not the score.


class _Scores(NamedTuple):
    """`scale * query @ key`, and then the masks."""

    query: Tensor
    key: Tensor
    scale: float = 1.0
    masks: tuple[_Mask, ...] = ()


class _Weights(NamedTuple):
    """The node that makes the attention weights, and what then sets the wholly masked rows to 0."""

    source: Node | None
    zero_nans: bool = False  # PyTorch's way.
    zeroed_rows: Tensor | None = None  # That of ONNX's own operator: a condition for each row.


def recognize_attention(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, ops.MatMul) or not is_float(node) or node.output.rank not in (3, 4):
        return None
    weights, value = node.inputs
    softmax, zero_nans, zeroed_rows = _weights(rewriter, weights)
    if not softmax or softmax.op != ops.Softmax(weights.rank - 1):
        return None
    if not (scores := _scores(rewriter, softmax.inputs[0], _DEPTH)):
        return None
    query, key, scale, masks = scores
    if not _batches_agree(query, weights, key, value):
        return None
    batch, heads = _batch_and_heads(rewriter, query)
    fixed = (heads, query.shape[-1], value.shape[-1])
    if is_open(*fixed) or 0 in fixed:
        return None
    conditions = (*(mask.operand for mask in masks), *filter(None, [zeroed_rows]))
    absorb_between(rewriter, node, query, key, value, *conditions)

    def by_head(x: Tensor) -> Tensor:
        return x if x.rank == 4 else reshaped(rewriter, x, (batch, heads, *x.shape[1:]))

    query, query_scale = _unscaled(rewriter, by_head(query))
    key, key_scale = _unscaled(rewriter, rearranged(rewriter, by_head(key), _SWAP_LAST))
    scale = scale * query_scale * key_scale
    fills = tuple(mask.fill for mask in masks if mask.fill is not None)
    result = rewriter.apply(
        ops.GroupedAttention(heads, scale, fills=fills, zero_nans=zero_nans),
        _side_by_side(rewriter, query),
        *_unrepeated(rewriter, key, by_head(value)),
        *(_as_input(rewriter, mask, (batch, heads)) for mask in masks),
    )
    result = reshaped(rewriter, result, (*result.shape[:2], heads, value.shape[-1]))
    result = reshaped(rewriter, transposed(rewriter, result, _SWAP_HEADS), node.output.shape)
    if not zeroed_rows or (zeroed_rows.is_constant and not zeroed_rows.value.any()):
        return result
    return rewriter.apply(ops.Select(), zeroed_rows, rewriter.constant(0, result.dtype), result)


def simplify_attention(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Spares the inputs their transposes and scalings, and takes the plainer operator if it can."""
    if not isinstance(op := node.op, ops.GroupedAttention):
        return None
    query, key, value, *extras = node.inputs
    key, value = (_as_projected(rewriter, x) for x in (key, value))
    query, query_scale = _unscaled(rewriter, query)
    key, key_scale = _unscaled(rewriter, key)
    op = attrs.evolve(op, scale=op.scale * query_scale * key_scale)
    plain = ops.Attention(op.heads, op.scale)
    is_ungrouped = key.rank == value.rank == 3 and key.shape[2] == query.shape[2]
    is_plain = op == plain.general and is_ungrouped and len(extras) <= 1
    return rewriter.apply(plain if is_plain else op, query, key, value, *extras)


def _weights(rewriter: Rewriter, weights: Tensor) -> _Weights:
    if not (operands := inputs_of(rewriter, weights, ops.Select())):
        return _Weights(rewriter.sole_producer(weights))
    condition, zero, x = operands
    if scalar(zero) != 0 or not is_unstretched(x.shape, weights.shape):
        return _Weights(None)
    if inputs_of(rewriter, condition, _DIFFERS) == (x, x):
        return _Weights(rewriter.producer(x), zero_nans=True)
    is_by_row = is_known_to_be(math.prod(condition.shape[-1:]), 1)
    return _Weights(rewriter.sole_producer(x) if is_by_row else None, zeroed_rows=condition)


def _scores(rewriter: Rewriter, x: Tensor, depth: int) -> _Scores | None:
    if not depth or (node := rewriter.sole_producer(x)) is None:
        return None
    if isinstance(node.op, ops.MatMul):
        return _Scores(node.inputs[0], node.inputs[1])
    if isinstance(node.op, ops.Reshape) and _keeps_matrices(node):
        return _scores(rewriter, node.inputs[0], depth - 1)
    if scaled := scaling(node):
        unscaled, factor = scaled
        inner = _scores(rewriter, unscaled, depth - 1)
        return inner._replace(scale=inner.scale * factor) if inner and not inner.masks else None
    for unmasked, mask in _maskings(node):
        inner = _scores(rewriter, unmasked, depth - 1)
        if inner and is_unstretched(unmasked.shape, x.shape):
            return inner._replace(masks=(*inner.masks, mask))
    return None


def _maskings(node: Node) -> Iterator[tuple[Tensor, _Mask]]:
    """Each way to read the node as scores with a mask applied."""
    if node.op == ADD:
        for scores, added in either_way(node.inputs):
            yield scores, _Mask(added, node.output.shape[:-2])
    elif isinstance(node.op, ops.Select):
        condition, if_true, if_false = node.inputs
        for scores, other in either_way((if_true, if_false)):
            if (fill := scalar(other)) is not None:
                yield scores, _Mask(condition, node.output.shape[:-2], fill, other is if_true)


def _keeps_matrices(reshape: Node) -> bool:
    return is_known_shape(reshape.inputs[0].shape[-2:], reshape.output.shape[-2:])


def _batches_agree(query: Tensor, weights: Tensor, key: Tensor, value: Tensor) -> bool:
    """Whether their batch sizes agree, except that all heads may share one key and value."""
    batch_shape, shared = query.shape[:-2], key.shape[:-2]
    fits = is_known_shape(shared, batch_shape) or (
        query.rank == 4 and is_known_shape(shared, (batch_shape[0], 1))
    )
    return (
        fits
        and is_known_shape(value.shape[:-2], shared)
        and is_known_shape(weights.shape[:-2], batch_shape)
    )


def _batch_and_heads(rewriter: Rewriter, query: Tensor) -> tuple[int, int]:
    """With three dimensions the two are merged, and what the query was made from may part them."""
    if query.rank == 4:
        return query.shape[0], query.shape[1]
    merging = rewriter.producer(query, ops.Reshape)
    if merging and merging.inputs[0].rank == 4 and _keeps_matrices(merging):
        return merging.inputs[0].shape[0], merging.inputs[0].shape[1]
    # With one sequence, the merging has sunk into the transpose that parts the heads.
    are_heads = rewriter.producer(query, ops.Transpose) and not is_open(query.shape[0])
    return (1, query.shape[0]) if are_heads else (query.shape[0], 1)


def _as_input(rewriter: Rewriter, mask: _Mask, batch_shape: Shape) -> Tensor:
    """What to add to the scores, or where to keep them, with 4 dimensions."""
    x = rewriter.apply(_NOT, mask.operand) if mask.hides else mask.operand
    if x.rank > 2 and not is_known_shape(mask.batch_shape, batch_shape):
        if is_known_to_be(math.prod(x.shape[:-2]), 1):
            x = reshaped(rewriter, x, x.shape[-2:])
        else:  # As for shifted windows, whose masks repeat for each image of the batch.
            ends_in_heads = is_known_to_be(mask.batch_shape[-1], batch_shape[1])
            is_shared = ends_in_heads and is_known_to_be(x.shape[-3], 1)  # By all the heads.
            own = (*mask.batch_shape[:-1], 1) if is_shared else mask.batch_shape
            if not is_known_to_be(math.prod(x.shape[:-2]), math.prod(own)):
                x = rewriter.apply(ops.Broadcast((*own, *x.shape[-2:])), x)
            x = reshaped(
                rewriter, x, (batch_shape[0], 1 if is_shared else batch_shape[1], *x.shape[-2:])
            )
    return with_rank(rewriter, x, 4)


def _side_by_side(rewriter: Rewriter, x: Tensor) -> Tensor:
    batch, heads, length, size = x.shape
    return reshaped(rewriter, transposed(rewriter, x, _SWAP_HEADS), (batch, length, heads * size))


def _as_projected(rewriter: Rewriter, x: Tensor) -> Tensor:
    """A key or value with its heads side by side, if that takes no more transposes than it has."""
    if x.rank == 3:
        return x
    batch, heads, length, size = x.shape
    if heads == 1 or is_known_to_be(length, 1):
        return reshaped(rewriter, x, (batch, length, heads * size))
    return x if transpose_behind(rewriter, x)[0] is x else _side_by_side(rewriter, x)


def _unscaled(rewriter: Rewriter, x: Tensor) -> tuple[Tensor, float]:
    """Some exporters scale the query, or it and the key, instead of their product."""
    reshape = rewriter.producer(x, ops.Reshape)
    producer = rewriter.producer(reshape.inputs[0] if reshape else x)
    if not (producer and (scaled := scaling(producer))):
        return x, 1.0
    rewriter.absorb(producer)
    unscaled, factor = scaled
    return reshaped(rewriter, unscaled, x.shape), factor


def _unrepeated(rewriter: Rewriter, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    """Grouped heads are exported with a copy of their key and value for each."""
    keys, values = _repeated(rewriter, key), _repeated(rewriter, value)
    if not (keys and values and keys.shape[1] == values.shape[1]):
        return key, value
    first, second = (reshaped(rewriter, x, (*x.shape[:2], *x.shape[3:])) for x in (keys, values))
    return first, second


def _repeated(rewriter: Rewriter, x: Tensor) -> Tensor | None:
    """[B, G, 1, K, D], if `x` is that, stretched along its middle axis and merged with G."""
    merging = move_behind(rewriter, x, ops.Reshape)
    stretch = merging and move_behind(rewriter, merging.inputs[0], ops.Broadcast)
    if not stretch or not stretch.inputs[0].rank == stretch.output.rank == 5:
        return None
    (source,), groups = stretch.inputs, stretch.output.shape[1]
    batch, heads, length, size = x.shape
    fits = is_known_shape(source.shape, (batch, groups, 1, length, size)) and not is_open(groups)
    return source if fits and is_known_to_be(stretch.output.shape[2] * groups, heads) else None

"""Float layers that have no fast kernel of their own, spelt in those that do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import attrs

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import estimate, is_known_shape, is_known_to_be, is_open
from armnn_cpuacc.lowering.registry import needs_float32

_FEW_CHANNELS, _SHORTEST_SIDE = 4, 32


def respell(graph: Graph) -> Graph:
    return rewrite(graph, _pool_volume, _pool_few_channels, _repeat_channels, _turn_heads_in_place)


def _pool_along(
    rewriter: Rewriter,
    op: ops.Pool2d | ops.Pool3d,
    sides: tuple[int, ...],
    x: Tensor,
    axis: int,
    clamp: ops.Bounds = ops.UNBOUNDED,
) -> Tensor:
    """Pool `x` from `axis` on by one or two sides of the window. A box may be pooled in turns."""

    def picked(values: Sequence[Any], neutral: Any) -> Any:
        return (*(values[side] for side in sides), neutral)[:2]

    geometry = picked(op.strides, 1), picked(op.pads, (0, 0)), picked(op.dilations, 1)
    pool = ops.Pool2d(op.kind, picked(op.window, 1), *geometry, op.counts_padding, clamp)
    stop = axis + len(sides)
    before, sizes, after = x.shape[:axis], (*x.shape[axis:stop], 1)[:2], x.shape[stop:]
    x = rewriter.apply(ops.Reshape((math.prod(before), *sizes, math.prod(after))), x)
    x = rewriter.apply(pool, x)
    return rewriter.apply(ops.Reshape((*before, *x.shape[1 : 1 + len(sides)], *after)), x)


def _pool_volume(node: Node, rewriter: Rewriter) -> Tensor | None:
    """A planar volume is made smaller before it is transposed."""
    op = node.op
    if not isinstance(op, ops.Pool3d):
        return None
    (x,) = node.inputs
    turn = rewriter.sole_producer(x, ops.Transpose)
    if turn and turn.op == ops.Transpose((0, 2, 3, 4, 1)):
        rewriter.absorb(turn)
        x = _pool_along(rewriter, op, (0, 1), turn.inputs[0], 2)
        return _pool_along(rewriter, op, (2,), rewriter.apply(turn.op, x), 3, op.clamp)
    return _pool_along(rewriter, op, (0,), _pool_along(rewriter, op, (1, 2), x, 2), 1, op.clamp)


def _pool_few_channels(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Where channels cannot fill a vector, rows do, and then columns."""
    op = node.op
    if not isinstance(op, ops.Pool2d) or needs_float32(node):
        return None
    (x,), (_, height, width, channels) = node.inputs, node.output.shape
    is_large = min(estimate(height), estimate(width)) >= _SHORTEST_SIDE
    if is_open(channels) or channels > _FEW_CHANNELS or not is_large:
        return None
    x = rewriter.apply(ops.Transpose((0, 3, 2, 1)), _pool_along(rewriter, op, (0,), x, 1))
    x = _pool_along(rewriter, op, (1,), x, 2, op.clamp)
    return rewriter.apply(ops.Transpose((0, 3, 2, 1)), x)


def _repeat_channels(node: Node, rewriter: Rewriter) -> Tensor | None:
    """With a copy of a channel for each of its filters, a convolution is plainly depthwise."""
    op = node.op
    if not isinstance(op, ops.Conv2d | ops.Conv3d) or needs_float32(node):
        return None
    x, weights, bias = node.inputs
    outputs, *_, inputs = weights.shape
    if inputs > 1 or op.groups == 1 or not 1 < outputs // op.groups < 8:
        return None
    copies = rewriter.constant([n * op.groups // outputs for n in range(outputs)], "int32")
    x = rewriter.apply(ops.Gather(x.rank - 1), x, copies)
    return rewriter.apply(attrs.evolve(op, groups=outputs), x, weights, bias)


def _turn_heads_in_place(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Heads that come and go as [batch, head, position, depth] can count as a batch."""
    swap, passed = ops.Transpose((0, 2, 1, 3)), [node]
    if node.op != swap:
        return None
    for kind in (ops.Reshape, ops.RotaryEmbedding, ops.Reshape, ops.Transpose):
        if not (producer := rewriter.sole_producer(passed[-1].inputs[0], kind)):
            return None
        passed.append(producer)
    rotary, (x,) = passed[2], passed[-1].inputs
    assert isinstance(rotary.op, ops.RotaryEmbedding)
    if passed[-1].op != swap or not is_known_shape(x.shape, node.output.shape):
        return None
    (batch, heads, *matrix), (_, cos, sin) = x.shape, rotary.inputs
    is_whole = is_known_shape(rotary.output.shape, (batch, matrix[0], rotary.op.heads * matrix[1]))
    if not is_whole or not is_known_to_be(cos.shape[0], 1):
        return None
    rewriter.absorb(*passed[:0:-1])
    x = rewriter.apply(ops.Reshape((batch * heads, *matrix)), x)
    x = rewriter.apply(attrs.evolve(rotary.op, heads=1), x, cos, sin)
    return rewriter.apply(ops.Reshape(node.output.shape), x)

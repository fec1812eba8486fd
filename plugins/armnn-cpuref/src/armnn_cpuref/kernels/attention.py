"""Attention, and the rotary embedding that tells it of positions."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.kernels.reduction import softmax_function
from armnn_cpuref.registry import kernel


@kernel(ops.Attention, ops.GroupedAttention)
def attention(node: Node, query: Array, key: Array, value: Array, *extras: Array) -> Array:
    op = node.op.general if isinstance(node.op, ops.Attention) else node.op
    assert isinstance(op, ops.GroupedAttention)
    (_, groups, keys, _), _ = op.head_shapes(*node.inputs[:3])
    masks, starts = op.masks_and_starts(node.inputs[3:])
    query = _by_head(query, op.heads)
    key, value = (_by_head(x, groups).repeat(op.heads // groups, axis=1) for x in (key, value))

    scores = query @ key.swapaxes(2, 3) * op.scale
    for mask, fill in zip(extras, op.mask_fills(masks), strict=False):
        scores = scores + mask if fill is None else np.where(mask, scores, fill)
    if op.causal:
        queries = query.shape[2]
        first = np.clip(extras[-1] if starts else keys, 0, keys - queries).reshape(-1, 1, 1, 1)
        age = first + np.arange(queries)[:, None] - np.arange(keys)
        scores = np.where((age >= 0) & (age < (op.window or keys)), scores, -np.inf)
        value = np.where(np.arange(keys)[:, None] < first + queries, value, 0)

    weights = softmax_function(ops.Softmax(), scores)
    if op.zero_nans:
        weights = np.where(np.isnan(weights), 0, weights)
    return np.asarray((weights @ value).swapaxes(1, 2))


def _by_head(x: Array, heads: int) -> Array:
    """[batch, head, position, feature]."""
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)


@kernel(ops.RotaryEmbedding)
def rotary_embedding(node: Node, x: Array, cos: Array, sin: Array) -> Array:
    op, turned = cast(ops.RotaryEmbedding, node.op), cos.shape[2]
    x, cos, sin = _by_head(x, op.heads), cos[:, None], sin[:, None]
    if op.interleaved:
        a, b = np.s_[..., 0:turned:2], np.s_[..., 1:turned:2]
    else:
        a, b = np.s_[..., 0 : turned // 2 : 1], np.s_[..., turned // 2 : turned : 1]
    result = x.copy()
    result[a] = x[a] * cos[a] - x[b] * sin[a]
    result[b] = x[b] * cos[b] + x[a] * sin[b]
    return result.swapaxes(1, 2)

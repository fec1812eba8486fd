"""The parts of a decoder, as Optimum and PyTorch spell them."""

import math

import numpy as np

_LOWEST = float(np.finfo(np.float32).min)


def _mask(g, scores, shape):
    """Some masks are causal, and some hide whole rows, as left padding does."""
    batch, heads, queries, keys = shape
    sizes = g.pick([keys], [batch, 1, 1, keys], [batch, 1, queries, keys], [heads, queries, 1])
    seen = g.pick(
        g.constant(np.tri(queries, keys, keys - queries, bool)),
        g.feed(g.rng.random(sizes) < g.pick(0.2, 0.7)),
    )
    fill = g.pick(_LOWEST, -math.inf, -1e4)
    return g.pick(
        g.Where(seen, scores, fill),
        g.Where(g.Not(seen), fill, scores),
        g.Add(scores, g.Where(seen, 0.0, fill)),
    )


def masked_attention(g):
    """Grouped heads over keys that may have a past, with several masks and the NaN guard."""
    batch, groups, repeats, depth = g.size(1, 2), g.size(1, 3), g.size(1, 3), 8
    queries, past = g.pick(1, 3, 7), g.pick(0, 0, 5, 20)
    heads, keys = groups * repeats, past + queries

    def by_head(count):
        x = g.Reshape(g.input([batch, queries, count * depth]), [batch, queries, count, depth])
        return g.Transpose(x, perm=[0, 2, 1, 3])

    def cached():
        x = by_head(groups)
        x = g.Concat(g.input([batch, groups, past, depth]), x, axis=2) if past else x
        copies = g.Expand(g.Unsqueeze(x, [2]), [batch, groups, repeats, keys, depth])
        return g.Reshape(copies, [batch, heads, keys, depth])

    query, key = by_head(heads), g.Transpose(cached(), perm=[0, 1, 3, 2])
    scores = g.pick(g.Mul(g.MatMul(query, key), 0.25), g.MatMul(g.Mul(query, 0.5), g.Mul(key, 0.5)))
    for _ in range(g.size(1, 3)):
        scores = _mask(g, scores, (batch, heads, queries, keys))
    weights = g.Softmax(scores)
    weights = g.pick(weights, g.Where(g.IsNaN(weights), 0.0, weights))
    mixed = g.Transpose(g.MatMul(weights, cached()), perm=[0, 2, 1, 3])
    return g.Reshape(mixed, [batch, queries, heads * depth])


def standard_attention(g):
    """The specification spells it out, in a function."""
    g.opset, (batch, groups, repeats, length) = 23, g.sizes(4, 1, 3)
    shapes = [[batch, heads, length, 8] for heads in (groups * repeats, groups, groups)]
    mask = g.pick("", g.feed(np.eye(length, dtype=bool)), g.input([batch, 1, length, length]))
    return g.Attention(*map(g.input, shapes), mask, is_causal=g.pick(0, 1))


def spelt_rotary(g):
    batch, length, heads, half = *g.sizes(3, 1, 4), g.pick(3, 16)
    split = g.Reshape(g.input([batch, length, heads * 2 * half]), [batch, length, heads, 2 * half])
    heads_first, sequences = g.pick(True, False), g.pick(1, batch)
    x = g.Transpose(split, perm=[0, 2, 1, 3]) if heads_first else split
    cos, sin = (
        g.Unsqueeze(g.input([sequences, length, 2 * half]), [1 if heads_first else 2])
        for _ in range(2)
    )
    first, second = g.pick(
        (g.Slice(x, [0], [half], [3]), g.Slice(x, [half], [2**63 - 1], [-1])),
        g.Split(x, axis=-1, num_outputs=2, outputs=2),
    )
    y = g.Add(g.Mul(x, cos), g.Mul(g.Concat(g.Neg(second), first, axis=-1), sin))
    y = g.Transpose(y, perm=[0, 2, 1, 3]) if heads_first else y
    return g.Reshape(y, [batch, length, -1])


def spelt_rms_norm(g):
    width = g.size(4, 40)
    x, gain = g.input([2, 3, width]), g.random([width])
    root = g.Sqrt(g.Add(g.ReduceMean(g.pick(g.Pow(x, 2.0), g.Mul(x, x)), [-1]), 1e-6))
    normal = g.pick(g.Div(x, root), g.Mul(x, g.Div(1.0, root)), g.Mul(g.Reciprocal(root), x))
    return g.pick(g.Mul(gain, normal), g.Mul(normal, gain))


def gated_feed_forward(g):
    x = g.input([1, g.pick(1, 5), 16])
    gate, up = (g.MatMul(x, g.random([16, 32]) / 4) for _ in range(2))
    return g.MatMul(g.Mul(g.Mul(gate, g.Sigmoid(gate)), up), g.random([32, 16]) / 4)

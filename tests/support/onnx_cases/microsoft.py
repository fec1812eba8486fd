"""The transformer operators that ONNX Runtime's optimiser and model builder write."""

import math

import numpy as np

_MICROSOFT = {"domain": "com.microsoft"}


def _angles(g, pairs):
    angles = g.random([40, pairs], low=0, high=6)
    return np.cos(angles), np.sin(angles)


def group_query_attention(g):
    """A first prompt, a later one, or a token for each of some sequences of unequal length."""
    groups, depth, past = g.size(1, 3), g.pick(16, 32), g.pick(0, g.size(3, 20))
    heads, length = groups * g.size(1, 3), g.pick(1, g.size(2, 9))
    batch = 1 if past and length > 1 else g.size(1, 3)
    widths, total = [heads * depth, groups * depth, groups * depth], past + length
    inputs = [g.input([batch, length, width]) for width in widths]
    inputs = g.pick(inputs, [g.Concat(*inputs, axis=2), "", ""])
    used = np.minimum(g.random([batch], np.int32, 1, past + 1), past)
    used[0] = past
    room = np.arange(past + g.pick(0, 0, length + 3))[:, None] < used[:, None, None, None]
    pasts = [g.feed(g.random([batch, groups, room.shape[2], depth]) * room) for _ in range(2)]
    rotates, window = g.pick(0, 1, 1), g.pick(-1, 4)
    last = used + np.int32(length - 1)
    if not (past or rotates) and window < 0:  # Some first prompts are padded on the right.
        last[1:] = g.random([batch - 1], np.int32, 0, length - 1)
    return g.GroupQueryAttention(
        *inputs,
        *pasts,
        g.feed(last),
        g.pick(g.feed, g.constant)(np.int32(total)),
        *(_angles(g, g.pick(8, depth // 2)) if rotates else ("", "")),
        "",
        g.pick("", "", g.input([batch, g.pick(1, heads), length, total])),
        num_heads=heads,
        kv_num_heads=groups,
        scale=g.pick(0.0, 0.3),
        local_window_size=window,
        do_rotary=rotates,
        rotary_interleaved=g.pick(0, 1),
        outputs=3,
        **_MICROSOFT,
    )


def _padding(g, batch, queries, keys, *others):
    """Each sequence keeps its first key, as a wholly masked row is only noise."""
    flags = g.random([batch, queries, keys], np.int32, 0, 1)
    flags[..., 0] = 1
    ends = g.random([batch], np.int32, 1, keys)
    return g.pick("", *map(g.feed, (flags, flags[:, 0].copy(), ends, *others)))


def multi_head_attention(g):
    batch, heads, queries, depth = g.size(1, 3), g.size(1, 4), g.size(1, 9), g.pick(4, 16)
    width, form = heads * depth, g.pick("self", "causal", "cross", "cached cross")
    length = g.size(2, 20) if "cross" in form else queries
    past = 0 if "cross" in form else g.pick(0, 5)
    shape = [batch, heads, length, depth] if form == "cached cross" else [batch, length, width]
    return g.MultiHeadAttention(
        g.input([batch, queries, width]),
        *(g.input(shape) for _ in range(2)),
        g.pick("", g.random([3 * width])),
        _padding(g, batch, queries, past + length),
        g.pick("", g.input([g.pick(1, batch), heads, queries, past + length])),
        *(g.input([batch, heads, past, depth]) for _ in range(2 if past else 0)),
        num_heads=heads,
        unidirectional=int(form == "causal"),
        outputs=3 if past else 1,
        **_MICROSOFT,
    )


def attention_with_projections(g):
    batch, heads, length, depth = g.size(1, 3), g.size(1, 4), g.size(2, 9), g.pick(4, 16)
    past, causal = g.pick(0, 0, 5), g.pick(0, 1)
    widths = [heads * depth, heads * depth, heads * (depth if past else g.pick(depth, 8))]
    bounds = np.int32([past + length] * batch + [1 - causal] * batch)
    return g.Attention(
        g.input([batch, length, 12]),
        g.random([12, sum(widths)]) / math.sqrt(12),
        g.random([sum(widths)]),
        _padding(g, batch, length, past + length, bounds),
        g.input([2, batch, heads, past, depth]) if past else "",
        "" if past else g.pick("", g.input([batch, heads, length, length])),
        num_heads=heads,
        qkv_hidden_sizes=widths,
        unidirectional=causal,
        outputs=2 if past else 1,
        **_MICROSOFT,
    )


def rotary_embedding(g):
    batch, heads, length, pairs = *g.sizes(3, 1, 4), g.pick(4, 8)
    x = g.input(g.pick([batch, heads, length, 16], [batch, length, heads * 16]))
    positions = g.input(g.pick([1], [batch, length]), np.int64, 0, 30)
    sizes = {"num_heads": heads, "rotary_embedding_dim": 2 * pairs} if pairs < 8 else {}
    options = {"interleaved": g.pick(0, 1), **sizes, **_MICROSOFT}
    return g.RotaryEmbedding(x, positions, *_angles(g, pairs), **options)


def embedding_with_layer_norm(g):
    shape, width, segments = g.sizes(2, 1, 6), g.size(4, 20), g.pick(True, False)
    mask = np.arange(shape[1]) < g.random([shape[0], 1], np.int32, 1, shape[1])
    return g.EmbedLayerNormalization(
        g.input(shape, np.int32, 0, 9),
        g.input(shape, np.int32, 0, 1) if segments else "",
        g.random([10, width]),
        g.random([8, width]),
        g.random([2, width]) if segments else "",
        g.random([width]),
        g.random([width]),
        g.pick("", g.feed(mask.astype(np.int32))),
        g.pick("", g.input([g.pick(1, shape[0]), shape[1]], np.int32, 0, 7)),
        outputs=g.pick(2, 3),
        **_MICROSOFT,
    )


def skip_rms_norm(g):
    shape = [*g.sizes(2, 1, 4), g.size(4, 20)]
    inputs = g.input(shape), g.input(shape), g.random(shape[2:]), g.pick("", g.random(shape[2:]))
    result, _, _, total = g.SkipSimplifiedLayerNormalization(*inputs, outputs=4, **_MICROSOFT)
    return [result, total]

"""ONNX Runtime's attention operators, as its CPU provider computes them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor, refuse_if
from armnn.graph.shapes import with_size
from armnn.network.expansion import integer
from armnn.sizes import is_known_to_be, maximum
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import translates
from armnn_onnx._operators.rotary import head_major, rotary_embedding


@translates("com.microsoft::GroupQueryAttention")
def group_query_attention(
    net: Context,
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_positions: Tensor,
    total_length: Tensor,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    positions: Tensor | None = None,
    bias: Tensor | None = None,
    *later_inputs: Tensor | None,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    causal: int = 1,
    softcap: float = 0.0,
    smooth_softmax: int = 0,
    qk_output: int = 0,
) -> list[Tensor]:
    """The past is either as long as the tokens in it, or a buffer that has room for more."""
    _decline(
        softcap=softcap,
        smooth_softmax=smooth_softmax == 1,
        qk_output=qk_output,
        bidirectional_attention=not causal,
        head_sink_or_a_later_input=any(later_inputs),
    )
    refuse_if(query.rank != 3, "the query must have 3 dimensions")
    refuse_if(min(num_heads, kv_num_heads) < 1, "there must be at least one head")
    if not (key and value):
        depth = query.shape[2] // (num_heads + 2 * kv_num_heads)
        widths = [depth * heads for heads in (num_heads, kv_num_heads, kv_num_heads)]
        query, key, value = net.split(query, widths, 2)
    batch, length, width = query.shape
    last_positions = net.reshape(last_positions, (batch,))
    # A first prompt may be padded on the right, and then ends before its last token.
    starts = net.maximum(net.subtract(last_positions, length - 1), 0)

    if do_rotary:
        refuse_if(not (cos and sin) or cos.rank != 2, "do_rotary needs cosines and sines")
        assert cos and sin
        positions = positions or net.add(net.unsqueeze(starts, 1), net.arange(length, np.int32))
        options = {"interleaved": rotary_interleaved, "rotary_embedding_dim": 2 * cos.shape[1]}
        query = rotary_embedding(net, query, cos, sin, positions, num_heads=num_heads, **options)
        key = rotary_embedding(net, key, cos, sin, positions, num_heads=kv_num_heads, **options)

    total = integer(total_length)
    key = _appended(net, past_key, key, starts, kv_num_heads, total)
    value = _appended(net, past_value, value, starts, kv_num_heads, total)
    masks = [_as_long_as(net, bias, 3, key.shape[2])] if bias else []
    fills: tuple[float, ...] = ()
    if not is_known_to_be(length, 1):
        # The causal mask hides that padding from the real tokens. This hides it from itself.
        columns = net.arange(key.shape[2], np.int32)
        last = net.along(last_positions, 0, 4)
        masks.append(net.compare(ops.CompareKind.LESS_EQUAL, columns, last))
        fills = (float(np.finfo(query.dtype).min),)
    scale = scale or _usual_scale(width, num_heads)
    window = max(local_window_size, 0)
    op = ops.GroupedAttention(num_heads, scale, causal=True, window=window, fills=fills)
    return [net.apply(op, query, key, value, *masks, starts), key, value]


def _appended(
    net: Context, past: Tensor | None, new: Tensor, starts: Tensor, heads: int, total: int
) -> Tensor:
    past = past or net.zeros((new.shape[0], heads, total, new.shape[-1] // heads), new.dtype)
    return net.apply(ops.CacheUpdate(), _as_long_as(net, past, 2, total), new, starts)


def _as_long_as(net: Context, x: Tensor, axis: int, length: int) -> Tensor:
    """`x`, with zeros after it if it is shorter."""
    refuse_if(x.rank != 4, f"{x} must have 4 dimensions")
    missing = maximum(length - x.shape[axis], 0)
    if is_known_to_be(missing, 0):
        return x
    return net.concat([x, net.zeros(with_size(x.shape, axis, missing), x.dtype)], axis)


@translates("com.microsoft::MultiHeadAttention")
def multi_head_attention(
    net: Context,
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    projection_bias: Tensor | None = None,
    padding: Tensor | None = None,
    bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    *later_inputs: Tensor | None,
    num_heads: int,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    unidirectional: int = 0,
) -> list[Tensor]:
    _decline(packed_inputs=not (key and value), a_shared_past_buffer=any(later_inputs))
    assert key and value
    refuse_if(query.rank != 3, "the query must have 3 dimensions")
    _decline(a_causal_mask_over_other_keys=unidirectional and key.shape[-2] != query.shape[1])
    if projection_bias:
        width = query.shape[2]
        biases = net.split(projection_bias, [width, width, projection_bias.size - 2 * width], 0)
        # Keys and values that are split into heads come from a cache, and have their bias.
        query, key, value = (
            net.add(x, each) if x.rank == 3 else x
            for x, each in zip((query, key, value), biases, strict=True)
        )
    presents = [head_major(net, x, num_heads) for x in (key, value)]
    if past_key and past_value:
        key = net.concat([past_key, presents[0]], 2)
        value = net.concat([past_value, presents[1]], 2)
        presents = [key, value]
    masks = [bias] if bias else []
    if padding:
        seen = _unpadded(net, padding, query.shape[0], key.shape[-2])
        masks.append(net.where(seen, net.constant(0, query.dtype), mask_filter_value))
    scale = scale or _usual_scale(query.shape[2], num_heads)
    op = ops.GroupedAttention(num_heads, scale, causal=bool(unidirectional))
    return [net.apply(op, query, key, value, *masks), *presents]


@translates("com.microsoft::Attention")
def attention(
    net: Context,
    x: Tensor,
    weights: Tensor,
    projection_bias: Tensor | None = None,
    padding: Tensor | None = None,
    past: Tensor | None = None,
    bias: Tensor | None = None,
    past_length: Tensor | None = None,  # Concerns only a shared buffer, which is refused.
    **attributes: Any,
) -> list[Tensor]:
    refuse_if(weights.rank != 2, "the weights must be a matrix")
    joint = net.matmul(x, weights)
    joint = net.add(joint, projection_bias) if projection_bias else joint
    return projected_attention(net, joint, padding, past, bias, **attributes)


def projected_attention(
    net: Context,
    joint: Tensor,
    padding: Tensor | None,
    past: Tensor | None,
    bias: Tensor | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Sequence[int] = (),
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    unidirectional: int = 0,
    do_rotary: int = 0,
    rotary_embedding_dim: int = 0,
    past_present_share_buffer: int = 0,
) -> list[Tensor]:
    """`joint` has the queries, keys and values side by side."""
    _decline(do_rotary=do_rotary, a_shared_past_buffer=past_present_share_buffer)
    refuse_if(past and past.shape[:1] != (2,), "the past must hold keys and values")
    query, key, value = net.split(joint, qkv_hidden_sizes or [joint.shape[-1] // 3] * 3, 2)
    past_key, past_value = net.unstack(past) if past else (None, None)
    result, *presents = multi_head_attention(
        net,
        query,
        key,
        value,
        padding=padding,
        bias=bias,
        past_key=past_key,
        past_value=past_value,
        num_heads=num_heads,
        scale=scale,
        mask_filter_value=mask_filter_value,
        unidirectional=unidirectional,
    )
    return [result, net.stack(presents)] if net.outputs > 1 else [result]


def _unpadded(net: Context, padding: Tensor, batch: int, keys: int) -> Tensor:
    """Which keys count. `padding` has a flag for each, or the sequences' ends and then starts."""
    if padding.rank in (2, 3):
        return net.less(0, net.unsqueeze(padding, *range(1, 5 - padding.rank)))
    has_starts = padding.size != batch
    _decline(this_shape_of_mask=padding.rank != 1 or (has_starts and padding.size != 2 * batch))
    bounds = net.reshape(padding, (padding.size, 1, 1, 1))
    columns = net.arange(keys, padding.dtype)
    seen = net.less(columns, net.take(bounds, 0, 0, batch))
    if not has_starts:
        return seen
    starts = net.take(bounds, 0, batch, None)
    return net.both(seen, net.compare(ops.CompareKind.GREATER_EQUAL, columns, starts))


def _usual_scale(width: int, heads: int) -> float:
    refuse_if(not 0 < heads <= width, f"cannot make {heads} heads of {width} features")
    return 1 / math.sqrt(width // heads)


def _decline(**features: object) -> None:
    """Refuse a node that uses any of these."""
    if used := [name.replace("_", " ") for name, is_used in features.items() if is_used]:
        raise UnsupportedError(f"it is not supported with {' or '.join(used)}")

"""Attention, and the rotary embedding that tells it of positions."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from armnn import ops
from armnn.graph import Node, Tensor
from armnn.sizes import at_least, ceil_div, is_known_to_be, round_up
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.kernels.attention import (
    BLOCK_ROWS,
    AttentionParameters,
    AttentionVariant,
    HeadTile,
    attend_blocks,
    attend_once,
)
from armnn_cpuacc.kernels.attention_weights import Mask, Weighing
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.rotary import RotaryParameters, RotaryVariant, rotate_rows
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, needs_float32

_NO_WINDOW = 1 << 40


def _declines(node: Node) -> str:
    return needs_float32(attrs.evolve(node, inputs=node.inputs[:3]))


@lowers(ops.Attention, ops.GroupedAttention, declines=_declines, strided=True)
def _attention(layer: Layer) -> Sequence[Call]:
    """Where the number of queries is open, each run chooses between the two kernels."""
    op = layer.op.general if isinstance(layer.op, ops.Attention) else layer.op
    (batch, groups, keys, depth), (*_, features) = op.head_shapes(*layer.inputs[:3])
    queries, lanes = layer.inputs[0].shape[1], target().lanes
    # These shape the kernel, so a plan fixes them.
    depth, features, group_heads = int(depth), int(features), int(op.heads // groups)
    blocks = AttentionVariant(
        lanes, depth, features, _tile(4 * lanes), _tile(features), _weighing(op, layer.inputs[3:])
    )
    once = attrs.evolve(blocks, value_tile=_tile_for_one_query(features, group_heads))
    parameters = _parameters(layer, op, blocks, group_heads)
    cycles = batch * op.heads * queries * keys * ceil_div(depth + features + 24, 2 * lanes)

    several, calls = at_least(queries, 2), []
    if not is_known_to_be(several, 1):
        call = attend_once(once, parameters, units=batch * groups, cycles=4 * cycles)
        calls.append(call.only_if(1 - several))
    if not is_known_to_be(several, 0):
        units = batch * op.heads * ceil_div(queries, BLOCK_ROWS)
        calls.append(attend_blocks(blocks, parameters, units=units, cycles=cycles).only_if(several))
    return calls


def _weighing(op: ops.GroupedAttention, extras: Sequence[Tensor]) -> Weighing:
    masks, _ = op.masks_and_starts(extras)
    per_key = (not is_known_to_be(mask.shape[3], 1) for mask in masks)
    forms = tuple(map(Mask, op.mask_fills(masks), per_key))
    return Weighing(target().lanes, forms, op.window > 0, op.zero_nans)


def _parameters(
    layer: Layer, op: ops.GroupedAttention, variant: AttentionVariant, group_heads: int
) -> AttentionParameters:
    query, key, value, *extras = layer.inputs
    masks, starts = op.masks_and_starts(extras)
    (batch, queries, _), keys = query.shape, key.shape[-2]

    def by_head(tensor: Tensor, size: int) -> View:
        view = layer.view(tensor)
        return view if tensor.rank == 4 else view.split(2, size).transposed(0, 2, 1, 3)

    def placed(*views: View) -> tuple[Word, ...]:
        return tuple(word for view in views for word in (view.address, *view.strides[:3]))

    columns = round_up(keys, variant.score_tile.columns)
    # The spare vector keeps the rows in different sets of the cache.
    scores = layer.scratch_per_thread((max(group_heads, BLOCK_ROWS), columns + variant.lanes))
    packed_rows = 1 + (columns - 1) * at_least(queries, 2)
    packed_keys, packed_values = (
        layer.scratch_per_thread((packed_rows, size)).address
        for size in (variant.packed_depth, variant.packed_features)
    )
    rooms: list[Word] = [scores.address, scores.strides[0], packed_keys, packed_values]
    return AttentionParameters(
        queries,
        keys,
        op.heads,
        group_heads,
        float(op.scale),
        layer.address(starts) if starts else None,
        0 if op.causal else queries,
        op.window or _NO_WINDOW,
        placed(*(layer.view(mask).broadcast((batch, op.heads, queries, keys)) for mask in masks)),
        *placed(by_head(query, variant.depth), by_head(key, variant.depth)),
        *placed(by_head(value, variant.features), by_head(layer.outputs[0], variant.features)),
        *rooms,
    )


def _tile(columns: int) -> HeadTile:
    lanes, widest = target().lanes, 4 if target().registers > 16 else 2
    vectors = _even_share(ceil_div(columns, lanes), widest)
    rows = 8 if 2 * vectors <= widest else 6
    return HeadTile(rows, vectors, lanes, ragged_target=columns % (vectors * lanes) != 0)


def _tile_for_one_query(features: int, heads: int) -> HeadTile:
    """Its rows are heads, and it reads values that are not packed."""
    tile = _tile(features)
    return attrs.evolve(tile, rows=_even_share(heads, tile.rows), ragged_right=tile.ragged_target)


def _even_share(count: int, most: int) -> int:
    """Return the size of the fewest equal parts that cover `count`."""
    return ceil_div(count, ceil_div(count, most))


@lowers(
    ops.RotaryEmbedding, declines=needs_float32, strided=True, in_place=lambda node: node.inputs[:1]
)
def _rotary_embedding(layer: Layer) -> Sequence[Call]:
    op, (x, cos, _) = layer.op, layer.inputs
    batch, length, width = x.shape
    variant = RotaryVariant(target().lanes, width // op.heads, cos.shape[2], op.interleaved)
    views = (*map(layer.view, layer.inputs), layer.result)
    places = (word for view in views for word in (view.address, view.row_stride))
    parameters = RotaryParameters(op.heads, cos.shape[0] * length, *places)
    return [rotate_rows(variant, parameters, units=batch * length, cycles=x.size // FLOAT)]

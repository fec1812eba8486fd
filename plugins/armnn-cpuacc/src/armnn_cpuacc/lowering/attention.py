"""Attention, and the rotary embedding that tells it of positions."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from armnn import ops
from armnn.graph import Node, Tensor
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.attention import (
    BLOCK_ROWS,
    AttentionParameters,
    AttentionVariant,
    Tile,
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
    op = layer.op.general if isinstance(layer.op, ops.Attention) else layer.op
    query, key, value, *extras = layer.inputs
    masks, starts = op.masks_and_starts(extras)
    (batch, groups, keys, depth), (*_, features) = op.head_shapes(query, key, value)
    queries, group_heads = query.shape[1], op.heads // groups
    is_single = queries == 1

    def by_head(tensor: Tensor, size: int) -> View:
        view = layer.view(tensor)
        return view if tensor.rank == 4 else view.split(2, size).transposed(0, 2, 1, 3)

    def placed(*views: View) -> tuple[object, ...]:
        return tuple(word for view in views for word in (view.address, *view.strides[:3]))

    forms = (
        Mask(fill, mask.shape[3] != 1)
        for mask, fill in zip(masks, op.mask_fills(masks), strict=True)
    )
    weighing = Weighing(target().lanes, tuple(forms), op.window > 0, op.zero_nans)
    score_tile = _tile(4 * target().lanes)
    value_tile = _tile(features, group_heads if is_single else None)
    variant = AttentionVariant(target().lanes, depth, features, score_tile, value_tile, weighing)

    columns = -(-keys // score_tile.columns) * score_tile.columns
    # The spare vector keeps the rows in different sets of the cache.
    rows = group_heads if is_single else BLOCK_ROWS
    scores = layer.scratch_per_thread((rows, columns + target().lanes))
    sizes = () if is_single else (variant.packed_depth, variant.packed_features)
    packed = [layer.scratch_per_thread((columns, size)).address for size in sizes] or [None, None]
    parameters = AttentionParameters(
        queries,
        keys,
        op.heads,
        group_heads,
        float(op.scale),
        layer.address(starts) if starts else None,
        0 if op.causal else queries,
        op.window or _NO_WINDOW,
        placed(*(layer.view(mask).broadcast((batch, op.heads, queries, keys)) for mask in masks)),
        *placed(by_head(query, depth), by_head(key, depth), by_head(value, features)),
        *placed(by_head(layer.outputs[0], features)),
        scores.address,
        scores.strides[0],
        *packed,
    )
    cycles = batch * op.heads * queries * keys * (depth + features + 24) // target().lanes
    if is_single:
        return [attend_once(variant, parameters, units=batch * groups, cycles=2 * cycles)]
    units = batch * op.heads * -(-queries // BLOCK_ROWS)
    return [attend_blocks(variant, parameters, units=units, cycles=cycles // 2)]


def _tile(columns: int, rows: int | None = None) -> Tile:
    """Choose the tile for a product. Given its rows, the right matrix is one that is not packed."""
    lanes, widest = target().lanes, 4 if target().registers > 16 else 2
    needed = -(-columns // lanes)
    vectors = -(-needed // -(-needed // widest))
    tallest = 8 if 2 * vectors <= widest else 6
    ragged = columns % (vectors * lanes) != 0
    if rows is None:
        return Tile(tallest, vectors, lanes, ragged)
    return Tile(-(-rows // -(-rows // tallest)), vectors, lanes, ragged, ragged)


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

"""Attention, a head and a block of queries at a time, so that the scores never leave the cache."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from armnn import ops
from armnn.graph import Node
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.normalization import softmax
from armnn_cpuacc.kernels.panels import Packing, Panels
from armnn_cpuacc.kernels.product import multiply
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.linear import pack_now, tile_for_any_length
from armnn_cpuacc.lowering.registry import lowers, needs_float32
from armnn_cpuacc.native.runner import in_parallel


def _declines(node: Node) -> str:
    mask = node.inputs[3:]
    if mask and mask[0].shape[3] != node.inputs[1].shape[1]:
        return "its mask must have a column for each key"
    return needs_float32(node)


@lowers(ops.Attention, declines=_declines, strided=True)
def _attention(layer: Layer) -> Sequence[Call]:
    heads = layer.op.heads
    # Each is [batch, head, position, feature].
    query, key, value, result = (
        view.split(2, view.shape[2] // heads).transposed(0, 2, 1, 3)
        for view in (*map(layer.view, layer.inputs[:3]), layer.result)
    )
    batch, _, queries, depth = query.shape
    keys, features = value.shape[2:]
    masks = [layer.view(m).broadcast((batch, heads, queries, keys)) for m in layer.inputs[3:]]

    # Spare columns of scores hold garbage that nothing reads. They let one kernel serve any length.
    panel = Packing(4 * target().lanes if target().registers > 16 else 2 * target().lanes)
    score_tile = tile_for_any_length(queries, panel)
    columns = -(-keys // panel.columns) * panel.columns
    jobs_per_head = -(-layer.threads // (batch * heads))
    block = max(target().cache_bytes // 4 // (FLOAT * columns), 48)
    block = -(-queries // max(-(-queries // block), jobs_per_head))
    key_packing, value_packing = Packing(columns), Packing(features)
    packed_keys = layer.scratch_per_thread(key_packing.shape(1, depth))
    packed_values = layer.scratch_per_thread(value_packing.shape(1, keys))
    scores = layer.scratch_per_thread((block, columns)).rows
    key_panels = Panels(packed_keys.address, depth, key_packing)
    value_panels = Panels(packed_values.address, keys, value_packing)
    value_tile = tile_for_any_length(queries, value_packing)

    def attend(image: int, head: int, part: slice) -> list[Call]:
        rows = range(len(range(queries)[part]))
        mask = masks[0][image, head, part].rows if masks else None
        left, target = (view[image, head, part].rows for view in (query, result))
        return [
            *multiply(left, key_panels, scores, rows, score_tile),
            softmax(scores, scores.address, len(rows), keys, layer.op.scale, mask=mask),
            *multiply(scores, value_panels, target, rows, value_tile, unroll=False),
        ]

    parts = [slice(start, start + block) for start in range(0, queries, block)]
    jobs = []
    for image, head in itertools.product(range(batch), range(heads)):
        prepare = _pack_keys(key[image, head], packed_keys[0])
        prepare += pack_now(value[image, head : head + 1], packed_values)
        blocks = [attend(image, head, part) for part in parts]
        for first in range(min(jobs_per_head, len(blocks))):
            jobs.append([*prepare, *itertools.chain(*blocks[first::jobs_per_head])])
    return [in_parallel(jobs)]


def _pack_keys(keys: View, packed: View) -> list[Call]:
    """Pack [key, depth] as the first columns of [vector, depth, lanes]."""
    lanes = packed.shape[2]
    whole, rest = divmod(keys.shape[0], lanes)
    calls = copy(keys[: whole * lanes].split(0, lanes).transposed(0, 2, 1), packed[:whole])
    if rest:
        calls += copy(keys[whole * lanes :].transposed(1, 0), packed[whole, :, :rest])
    return calls

"""Attention, a few rows of scores at a time, so that they never leave the cache.

`attend_blocks` is for many queries. It packs a head's keys and values, which pays when each is
used by many rows. `attend_once` is for one query, and reads them where they lie, once for all the
heads that share them. Both take any number of sequences, queries and keys.
"""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.sizes import round_up
from armnn_cpuacc.jit.kernel import kernel, staged, subroutine
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import (
    broadcast,
    fma,
    in_order,
    load,
    minimum,
    opaque,
    shuffle,
    store,
    transpose,
)
from armnn_cpuacc.kernels.attention_weights import Weighing, mask_rows, weigh_row
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.indices import read_index

BLOCK_ROWS = 24  # Every tile's height divides it.
_CHUNK_KEYS = 128  # Their values stay in L1 while a block's rows pass over them.

Sums = list[list[Value]]


@attrs.frozen
class HeadTile:
    """The sums of a matrix product that are held in registers."""

    rows: int
    vectors: int
    lanes: int
    ragged_target: bool = False  # Whether its rows may end inside a tile.
    ragged_right: bool = False  # The same for the right matrix.

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes


@attrs.frozen
class AttentionVariant:
    lanes: int
    depth: int  # The features of a key.
    features: int  # Those of a value.
    score_tile: HeadTile
    value_tile: HeadTile
    weighing: Weighing

    @property
    def packed_depth(self) -> int:
        return round_up(self.depth, self.lanes)

    @property
    def packed_features(self) -> int:
        return round_up(self.features, self.value_tile.columns)


class AttentionParameters(NamedTuple):
    """Each `_batch`, `_head` and `_row` is a stride."""

    queries: Word
    keys: Word
    heads: Word
    group_heads: Word  # How many share a key and a value.
    scale: float
    starts: Word
    ahead: Word  # A query sees this many keys after its own,
    window: Word  # and this many up to it.
    masks: Word
    query: Word
    query_batch: Word
    query_head: Word
    query_row: Word
    key: Word
    key_batch: Word
    key_head: Word
    key_row: Word
    value: Word
    value_batch: Word
    value_head: Word
    value_row: Word
    target: Word
    target_batch: Word
    target_head: Word
    target_row: Word
    scores: Word
    scores_row: Word
    packed_keys: Word  # [panel, depth, the columns of a tile]
    packed_values: Word  # [key, feature]


@kernel
def attend_blocks(v: AttentionVariant, p: AttentionParameters, begin: int, end: int) -> None:
    """Units are blocks of queries, ordered by sequence and head."""
    blocks = (p.queries + BLOCK_ROWS - 1) // BLOCK_ROWS
    panel, packed = v.score_tile.columns, -1
    for unit in range(begin, end):
        matrix, row = unit // blocks, unit % blocks * BLOCK_ROWS
        batch, head = matrix // p.heads, matrix % p.heads
        start = _first_position(p, batch)
        if packed != matrix // p.group_heads:
            packed = matrix // p.group_heads
            _pack(v, p, batch, head // p.group_heads, _last_key(p, start + p.queries - 1) + 1)

        rows = min(BLOCK_ROWS, p.queries - row)
        first = _first_key(p, start + row) // panel * panel
        stop = _last_key(p, start + row + rows - 1) + 1
        query = p.query + batch * p.query_batch + head * p.query_head + row * p.query_row
        for column in range(first, stop, panel):
            keys = (p.packed_keys + FLOAT * v.packed_depth * column, FLOAT * panel)
            scores = (p.scores + FLOAT * column, p.scores_row)
            _multiply(v.score_tile, (query, p.query_row), keys, scores, rows, v.depth, panel, False)

        for index in range(rows):
            position = start + row + index
            seen = (_first_key(p, position), _last_key(p, position) + 1)
            masks = mask_rows(v.weighing, p.masks, batch, head, row + index)
            weigh_row(
                v.weighing, p.scores + index * p.scores_row, p.scale, masks, seen, first, stop
            )

        target = p.target + batch * p.target_batch + head * p.target_head + row * p.target_row
        values = (p.packed_values, FLOAT * v.packed_features)
        _mix_values(v, p, values, (target, p.target_row), rows, first, stop)


@kernel
def attend_once(v: AttentionVariant, p: AttentionParameters, begin: int, end: int) -> None:
    """Units are groups of heads, ordered by sequence. A group's heads are the rows of scores."""
    groups = p.heads // p.group_heads
    for unit in range(begin, end):
        batch, group = unit // groups, unit % groups
        head, position = group * p.group_heads, _first_position(p, batch)
        seen = (_first_key(p, position), _last_key(p, position) + 1)
        first, stop = seen[0] // v.lanes * v.lanes, seen[1]
        query = p.query + batch * p.query_batch + head * p.query_head
        key = p.key + batch * p.key_batch + group * p.key_head
        for column in range(first, stop, v.lanes):
            for index in range(p.group_heads):
                scores = _dot_keys(v, query + index * p.query_head, (key, p.key_row), column, stop)
                store(p.scores + index * p.scores_row + FLOAT * column, scores)

        for index in range(p.group_heads):
            masks = mask_rows(v.weighing, p.masks, batch, head + index, 0)
            weigh_row(
                v.weighing, p.scores + index * p.scores_row, p.scale, masks, seen, first, stop
            )

        target = p.target + batch * p.target_batch + head * p.target_head
        values = (p.value + batch * p.value_batch + group * p.value_head, p.value_row)
        _mix_values(v, p, values, (target, p.target_head), p.group_heads, seen[0], stop)


@subroutine
def _first_position(p: AttentionParameters, batch: int) -> int:
    latest: int = p.keys - p.queries
    if p.starts:
        latest = min(latest, max(read_index(p.starts, batch, np.int32), 0))
    return latest


@staged
def _first_key(p: AttentionParameters, position: Word) -> Word:
    return position + 1 - minimum(p.window, position + 1)


@staged
def _last_key(p: AttentionParameters, position: Word) -> Word:
    return minimum(position + p.ahead, p.keys - 1)


# A matrix is the address of its first row, and the stride to the next.
Matrix = tuple[Word, Word]


@staged
def _row_addresses(matrix: Matrix, first: Word, stop: Word, tile: HeadTile) -> list[Word]:
    return [opaque(address) for address in _rows(matrix, first, stop, tile.rows)]


def _rows(matrix: Matrix, first: Word, stop: Word, count: int) -> list[Word]:
    """Return the addresses of `count` rows. Those from `stop` on repeat the one before it."""
    address, stride = matrix
    addresses, last = [address + first * stride], address + (stop - 1) * stride
    for _ in range(1, count):
        addresses.append(minimum(addresses[-1] + stride, last))
    return addresses


def _load_features(v: AttentionVariant, row: Word, feature: Word, size: int) -> Value:
    """Load a vector from a row of `size` floats, with zeros past its end."""
    return load(row + FLOAT * feature, v.lanes, count=size - feature if size % v.lanes else None)


@subroutine
def _pack(v: AttentionVariant, p: AttentionParameters, batch: int, group: int, keys: int) -> None:
    key = (p.key + batch * p.key_batch + group * p.key_head, p.key_row)
    for column in range(0, keys, v.lanes):
        for feature in range(0, v.depth, v.lanes):
            _pack_square(v, key, p.packed_keys, column, keys, feature)
    value = p.value + batch * p.value_batch + group * p.value_head
    for row in range(keys):
        _pack_value(v, value + row * p.value_row, p.packed_values + row * FLOAT * v.packed_features)


@staged
def _pack_square(
    v: AttentionVariant, key: Matrix, packed: Word, column: Word, keys: Word, feature: Word
) -> None:
    panel = v.score_tile.columns
    rows = [_load_features(v, row, feature, v.depth) for row in _rows(key, column, keys, v.lanes)]
    within = column % panel
    corner = packed + FLOAT * ((column - within) * v.packed_depth + feature * panel + within)
    for index, vector in enumerate(transpose(rows)):
        store(corner + FLOAT * panel * index, vector)


@staged
def _pack_value(v: AttentionVariant, source: Word, packed: Word) -> None:
    for feature in range(0, v.features, v.lanes):
        store(packed + FLOAT * feature, _load_features(v, source, feature, v.features))


@staged
def _dot_keys(v: AttentionVariant, query: Word, key: Matrix, first: Word, stop: Word) -> Value:
    """Return one query's products with a vector's worth of keys."""
    features = range(0, v.depth, v.lanes)
    own = [_load_features(v, query, feature, v.depth) for feature in features]
    totals = []
    for row in _rows(key, first, stop, v.lanes):
        total = constant(0, np.float32, v.lanes)
        for feature, factor in zip(features, own, strict=True):
            total = fma(_load_features(v, row, feature, v.depth), factor, total)
        totals.append(in_order(total))
    # Each round adds neighbouring lanes, and so puts two vectors' keys into one.
    even, odd = range(0, 2 * v.lanes, 2), range(1, 2 * v.lanes, 2)
    while len(totals) > 1:
        pairs = zip(totals[::2], totals[1::2], strict=True)
        totals = [shuffle(a, b, even) + shuffle(a, b, odd) for a, b in pairs]
    return totals[0]


@subroutine
def _mix_values(
    v: AttentionVariant,
    p: AttentionParameters,
    values: Matrix,
    target: Matrix,
    rows: int,
    first: int,
    stop: int,
) -> None:
    for key in range(first, stop, _CHUNK_KEYS):
        weights, keys = (p.scores + FLOAT * key, p.scores_row), min(_CHUNK_KEYS, stop - key)
        for feature in range(0, v.features, v.value_tile.columns):
            right = (values[0] + key * values[1] + FLOAT * feature, values[1])
            part, columns = (target[0] + FLOAT * feature, target[1]), v.features - feature
            _multiply(v.value_tile, weights, right, part, rows, keys, columns, key > first)


@subroutine
def _multiply(
    tile: HeadTile,
    left: Matrix,
    right: Matrix,
    target: Matrix,
    rows: int,
    depth: int,
    columns: int,
    adds: bool,
) -> None:
    """Store `left @ right` in the target, or add it to that, for one tile's columns."""
    for row in range(0, rows, tile.rows):
        starts, sums = _row_addresses(left, row, rows, tile), _no_sums(tile)
        if adds:
            sums = _load_sums(tile, target, row, rows, columns)
        offset, factors = 0, right[0]
        while True:
            sums = _add_products(tile, sums, starts, offset, factors, columns)
            offset, factors = offset + FLOAT, factors + right[1]
            if offset == FLOAT * depth:
                break
        _store_sums(tile, target, row, rows, columns, sums)


def _load_across(tile: HeadTile, address: Word, columns: Word | None) -> list[Value]:
    return [
        load(address + FLOAT * at, tile.lanes, count=None if columns is None else columns - at)
        for at in range(0, tile.columns, tile.lanes)
    ]


@staged
def _no_sums(tile: HeadTile) -> Sums:
    return [[constant(0, np.float32, tile.lanes)] * tile.vectors] * tile.rows


@staged
def _load_sums(tile: HeadTile, target: Matrix, row: Word, rows: Word, columns: Word) -> Sums:
    limit = columns if tile.ragged_target else None
    return [_load_across(tile, address, limit) for address in _rows(target, row, rows, tile.rows)]


@staged
def _store_sums(
    tile: HeadTile, target: Matrix, row: Word, rows: Word, columns: Word, sums: Sums
) -> None:
    """The rows that repeat the last one store its sums again."""
    for address, totals in zip(_rows(target, row, rows, tile.rows), sums, strict=True):
        for at, total in zip(range(0, tile.columns, tile.lanes), totals, strict=True):
            store(address + FLOAT * at, total, columns - at if tile.ragged_target else None)


@staged
def _add_products(
    tile: HeadTile, sums: Sums, starts: list[Word], offset: Word, factors: Word, columns: Word
) -> Sums:
    offset = opaque(offset)
    right = _load_across(tile, factors, columns if tile.ragged_right else None)

    def add_to_row(start: Word, totals: list[Value]) -> list[Value]:
        left = broadcast(start + offset, tile.lanes)
        return [in_order(fma(left, *pair)) for pair in zip(right, totals, strict=True)]

    return list(map(add_to_row, starts, sums))

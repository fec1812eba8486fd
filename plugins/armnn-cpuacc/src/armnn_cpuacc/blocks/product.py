"""The kernels of a product with narrow weights.

The input is first staged, so that a tile of rows reads one stream: for each step of the depth, a
record of each row. A record is the step's floats. In an integer product it is bytes instead, in the
order in which codes come out of their words, then their scale, and a sum that stands for the
weights' zero point.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.blocks import dots
from armnn_cpuacc.blocks.layout import WORD, Layout
from armnn_cpuacc.integer.kernels.vector import rounded
from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, constant, splat
from armnn_cpuacc.jit.vector import (
    across_lanes,
    broadcast,
    fma,
    in_order,
    lane,
    load,
    maximum,
    minimum,
    opaque,
    prefetch,
    shuffle,
    store,
    when,
)
from armnn_cpuacc.kernels.formula import FLOAT, EpilogueForm, Finisher
from armnn_cpuacc.native.program import CACHE_LINE

Sums = list[list[Value]]  # By row, then by vector of columns.

_LEAST_RANGE = 1e-30  # That of a step of zeros. Its reciprocal must be finite.


@attrs.frozen
class RecordVariant:
    layout: Layout
    in_integers: bool
    rows: int  # Of a tile.
    ragged: bool  # Whether the last block reaches past the end of a row.

    @property
    def record_bytes(self) -> int:
        return self.layout.step + 2 * WORD if self.in_integers else FLOAT * self.layout.step

    @property
    def step_bytes(self) -> int:
        return self.rows * self.record_bytes


class RecordParameters(NamedTuple):
    source: Word
    source_stride: Word
    rows: Word
    depth: Word
    steps: Word
    target: Word


@kernel
def stage_rows(v: RecordVariant, p: RecordParameters, begin: int, end: int) -> None:
    """Units are the rows of whole tiles. Those past the end repeat the last."""
    for row in range(begin, end):
        source = p.source + min(row, p.rows - 1) * p.source_stride
        record = p.target + row // v.rows * p.steps * v.step_bytes + row % v.rows * v.record_bytes
        for step in range(p.steps):
            _stage(v, p, source, step * v.layout.step, record + step * v.step_bytes)


@staged
def _stage(v: RecordVariant, p: RecordParameters, row: Word, first: Word, record: Word) -> None:
    layout, size = v.layout, v.layout.step
    x = load(row + FLOAT * first, size, count=p.depth - first if v.ragged else None)
    if not v.in_integers:
        store(record, x)
        return
    # Compared as integers, a NaN is the largest of all, and so reaches the scale.
    largest = across_lanes(maximum, x.view(np.int32) & 0x7FFFFFFF).view(np.float32)
    levels = rounded(x * (127.0 / maximum(largest, _LEAST_RANGE)))
    order = np.arange(size).reshape(-1, WORD, 8 // layout.bits).mT.ravel().tolist()
    octets, total = levels.astype(np.int8), across_lanes(operator.add, levels)
    store(record, shuffle(octets, octets, order))
    store(record + size, largest * (1 / 127))
    if layout.zero_point is None:
        store(record + size + WORD, total.astype(np.float32))
    else:
        store(record + size + WORD, total * (dots.lift(layout.bits) - layout.zero_point))


@attrs.frozen
class ProductVariant:
    staging: RecordVariant
    vectors: int  # Across a tile.
    epilogue: EpilogueForm


class ProductParameters(NamedTuple):
    rows: Word
    columns: Word
    vectors: Word
    panels: Word
    band_rows: Word
    blocks: Word
    source: Word
    weights: Word
    bias: Word
    target: Word
    target_stride: Word
    operands: Word


@kernel
def multiply(v: ProductVariant, p: ProductParameters, begin: int, end: int) -> None:
    """Units are the panels of columns of each band of rows. A band stays in the L2 cache."""
    layout, staging = v.staging.layout, v.staging
    vector_bytes = p.blocks * layout.block_bytes
    for unit in range(begin, end):
        first = unit // p.panels * p.band_rows
        vector = min(unit % p.panels * v.vectors, p.vectors - v.vectors)
        source = p.source + first * p.blocks * layout.steps * staging.record_bytes
        for row in range(first, min(first + p.band_rows, p.rows), staging.rows):
            sums = _start_tile(v, p, vector)
            block = p.weights + vector * vector_bytes
            for _ in range(p.blocks):
                for step in range(layout.steps):
                    codes = block + layout.header_bytes + step * layout.step_bytes
                    sums = _add_step(v, sums, source, block, codes, vector_bytes)
                    source += staging.step_bytes
                block += layout.block_bytes
            _finish_tile(v, p, sums, row, vector)


def _first_columns(v: ProductVariant, p: ProductParameters, vector: Word) -> list[Word]:
    lanes = cpu().lanes
    return [minimum((vector + index) * lanes, p.columns - lanes) for index in range(v.vectors)]


@staged
def _start_tile(v: ProductVariant, p: ProductParameters, vector: Word) -> Sums:
    biases = [load(p.bias + FLOAT * column, cpu().lanes) for column in _first_columns(v, p, vector)]
    return [biases] * v.staging.rows


@staged
def _add_step(
    v: ProductVariant, sums: Sums, source: Word, block: Word, codes: Word, vector_bytes: Word
) -> Sums:
    layout, source = v.staging.layout, opaque(source)
    blocks, starts = ([at + i * vector_bytes for i in range(v.vectors)] for at in (block, codes))
    for start in starts:  # The same place in the next panel.
        for offset in range(-layout.header_bytes, layout.step_bytes, CACHE_LINE):
            prefetch(start + v.vectors * vector_bytes + offset)
    records = [source + row * v.staging.record_bytes for row in range(v.staging.rows)]
    add = _add_in_integers if v.staging.in_integers else _add_in_floats
    return add(layout, sums, records, blocks, starts)


def _word_reader(record: Word, dtype: type[np.generic]) -> Callable[[int], Value]:
    """Return what repeats word `index` of a record in every lane, as cheaply as the CPU can."""
    lanes = cpu().lanes
    if cpu().isa != "neon":
        return lambda index: broadcast(record + WORD * index, lanes, dtype)
    vector = functools.cache(lambda number: load(record + WORD * lanes * number, lanes, dtype))
    return lambda index: splat(lane(vector(index // lanes), index % lanes), lanes)


def _add_in_floats(
    layout: Layout, sums: Sums, records: list[Word], blocks: list[Word], starts: list[Word]
) -> Sums:
    readers = [_word_reader(record, np.float32) for record in records]
    columns = [layout.weights(*each) for each in zip(blocks, starts, strict=True)]
    for index, weights in enumerate(zip(*columns, strict=True)):
        sums = [
            [in_order(fma(x, weight, total)) for weight, total in zip(weights, totals, strict=True)]
            for x, totals in zip((read(index) for read in readers), sums, strict=True)
        ]
    return sums


def _add_in_integers(
    layout: Layout, sums: Sums, records: list[Word], blocks: list[Word], starts: list[Word]
) -> Sums:
    lanes = cpu().lanes
    readers = [_word_reader(record, np.int32) for record in records]

    def initial(record: Word) -> Value:
        if layout.zero_point is None:
            return constant(0, np.int32, lanes)
        return broadcast(record + layout.step + WORD, lanes, np.int32)

    products = [[dots.start(initial(record))] * len(starts) for record in records]
    columns = [layout.codes(start) for start in starts]
    for index, codes in enumerate(zip(*columns, strict=True)):
        products = [
            [dots.add(total, each, x) for each, total in zip(codes, totals, strict=True)]
            for x, totals in zip((read(index) for read in readers), products, strict=True)
        ]
    headers = [layout.header(block) for block in blocks]

    def scaled(record: Word, product: Value, total: Value, header: tuple[Value, Value]) -> Value:
        real, (scales, zero_points) = dots.finish(product, initial(record)).astype("f4"), header
        if layout.zero_point is None:
            operands = broadcast(record + layout.step + WORD, lanes)
            real = fma(dots.lift(layout.bits) - zero_points, operands, real)
        return in_order(fma(real * broadcast(record + layout.step, lanes), scales, total))

    return [
        [scaled(record, *each) for each in zip(row, totals, headers, strict=True)]
        for record, row, totals in zip(records, products, sums, strict=True)
    ]


@staged
def _finish_tile(
    v: ProductVariant, p: ProductParameters, sums: Sums, row: Word, vector: Word
) -> None:
    columns = _first_columns(v, p, vector)
    finishers = [Finisher(v.epilogue, p.operands, column, cpu().lanes) for column in columns]
    for index, totals in enumerate(sums):
        with when(row + index < p.rows):
            address = p.target + (row + index) * p.target_stride
            for column, finish, total in zip(columns, finishers, totals, strict=True):
                store(address + FLOAT * column, finish(total, row + index))

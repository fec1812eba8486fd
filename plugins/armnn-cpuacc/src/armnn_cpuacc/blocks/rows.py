"""The kernel that picks rows of a narrow matrix, which a product may share, and widens them."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.blocks.layout import Layout
from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.target import target as cpu
from armnn_cpuacc.jit.value import Value, Word, builder
from armnn_cpuacc.jit.vector import minimum, store, when
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.indices import read_index, report


@attrs.frozen
class EmbeddingVariant:
    layout: Layout
    index_type: str


class EmbeddingParameters(NamedTuple):
    indices: Word
    rows: Word
    least_index: Word
    width: Word
    blocks: Word
    weights: Word
    target: Word
    fault: Word


@kernel
def pick_rows(v: EmbeddingVariant, p: EmbeddingParameters, begin: int, end: int) -> None:
    """Units are indices. One that is out of range is noted at `fault`."""
    layout = v.layout
    for unit in range(begin, end):
        index = read_index(p.indices, unit, v.index_type)
        if not p.least_index <= index < p.rows:
            report(p.fault, index)
            index = 0
        vector, lane = _locate(p, index + p.rows if index < 0 else index)
        block, column = p.weights + vector * p.blocks * layout.block_bytes, 0
        for _ in range(p.blocks):
            for step in range(layout.steps):
                codes = block + layout.header_bytes + step * layout.step_bytes
                _widen(layout, p, block, codes, lane, unit, column)
                column += layout.step
            block += layout.block_bytes


@staged
def _locate(p: EmbeddingParameters, row: Word) -> tuple[Word, Word]:
    vector = row // cpu().lanes
    return vector, row - minimum(vector * cpu().lanes, p.rows - cpu().lanes)


@staged
def _widen(
    layout: Layout,
    p: EmbeddingParameters,
    block: Word,
    codes: Word,
    lane: Word,
    row: Word,
    first: Word,
) -> None:
    for column, weights in enumerate(layout.weights(block, codes)):
        with when(first + column < p.width):
            weight = Value(builder().extract_element(weights.ir, lane.ir), np.float32)
            store(p.target + FLOAT * (row * p.width + first + column), weight)

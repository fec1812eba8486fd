"""Decision trees. A row walks several at once, without branching, so that their loads overlap."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from armnn.ops import ReduceKind
from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import maximum, minimum, read, store, where
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.indices import read_index

_TOGETHER = 8  # Trees.
_ROWS = 256  # That many rows walk the same trees in turn, while those are in the cache.
_MERGES = {ReduceKind.SUM: operator.add, ReduceKind.MIN: minimum, ReduceKind.MAX: maximum}


@attrs.frozen
class ForestVariant:
    kind: ReduceKind


class ForestParameters(NamedTuple):
    source: Word
    features: Word
    roots: Word
    trees: Word
    branches: Word
    bounds: Word
    weights: Word
    width: Word
    columns: Word
    target: Word
    targets: Word


@kernel
def walk_forest(v: ForestVariant, p: ForestParameters, begin: int, end: int) -> None:
    """Units are rows. The target must start as the identity of the merge."""
    for first_row in range(begin, end, _ROWS):
        for first_tree in range(0, p.trees, _TOGETHER):
            for row in range(first_row, min(first_row + _ROWS, end)):
                links = _roots(p, first_tree)
                while _is_walking(links):
                    links = _step(p, p.source + row * p.features * FLOAT, links)
                for tree in range(min(_TOGETHER, p.trees - first_tree)):
                    leaf = -1 - links[tree]
                    scores = p.target + (row * p.targets + _index(p.columns, leaf)) * FLOAT
                    weights = p.weights + leaf * p.width * FLOAT
                    for column in range(p.width):
                        _merge(v, scores + column * FLOAT, weights + column * FLOAT)


@staged
def _index(table: Word, position: Word) -> Word:
    return read_index(table, position, np.int32)


@staged
def _roots(p: ForestParameters, first: Word) -> tuple[Word, ...]:
    """Past the last tree, the last again."""
    trees = (minimum(first + offset, p.trees - 1) for offset in range(_TOGETHER))
    return tuple(_index(p.roots, tree) for tree in trees)


@staged
def _is_walking(links: Sequence[Word]) -> Word:
    return functools.reduce(operator.and_, links) >= 0


@staged
def _step(p: ForestParameters, row: Word, links: Sequence[Word]) -> tuple[Word, ...]:
    """A walk that has reached its leaf stays there."""
    following = []
    for link in links:
        branch = maximum(link, 0)
        value = read(row + _index(p.branches, 4 * branch) * FLOAT, np.float32)
        low, high = (read(p.bounds + (2 * branch + end) * FLOAT, np.float32) for end in range(2))
        is_outside = ~((low <= value) & (value <= high))
        way = 1 + is_outside.astype(np.int64) + (~(value <= value)).astype(np.int64)
        following.append(where(link < 0, link, _index(p.branches, 4 * branch + way)))
    return tuple(following)


@staged
def _merge(v: ForestVariant, score: Word, weight: Word) -> None:
    store(score, _MERGES[v.kind](read(score, np.float32), read(weight, np.float32)))

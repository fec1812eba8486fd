"""Decision trees."""

from collections.abc import Iterator

import numpy as np

from armnn import ops
from armnn.testing._case import Case
from armnn.testing._cases.single import Fixed, Given, Operand, single

_BRANCHES, _LEAVES, _FEATURES, _TARGETS = 61, 23, 7, 5


def cases() -> Iterator[Case]:
    boosted, largest = (ops.Forest(ops.ReduceKind(kind), _TARGETS) for kind in ("sum", "max"))
    yield single("boosted", boosted, *forest_operands(77, _TARGETS, 1))
    yield single("the largest of wide leaves", largest, *forest_operands(77, _TARGETS, 3))


def forest_operands(rows: int | str, targets: int, leaf_width: int) -> list[Operand]:
    rng, own = np.random.default_rng(0), np.arange(_BRANCHES)[:, None]
    links = own + rng.integers(1, 20, (_BRANCHES, 3))
    links = np.where(links < _BRANCHES, links, ~rng.integers(0, _LEAVES, links.shape))
    branches = np.column_stack([rng.integers(0, _FEATURES, _BRANCHES), links])
    return [
        Given((rows, _FEATURES)),
        np.array([0, 9, ~3, 30, 58], np.int32),
        branches.astype(np.int32),
        np.sort(rng.uniform(-3, 3, (_BRANCHES, 2))).astype(np.float32),
        Fixed((_LEAVES, leaf_width)),
        Fixed((_LEAVES,), np.int32, within=(0, targets - leaf_width)),
    ]

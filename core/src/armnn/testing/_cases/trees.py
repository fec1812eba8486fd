"""Decision trees."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from armnn import ops
from armnn.graph import Tensor
from armnn.testing._draft import Case, Draft

_BRANCHES, _LEAVES, _FEATURES, _TARGETS = 61, 23, 7, 5


def cases() -> Iterator[Case]:
    yield Case("Forest, boosted", partial(_forest, ops.ReduceKind.SUM, 1))
    yield Case("Forest, the largest of wide leaves", partial(_forest, ops.ReduceKind.MAX, 3))


def _forest(kind: ops.ReduceKind, width: int, draft: Draft) -> Tensor:
    rng, own = draft.rng, np.arange(_BRANCHES)[:, None]
    links = own + rng.integers(1, 20, (_BRANCHES, 3))
    links = np.where(links < _BRANCHES, links, ~rng.integers(0, _LEAVES, links.shape))
    branches = np.column_stack([rng.integers(0, _FEATURES, _BRANCHES), links])
    return draft.apply(
        ops.Forest(kind, _TARGETS),
        draft.given((77, _FEATURES)),
        draft.constant([0, 9, ~3, 30, 58], np.int32),
        draft.constant(branches, np.int32),
        draft.constant(np.sort(rng.uniform(-3, 3, (_BRANCHES, 2))), np.float32),
        draft.fixed((_LEAVES, width)),
        draft.fixed((_LEAVES,), np.int32, within=(0, _TARGETS - width)),
    )

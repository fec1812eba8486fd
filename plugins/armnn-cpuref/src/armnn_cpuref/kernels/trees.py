"""Decision trees."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.registry import kernel

_MERGES: dict[ops.ReduceKind, np.ufunc] = {
    ops.ReduceKind.SUM: np.add,
    ops.ReduceKind.MIN: np.minimum,
    ops.ReduceKind.MAX: np.maximum,
}


@kernel(ops.Forest)
def forest(
    node: Node,
    x: Array,
    roots: Array,
    branches: Array,
    bounds: Array,
    weights: Array,
    columns: Array,
) -> Array:
    op = cast(ops.Forest, node.op)
    scores = np.full((len(x), op.targets), op.identity, x.dtype)
    rows = np.arange(len(x))[:, None]
    for root in roots:
        leaves = _leaves(x, root, branches, bounds)
        targets = columns[leaves, None] + np.arange(weights.shape[1])
        scores[rows, targets] = _MERGES[op.kind](scores[rows, targets], weights[leaves])
    return scores


def _leaves(x: Array, root: int, branches: Array, bounds: Array) -> Array:
    """Where each row ends in one tree."""
    links = np.full(len(x), root)
    while (rows := np.flatnonzero(links >= 0)).size:
        feature, inside, outside, missing = branches[links[rows]].T
        low, high = bounds[links[rows]].T
        value = x[rows, feature]
        is_inside = (low <= value) & (value <= high)
        links[rows] = np.where(np.isnan(value), missing, np.where(is_inside, inside, outside))
    return ~links

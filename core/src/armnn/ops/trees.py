"""Decision trees."""

import attrs
import numpy as np

from armnn.graph import Array, Operator, Tensor, refuse_if
from armnn.ops._checks import require_rank, require_same_dtype
from armnn.ops.reduction import ReduceKind


@attrs.frozen
class Forest(Operator):
    """x [N, F], and the tables of T trees with B branches and L leaves -> [N, targets].

    The constants are roots [T], branches [B, 4], bounds [B, 2], weights [L, W] and columns [L].

    Each row walks each tree from its root. A branch is (feature, inside, outside, missing): it
    leads to `inside` if the feature lies within its bounds, ends included, and to `missing` if it
    is NaN. Such a link is a later branch's index, or else `~leaf`. A leaf's weights go to the W
    targets from its column on, where the trees' are combined in order by SUM, MIN or MAX. A target
    that gets none has 0, infinity or minus infinity.
    """

    kind: ReduceKind = attrs.field(converter=ReduceKind)
    targets: int

    @property
    def identity(self) -> float:
        return {ReduceKind.SUM: 0, ReduceKind.MIN: np.inf, ReduceKind.MAX: -np.inf}[self.kind]

    def infer(
        self,
        x: Tensor,
        roots: Tensor,
        branches: Tensor,
        bounds: Tensor,
        weights: Tensor,
        columns: Tensor,
    ) -> Tensor:
        require_rank(2, input=x, branches=branches, weights=weights)
        require_rank(1, roots=roots)
        refuse_if(x.dtype.kind != "f", f"it takes floats, not {x.dtype}")
        require_same_dtype(x, bounds, weights)
        refuse_if(self.kind in (ReduceKind.MEAN, ReduceKind.PROD), f"it cannot take a {self.kind}")
        is_table = [t.is_constant and t.dtype == np.int32 for t in (roots, branches, columns)]
        refuse_if(not all(is_table), "the roots, branches and columns must be int32 constants")
        count, (leaves, width) = branches.shape[0], weights.shape
        shapes = branches.shape, bounds.shape, columns.shape
        refuse_if(shapes != ((count, 4), (count, 2), (leaves,)), "the tables differ in length")

        # Kernels rely on these, so that a walk needs no checks and always ends.
        features, links = branches.value[:, 0], branches.value[:, 1:]
        refuse_if(features.min(initial=0) < 0, "a feature's index is negative")
        needed = int(features.max(initial=-1)) + 1
        refuse_if(x.shape[1] < needed, f"the trees need rows of {needed} features")
        is_forward = (links < 0) | (links > np.arange(count)[:, None])
        is_linked = _within(roots.value, -leaves, count) and _within(links, -leaves, count)
        refuse_if(not (is_linked and is_forward.all()), "a link leads nowhere, or backwards")
        refuse_if(not _within(columns.value, 0, self.targets - width + 1), "a leaf has no target")
        return x.like((x.shape[0], self.targets))


def _within(values: Array, start: int, stop: int) -> bool:
    return bool(((start <= values) & (values < stop)).all())

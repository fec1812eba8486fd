"""Operators steered by indices that arrive as data.

A negative index counts from the end if the operator `wraps`, and is out of range if not. Every
kernel checks each index, and raises `InvalidArgumentError` for one that is out of range.
"""

from enum import auto

import attrs

from armnn.graph import Operator, Tensor, positive_axis, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import Choice, require_indices, require_same_dtype


@attrs.frozen
class Gather(Operator):
    """`numpy.take(x, indices, axis)`."""

    axis: int = 0
    wraps: bool = True

    def resolve(self, x: Tensor, indices: Tensor) -> "Gather":
        return attrs.evolve(self, axis=positive_axis(self.axis, x.rank))

    def infer(self, x: Tensor, indices: Tensor) -> Tensor:
        require_indices(indices)
        return x.like((*x.shape[: self.axis], *indices.shape, *x.shape[self.axis + 1 :]))


@attrs.frozen
class GatherNd(Operator):
    """Each row of `indices` [..., K] picks from the K axes of `x` that follow its batch axes."""

    batch_rank: int = 0
    wraps: bool = True

    def infer(self, x: Tensor, indices: Tensor) -> Tensor:
        require_indices(indices)
        batch = self.batch_rank
        refuse_if(not 0 <= batch < indices.rank, "the indices have too few dimensions")
        refuse_if(differ(x.shape[:batch], indices.shape[:batch]), "the batch dimensions differ")
        refuse_if(batch + indices.shape[-1] > x.rank, "an index has too many coordinates")
        return x.like((*indices.shape[:-1], *x.shape[batch + indices.shape[-1] :]))


class ScatterKind(Choice):
    REPLACE = auto()
    ADD = auto()
    MUL = auto()
    MAX = auto()
    MIN = auto()


@attrs.frozen
class ScatterNd(Operator):
    """A copy of `x` with `updates` merged in, in order, where the rows of `indices` point."""

    kind: ScatterKind = attrs.field(default=ScatterKind.REPLACE, converter=ScatterKind)
    wraps: bool = True

    def infer(self, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        require_same_dtype(x, updates)
        expected = GatherNd().infer(x, indices).shape
        refuse_if(differ(updates.shape, expected), f"the updates must have shape {expected}")
        return x.like()

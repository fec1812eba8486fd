"""Operators that keep as many elements as their data decides.

Each returns room for the most that it could keep, padded with zeros, and last the count that it
did keep. All their outputs are int64.
"""

import math

import attrs
import numpy as np

from armnn.graph import Operator, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import require_rank
from armnn.sizes import minimum


def _integers(*shape: int) -> Tensor:
    return Tensor(shape, np.int64)


@attrs.frozen
class NonZero(Operator):
    """x -> the coordinates [x.size, x.rank] of the elements that are not 0, in row-major order."""

    def infer(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _integers(x.size, x.rank), _integers()


@attrs.frozen
class Unique(Operator):
    """rows [N, K] -> each distinct row's first index, each row's group, and each group's size.

    The groups come in lexicographic order if `sort`, and else in the order in which they appear.
    """

    sort: bool = True

    def infer(self, rows: Tensor) -> tuple[Tensor, ...]:
        require_rank(2, input=rows)
        return (*(_integers(rows.shape[0]) for _ in range(3)), _integers())


@attrs.frozen
class NonMaxSuppression(Operator):
    """boxes [B, N, 4], scores [B, classes, N] -> rows of (image, class, box).

    A box is two opposite corners. For each image and class, up to `most` boxes that score above
    the threshold are taken, best first, less those whose intersection over union with a box
    already taken is above `overlap_threshold`.
    """

    most: int
    overlap_threshold: float
    score_threshold: float = -math.inf

    def infer(self, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        require_rank(3, scores=scores)
        refuse_if({boxes.dtype.kind, scores.dtype.kind} != {"f"}, "the inputs must be floats")
        images, classes, count = scores.shape
        refuse_if(differ(boxes.shape, (images, count, 4)), "the boxes do not fit the scores")
        refuse_if(self.most < 0, "the number of boxes to keep cannot be negative")
        return _integers(images * classes * minimum(count, self.most), 3), _integers()

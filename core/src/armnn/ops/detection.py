"""Turning a detector's raw outputs into boxes."""

import attrs
import numpy as np

from armnn.graph import Operator, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import require_rank


@attrs.frozen(kw_only=True)
class DetectionPostProcess(Operator):
    """The tail of an SSD: decodes boxes, and keeps the best of those that overlap.

    offsets [N, 4], scores [N, classes], anchors [N, 4] -> boxes [R, 4], classes [R], scores [R]
    and a count [1], all float32, with `R = detections * classes_per_box`. Offsets and anchors are
    (y, x, height, width), and boxes (top, left, bottom, right). Unused rows hold zeros.
    """

    divisors: tuple[float, ...]  # Of the four offsets.
    least_score: float
    most_overlap: float  # Intersection over union.
    detections: int
    classes_per_box: int = 1
    # If set, classes do not suppress each other, and each keeps at most this many boxes.
    detections_per_class: int | None = None

    def infer(self, offsets: Tensor, scores: Tensor, anchors: Tensor) -> tuple[Tensor, ...]:
        require_rank(2, scores=scores)
        _require_boxes(scores, offsets, anchors)
        refuse_if(scores.shape[1] < 1 or len(self.divisors) != 4, "it needs a class and 4 divisors")
        refuse_if(not 0 < self.most_overlap <= 1, "the overlap threshold must be in (0, 1]")
        counts = self.detections, self.classes_per_box, self.detections_per_class
        refuse_if(any(n is not None and n < 1 for n in counts), "counts of detections start at 1")
        rows = self.detections * self.classes_per_box
        return tuple(scores.like(shape) for shape in ((rows, 4), (rows,), (rows,), (1,)))


@attrs.frozen
class SoftSuppression(Operator):
    """Picks the best box, lowers the scores of those that overlap it, and goes on.

    boxes [N, 4], scores [N], and the scalars most overlap, least score and sigma -> int32 indices
    [count], scores [count] and how many of them are in use. A box that reaches the most overlap
    is dropped. With a sigma above 0, any other's score is scaled by `exp(-overlap**2 / 2 sigma)`.
    """

    count: int

    def infer(
        self, boxes: Tensor, scores: Tensor, overlap: Tensor, score: Tensor, sigma: Tensor
    ) -> tuple[Tensor, ...]:
        require_rank(1, scores=scores)
        require_rank(0, overlap=overlap, score=score, sigma=sigma)
        _require_boxes(scores, boxes)
        return Tensor((self.count,), np.int32), scores.like((self.count,)), Tensor((), np.int32)


def _require_boxes(scores: Tensor, *tables: Tensor) -> None:
    refuse_if(any(x.dtype != np.float32 for x in (scores, *tables)), "the inputs must be float32")
    shape = (scores.shape[0], 4)
    refuse_if(any(differ(x.shape, shape) for x in tables), f"the boxes must have shape {shape}")

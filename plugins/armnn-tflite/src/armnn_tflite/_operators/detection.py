"""The tails of object detectors."""

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor, refuse_if
from armnn.network import integer
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.lowering import lowers

_DETECTIONS_PER_CLASS = 100


@lowers("TFLite_Detection_PostProcess")
def detection_post_process(
    net: Context, offsets: Tensor, scores: Tensor, anchors: Tensor
) -> list[Tensor]:
    entries = net.options.entries
    refuse_if(offsets.rank != 3 or scores.rank != 3, "offsets and scores must have 3 dimensions")
    if scores.shape[0] != 1:
        raise UnsupportedError("it takes one image at a time; run with a batch of 1")
    background = scores.shape[2] - int(entries["num_classes"])
    refuse_if(background not in (0, 1), "it needs a score for each class, and one more at most")
    per_class = int(entries.get("detections_per_class", _DETECTIONS_PER_CLASS))
    op = ops.DetectionPostProcess(
        divisors=tuple(float(entries[f"{part}_scale"]) for part in "yxhw"),
        least_score=float(entries.get("nms_score_threshold", 0)),
        most_overlap=float(entries["nms_iou_threshold"]),
        detections=int(entries["max_detections"]),
        classes_per_box=int(entries["max_classes_per_detection"]),
        detections_per_class=per_class if entries.get("use_regular_nms") else None,
    )
    offsets = net.squeeze(net.take(offsets, 2, 0, 4), 0)  # Key points may follow the box.
    scores = net.squeeze(net.take(scores, 2, background, None), 0)
    *tables, count = net.apply_many(op, *map(net.dequantize, (offsets, scores, anchors)))
    return [*(net.unsqueeze(table, 0) for table in tables), count]


@lowers("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def non_max_suppression(
    net: Context,
    boxes: Tensor,
    scores: Tensor,
    count: Tensor,
    most_overlap: Tensor,
    least_score: Tensor,
    sigma: Tensor | None = None,
) -> list[Tensor]:
    thresholds = most_overlap, least_score, sigma or net.constant(0, np.float32)
    op = ops.SoftSuppression(integer(count))
    indices, kept_scores, used = net.apply_many(op, boxes, scores, *thresholds)
    return [indices, kept_scores, used] if sigma else [indices, used]

"""Turning a detector's raw outputs into boxes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels import detection
from armnn_cpuacc.kernels.copy import fill
from armnn_cpuacc.kernels.heap import RANK
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers


@lowers(ops.DetectionPostProcess)
def _post_process(layer: Layer) -> Sequence[Call]:
    op, (offsets, scores, anchors) = layer.op, map(layer.view, layer.inputs)
    boxes, labels, best_scores, count = map(layer.view, layer.outputs)
    candidates, classes = scores.shape
    lists = classes if op.detections_per_class else 1
    most = min(op.detections_per_class or op.detections, op.detections, candidates)
    parameters = detection.DetectionParameters(
        offsets=offsets.address,
        scores=scores.address,
        anchors=anchors.address,
        divisors=np.array(op.divisors, np.float32),
        candidates=candidates,
        classes=classes,
        list_classes=classes // lists,
        least_score=float(op.least_score),
        most_overlap=float(op.most_overlap),
        heap=layer.scratch_per_thread((candidates,), RANK).address,
        survivors=layer.scratch((lists, most + 1), detection.SURVIVOR).address,
        most=most,
        heads=layer.scratch((lists,), 8).address,
        detections=op.detections,
        classes_per_box=op.classes_per_box,
        found_boxes=boxes.address,
        found_classes=labels.address,
        found_scores=best_scores.address,
        found_count=count.address,
    )
    report = detection.merge_lists if op.detections_per_class else detection.report_one_list
    return [
        *(call for view in (boxes, labels, best_scores) for call in fill(view, np.zeros((), "f4"))),
        detection.suppress(None, parameters, units=lists, cycles=4 * scores.size),
        report(None, parameters, units=1, cycles=0),
    ]

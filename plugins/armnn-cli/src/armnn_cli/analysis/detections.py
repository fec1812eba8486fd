"""The boxes that TFLite's detection operator finds."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from armnn import LayerEvent, Session, ops
from armnn.graph import Array
from armnn_cli.files.labels import Labels


class Detection(NamedTuple):
    class_index: int
    label: str
    score: float
    box: list[float]  # Top, left, bottom and right, as shares of the input's sides.


def is_detector(session: Session) -> bool:
    return any(isinstance(entry.node.op, ops.DetectionPostProcess) for entry in session.placement)


def detect(
    session: Session, inputs: Mapping[str, Array], labels: Labels | None, least_score: float
) -> list[Detection]:
    """From the operator itself, since converters put its results in any order among the outputs."""
    found: list[Detection] = []

    def collect(event: LayerEvent) -> None:
        if not isinstance(event.node.op, ops.DetectionPostProcess):
            return
        names = labels.require_names(event.node.inputs[1].shape[1]) if labels else None
        boxes, classes, scores, (count,) = event.outputs
        for row in range(int(count) * event.node.op.classes_per_box):
            if scores[row] >= least_score and np.isfinite(boxes[row]).all():
                index = int(classes[row])
                label = names[index] if names else f"class {index}"
                found.append(Detection(index, label, float(scores[row]), boxes[row].tolist()))

    session.reset_state()
    session.run(inputs, on_layer=collect)
    return found

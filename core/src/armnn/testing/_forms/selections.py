"""Operators whose data decides what they keep, or which way they go."""

from collections.abc import Iterator
from typing import Any

from armnn import ops
from armnn.ops import ReduceKind
from armnn.testing._cases.single import Fixed, Given
from armnn.testing._cases.trees import forest_operands
from armnn.testing._forms.form import FLOAT32, INT32, Form, Numbers

_UNIT = (0.0, 1.0)


def forms() -> Iterator[Form]:
    yield Form("", ops.NonZero(), _few_values, [FLOAT32, INT32])
    yield Form("", ops.Unique(), _few_values, [FLOAT32, INT32])
    yield from _detection()
    yield Form(
        "",
        ops.Forest(ReduceKind.SUM, 5),
        lambda op, _: forest_operands("width", op.targets, 2),
        values={"kind": (ReduceKind.SUM, ReduceKind.MIN, ReduceKind.MAX), "targets": (3,)},
    )


def _few_values(op: Any, numbers: Numbers) -> list[Given]:
    return [numbers.given("width", 2, within=(0, 2))._replace(whole=True)]


def _detection() -> Iterator[Form]:
    operands = Given((23, 4)), Given((23, 3), within=_UNIT), Fixed((23, 4), within=(0.2, 0.8))
    decode = ops.DetectionPostProcess(
        divisors=(10, 10, 5, 5), least_score=0.2, most_overlap=0.5, detections=12
    )
    values: dict[str, Any] = {
        "divisors": ((3, 4, 6, 7),),
        "least_score": (0.85,),
        "most_overlap": (0.1,),
        "detections": (4,),
        "detections_per_class": (2,),
        "classes_per_box": (2,),
    }
    yield Form("", decode, lambda *_: operands, values=values)
    boxes = Given(("batch", "width", 4), within=_UNIT)
    scores = Given(("batch", 3, "width"), within=_UNIT)
    values = {"most": (2,), "overlap_threshold": (0.05,), "score_threshold": (0.6,)}
    yield Form("", ops.NonMaxSuppression(6, 0.3), lambda *_: (boxes, scores), values=values)
    candidates = Given(("width", 4), within=_UNIT), Given(("width",), within=_UNIT)
    thresholds = [Fixed((), within=(0.3, 0.5))] * 3
    soft = ops.SoftSuppression(5)
    yield Form("", soft, lambda *_: (*candidates, *thresholds), values={"count": (2,)})

"""A detector's post-processing."""

from armnn import ops
from armnn.graph import Tensor
from pyarmnn._building import descriptors as d
from pyarmnn._building.context import Context
from pyarmnn._tensors import ConstTensor


def post_process(
    net: Context,
    descriptor: d.DetectionPostProcessDescriptor,
    anchors: ConstTensor,
    offsets: Tensor,
    scores: Tensor,
) -> tuple[Tensor, ...]:
    op = ops.DetectionPostProcess(
        divisors=tuple(getattr(descriptor, f"m_Scale{part}") for part in "YXHW"),
        least_score=descriptor.m_NmsScoreThreshold,
        most_overlap=descriptor.m_NmsIouThreshold,
        detections=descriptor.m_MaxDetections,
        classes_per_box=descriptor.m_MaxClassesPerDetection,
        detections_per_class=descriptor.m_DetectionsPerClass
        if descriptor.m_UseRegularNms
        else None,
    )
    scores = net.reshape(scores, (-1, descriptor.m_NumClasses + 1))
    _background, scores = net.split(scores, (1, descriptor.m_NumClasses), 1)
    offsets, boxes = (net.reshape(each, (-1, 4)) for each in (offsets, net.weights(anchors)))
    return net.apply_many(op, offsets, scores, boxes)

"""The layers that end a network: fully connected ones, and a detector's post-processing."""

from armnn import ops
from armnn.graph import Tensor
from pyarmnn._building import descriptors as d
from pyarmnn._building.step import Step
from pyarmnn._tensors import ConstTensor


def fully_connected(
    step: Step,
    descriptor: d.FullyConnectedDescriptor,
    weights: ConstTensor,
    biases: ConstTensor | None,
    x: Tensor,
) -> Tensor:
    bias = step.bias(biases, weights) if descriptor.m_BiasEnabled else None
    return _multiply(step, descriptor, x, step.weights(weights), bias)


def fully_connected_by_slots(
    step: Step, descriptor: d.FullyConnectedDescriptor, x: Tensor, weights: Tensor, *biases: Tensor
) -> Tensor:
    bias = step.scaled_bias(biases[0], step.stored_inputs[1].quantization) if biases else None
    return _multiply(step, descriptor, x, weights, bias)


def detection(
    step: Step,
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
    scores = step.reshape(scores, (-1, descriptor.m_NumClasses + 1))
    _background, scores = step.split(scores, (1, descriptor.m_NumClasses), 1)
    offsets, boxes = (step.reshape(each, (-1, 4)) for each in (offsets, step.weights(anchors)))
    return step.apply_many(op, offsets, scores, boxes)


def _multiply(
    step: Step,
    descriptor: d.FullyConnectedDescriptor,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
) -> Tensor:
    matrix = weights if descriptor.m_TransposeWeightMatrix else step.transpose(weights, (1, 0))
    return step.fully_connected(step.reshape(x, (-1, matrix.shape[1])), matrix, bias)

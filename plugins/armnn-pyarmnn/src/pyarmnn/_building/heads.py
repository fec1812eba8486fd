"""The layers that end a network: fully connected ones, and a detector's post-processing."""

from armnn import ops
from armnn.graph import Tensor
from pyarmnn._building import descriptors as d
from pyarmnn._building.context import Context
from pyarmnn._tensors import ConstTensor


def fully_connected(
    net: Context,
    descriptor: d.FullyConnectedDescriptor,
    weights: ConstTensor,
    biases: ConstTensor | None,
    x: Tensor,
) -> Tensor:
    bias = net.bias(biases, weights) if descriptor.m_BiasEnabled else None
    return _multiply(net, descriptor, x, net.weights(weights), bias)


def fully_connected_by_slots(
    net: Context,
    descriptor: d.FullyConnectedDescriptor,
    x: Tensor,
    weights: Tensor,
    *biases: Tensor,
) -> Tensor:
    bias = net.scaled_bias(biases[0], net.stored_inputs[1].quantization) if biases else None
    return _multiply(net, descriptor, x, weights, bias)


def detection(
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


def _multiply(
    net: Context,
    descriptor: d.FullyConnectedDescriptor,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
) -> Tensor:
    matrix = weights if descriptor.m_TransposeWeightMatrix else net.transpose(weights, (1, 0))
    return net.fully_connected(net.reshape(x, (-1, matrix.shape[1])), matrix, bias)

"""Layers that normalise."""

import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.ops import BinaryKind, UnaryKind
from pyarmnn import _enums as enums
from pyarmnn._building import descriptors as d
from pyarmnn._building.step import Step, is_planar
from pyarmnn._tensors import ConstTensor


def softmax(step: Step, descriptor: d.SoftmaxDescriptor, x: Tensor) -> Tensor:
    return step.apply(ops.Softmax(descriptor.m_Axis, descriptor.m_Beta), x)


def log_softmax(step: Step, descriptor: d.SoftmaxDescriptor, x: Tensor) -> Tensor:
    return step.apply(ops.Softmax(descriptor.m_Axis, descriptor.m_Beta, log=True), x)


def batch(
    step: Step,
    descriptor: d.BatchNormalizationDescriptor,
    mean: ConstTensor,
    variance: ConstTensor,
    beta: ConstTensor,
    gamma: ConstTensor,
    x: Tensor,
) -> Tensor:
    spread = step.unary(UnaryKind.RSQRT, step.add(step.weights(variance), descriptor.m_Eps))
    scale = step.multiply(step.weights(gamma), spread)
    shift = step.subtract(step.weights(beta), step.multiply(step.weights(mean), scale))
    y = step.add(step.multiply(step.channels_last(x, descriptor.m_DataLayout), scale), shift)
    return step.in_layout(y, descriptor.m_DataLayout)


def instance(step: Step, descriptor: d.InstanceNormalizationDescriptor, x: Tensor) -> Tensor:
    axes = (2, 3) if is_planar(descriptor.m_DataLayout) else (1, 2)
    centred = step.subtract(x, step.mean(x, axes, keep_dims=True))
    variance = step.mean(step.multiply(centred, centred), axes, keep_dims=True)
    normal = step.multiply(
        centred, step.unary(UnaryKind.RSQRT, step.add(variance, descriptor.m_Eps))
    )
    return step.add(step.multiply(normal, descriptor.m_Gamma), descriptor.m_Beta)


def l2(step: Step, descriptor: d.L2NormalizationDescriptor, x: Tensor) -> Tensor:
    """Fewer than four dimensions are the last of an image's."""
    axis = -3 if is_planar(descriptor.m_DataLayout) else -1
    image = step.reshape(x, (*[1] * (4 - x.rank), *x.shape))
    total = step.apply(ops.Reduce(ops.ReduceKind.SUM, (axis,), True), step.multiply(image, image))
    scale = step.unary(UnaryKind.RSQRT, step.clamp(total, descriptor.m_Eps))
    return step.reshape(step.multiply(image, scale), x.shape)


def local(step: Step, descriptor: d.NormalizationDescriptor, x: Tensor) -> Tensor:
    brightness = descriptor.m_NormMethodType == enums.NormalizationAlgorithmMethod_LocalBrightness
    refuse_if(not brightness, "no backend has LocalContrast, here or in Arm NN")
    x, radius = step.channels_last(x, descriptor.m_DataLayout), descriptor.m_NormSize // 2
    squares, radii = step.multiply(x, x), (radius, radius)
    if descriptor.m_NormChannelType == enums.NormalizationAlgorithmChannel_Across:
        squares, radii = step.reshape(squares, (-1, 1, x.shape[3], 1)), (0, radius)
    window, pads = tuple(2 * each + 1 for each in radii), tuple((each, each) for each in radii)
    average = ops.Pool2d(ops.PoolKind.AVERAGE, window, padding=pads, counts_padding=True)
    means = step.reshape(step.apply(average, squares), x.shape)
    energy = step.add(step.multiply(means, descriptor.m_Alpha * np.prod(window)), descriptor.m_K)
    y = step.multiply(x, step.binary(BinaryKind.POW, energy, -descriptor.m_Beta))
    return step.in_layout(y, descriptor.m_DataLayout)

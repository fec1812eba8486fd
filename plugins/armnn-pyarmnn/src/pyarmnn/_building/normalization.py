"""Layers that normalise."""

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import images
from armnn.ops import UnaryKind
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
    y = step.add(step.multiply(step.from_layout(x, descriptor.m_DataLayout), scale), shift)
    return step.to_layout(y, descriptor.m_DataLayout)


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
    total = step.sum(step.multiply(image, image), [axis], keep_dims=True)
    scale = step.unary(UnaryKind.RSQRT, step.clamp(total, descriptor.m_Eps))
    return step.reshape(step.multiply(image, scale), x.shape)


def local(step: Step, descriptor: d.NormalizationDescriptor, x: Tensor) -> Tensor:
    brightness = descriptor.m_NormMethodType == enums.NormalizationAlgorithmMethod_LocalBrightness
    refuse_if(not brightness, "no backend has LocalContrast, here or in Arm NN")
    x, radius = step.from_layout(x, descriptor.m_DataLayout), descriptor.m_NormSize // 2
    side = 2 * radius + 1
    if descriptor.m_NormChannelType == enums.NormalizationAlgorithmChannel_Across:
        means, count = images.local_mean_square(step, x, radius, radius), side
    else:
        pads = ((radius, radius),) * 2
        average = ops.Pool2d(ops.PoolKind.AVERAGE, (side, side), padding=pads, counts_padding=True)
        means, count = step.apply(average, step.multiply(x, x)), side**2
    energy = step.add(step.multiply(means, descriptor.m_Alpha * count), descriptor.m_K)
    y = step.multiply(x, step.power(energy, -descriptor.m_Beta))
    return step.to_layout(y, descriptor.m_DataLayout)

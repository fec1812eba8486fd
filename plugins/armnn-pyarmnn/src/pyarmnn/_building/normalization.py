"""Layers that normalise."""

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import images
from armnn.ops import UnaryKind
from pyarmnn import _enums as enums
from pyarmnn._building import descriptors as d
from pyarmnn._building.context import Context, is_channels_first
from pyarmnn._tensors import ConstTensor


def softmax(net: Context, descriptor: d.SoftmaxDescriptor, x: Tensor) -> Tensor:
    return net.apply(ops.Softmax(descriptor.m_Axis, descriptor.m_Beta), x)


def log_softmax(net: Context, descriptor: d.SoftmaxDescriptor, x: Tensor) -> Tensor:
    return net.apply(ops.Softmax(descriptor.m_Axis, descriptor.m_Beta, log=True), x)


def batch(
    net: Context,
    descriptor: d.BatchNormalizationDescriptor,
    mean: ConstTensor,
    variance: ConstTensor,
    beta: ConstTensor,
    gamma: ConstTensor,
    x: Tensor,
) -> Tensor:
    spread = net.unary(UnaryKind.RSQRT, net.add(net.weights(variance), descriptor.m_Eps))
    scale = net.multiply(net.weights(gamma), spread)
    shift = net.subtract(net.weights(beta), net.multiply(net.weights(mean), scale))
    y = net.add(net.multiply(net.from_layout(x, descriptor.m_DataLayout), scale), shift)
    return net.to_layout(y, descriptor.m_DataLayout)


def instance(net: Context, descriptor: d.InstanceNormalizationDescriptor, x: Tensor) -> Tensor:
    axes = (2, 3) if is_channels_first(descriptor.m_DataLayout) else (1, 2)
    centred = net.subtract(x, net.mean(x, axes, keep_dims=True))
    variance = net.mean(net.multiply(centred, centred), axes, keep_dims=True)
    normal = net.multiply(centred, net.unary(UnaryKind.RSQRT, net.add(variance, descriptor.m_Eps)))
    return net.add(net.multiply(normal, descriptor.m_Gamma), descriptor.m_Beta)


def l2(net: Context, descriptor: d.L2NormalizationDescriptor, x: Tensor) -> Tensor:
    """Fewer than four dimensions are the last of an image's."""
    axis = -3 if is_channels_first(descriptor.m_DataLayout) else -1
    image = net.reshape(x, (*[1] * (4 - x.rank), *x.shape))
    total = net.sum(net.multiply(image, image), [axis], keep_dims=True)
    scale = net.unary(UnaryKind.RSQRT, net.clamp(total, descriptor.m_Eps))
    return net.reshape(net.multiply(image, scale), x.shape)


def local(net: Context, descriptor: d.NormalizationDescriptor, x: Tensor) -> Tensor:
    brightness = descriptor.m_NormMethodType == enums.NormalizationAlgorithmMethod_LocalBrightness
    refuse_if(not brightness, "no backend has LocalContrast, here or in Arm NN")
    x = net.from_layout(x, descriptor.m_DataLayout)
    radius = descriptor.m_NormSize // 2
    side = 2 * radius + 1
    if descriptor.m_NormChannelType == enums.NormalizationAlgorithmChannel_Across:
        means, count = images.local_mean_square(net, x, radius, radius), side
    else:
        pads = ((radius, radius),) * 2
        average = ops.Pool2d(ops.PoolKind.AVERAGE, (side, side), padding=pads, counts_padding=True)
        means, count = net.apply(average, net.multiply(x, x)), side**2
    energy = net.add(net.multiply(means, descriptor.m_Alpha * count), descriptor.m_K)
    y = net.multiply(x, net.power(energy, -descriptor.m_Beta))
    return net.to_layout(y, descriptor.m_DataLayout)

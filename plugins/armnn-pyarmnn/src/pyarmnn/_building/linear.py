"""Fully connected layers."""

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


def _multiply(
    net: Context,
    descriptor: d.FullyConnectedDescriptor,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
) -> Tensor:
    matrix = weights if descriptor.m_TransposeWeightMatrix else net.transpose(weights, (1, 0))
    return net.fully_connected(net.reshape(x, (-1, matrix.shape[1])), matrix, bias)

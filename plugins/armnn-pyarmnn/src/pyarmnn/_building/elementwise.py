"""Element-wise layers, and those that only make or pass on values."""

import numpy as np

import armnn
from armnn.graph import Tensor, refuse_if
from armnn.ops import BinaryKind, CompareKind, UnaryKind
from pyarmnn import _enums as enums
from pyarmnn._building import descriptors as d
from pyarmnn._building.context import Context, Lowering, choose
from pyarmnn._tensors import ConstTensor

_ACTIVATIONS = {
    enums.ActivationFunction_Sigmoid: UnaryKind.SIGMOID,
    enums.ActivationFunction_SoftReLu: UnaryKind.SOFTPLUS,
    enums.ActivationFunction_LeakyReLu: UnaryKind.LEAKY_RELU,
    enums.ActivationFunction_Abs: UnaryKind.ABS,
    enums.ActivationFunction_Sqrt: UnaryKind.SQRT,
    enums.ActivationFunction_Elu: UnaryKind.ELU,
    enums.ActivationFunction_HardSwish: UnaryKind.HARD_SWISH,
    enums.ActivationFunction_Gelu: UnaryKind.GELU,
}
# These are in the order of their enumerations.
_UNARY = ("abs", "exp", "sqrt", "rsqrt", "neg", "not", "log", "sin", "ceil")
_COMPARISONS = ("equal", "greater", "greater_equal", "less", "less_equal", "not_equal")


def identity(net: Context, x: Tensor) -> Tensor:
    """For layers whose whole work is to change type, which every layer's output does anyway."""
    return x


def placeholder(net: Context, *_: object) -> Tensor:
    raise armnn.UnsupportedError("no backend runs Merge, Switch or StandIn, here or in Arm NN")


def constant(net: Context, tensor: ConstTensor) -> Tensor:
    return net.weights(tensor, "values")


def fill(net: Context, descriptor: d.FillDescriptor, _sizes: Tensor) -> Tensor:
    (info,) = net.declared
    refuse_if(info is None, "its output needs a tensor info")
    assert info
    return net.constant(np.full(tuple(info.GetShape()), descriptor.m_Value), np.float32)


def activation(net: Context, descriptor: d.ActivationDescriptor, x: Tensor) -> Tensor:
    a, b = descriptor.m_A, descriptor.m_B
    match descriptor.m_Function:
        case enums.ActivationFunction_TanH:
            return net.multiply(net.tanh(net.multiply(x, b)), a) if a or b else net.tanh(x)
        case enums.ActivationFunction_Linear:
            return net.add(net.multiply(x, a), b)
        case enums.ActivationFunction_ReLu:
            return net.relu(x)
        case enums.ActivationFunction_BoundedReLu:
            return net.clamp(x, b, a)
        case enums.ActivationFunction_Square:
            return net.multiply(x, x)
    return net.unary(choose(_ACTIVATIONS, descriptor.m_Function), x, a)


def unary(net: Context, descriptor: d.ElementwiseUnaryDescriptor, x: Tensor) -> Tensor:
    return net.unary(UnaryKind(choose(_UNARY, descriptor.m_Operation)), x)


def floor(net: Context, x: Tensor) -> Tensor:
    return net.floor(x)


def binary(kind: BinaryKind) -> Lowering:
    return lambda net, a, b: net.binary(kind, a, b)


def logical(net: Context, descriptor: d.LogicalBinaryDescriptor, a: Tensor, b: Tensor) -> Tensor:
    return net.binary(choose((BinaryKind.AND, BinaryKind.OR), descriptor.m_Operation), a, b)


def comparison(net: Context, descriptor: d.ComparisonDescriptor, a: Tensor, b: Tensor) -> Tensor:
    return net.compare(CompareKind(choose(_COMPARISONS, descriptor.m_Operation)), a, b)

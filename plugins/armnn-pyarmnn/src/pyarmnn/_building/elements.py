"""Element-wise layers and reductions."""

import numpy as np

import armnn
from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.ops import BinaryKind, CompareKind, ReduceKind, UnaryKind
from pyarmnn import _enums as enums
from pyarmnn._building import descriptors as d
from pyarmnn._building.step import Lowering, Step, choose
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
_REDUCTIONS = ("sum", "max", "mean", "min", "prod")


def identity(step: Step, x: Tensor) -> Tensor:
    """For layers whose whole work is to change type, which every layer's output does anyway."""
    return x


def placeholder(step: Step, *_: object) -> Tensor:
    raise armnn.UnsupportedError("no backend runs Merge, Switch or StandIn, here or in Arm NN")


def constant(step: Step, tensor: ConstTensor) -> Tensor:
    return step.weights(tensor, "values")


def fill(step: Step, descriptor: d.FillDescriptor, _sizes: Tensor) -> Tensor:
    (info,) = step.declared
    refuse_if(info is None, "its output needs a tensor info")
    assert info
    return step.constant(np.full(tuple(info.GetShape()), descriptor.m_Value), np.float32)


def activation(step: Step, descriptor: d.ActivationDescriptor, x: Tensor) -> Tensor:
    a, b = descriptor.m_A, descriptor.m_B
    match descriptor.m_Function:
        case enums.ActivationFunction_TanH:
            return step.multiply(step.tanh(step.multiply(x, b)), a) if a or b else step.tanh(x)
        case enums.ActivationFunction_Linear:
            return step.add(step.multiply(x, a), b)
        case enums.ActivationFunction_ReLu:
            return step.relu(x)
        case enums.ActivationFunction_BoundedReLu:
            return step.clamp(x, b, a)
        case enums.ActivationFunction_Square:
            return step.multiply(x, x)
    return step.unary(choose(_ACTIVATIONS, descriptor.m_Function), x, a)


def unary(step: Step, descriptor: d.ElementwiseUnaryDescriptor, x: Tensor) -> Tensor:
    return step.unary(UnaryKind(choose(_UNARY, descriptor.m_Operation)), x)


def floor(step: Step, x: Tensor) -> Tensor:
    return step.floor(x)


def binary(kind: BinaryKind) -> Lowering:
    return lambda step, a, b: step.binary(kind, a, b)


def logical(step: Step, descriptor: d.LogicalBinaryDescriptor, a: Tensor, b: Tensor) -> Tensor:
    return step.binary(choose((BinaryKind.AND, BinaryKind.OR), descriptor.m_Operation), a, b)


def comparison(step: Step, descriptor: d.ComparisonDescriptor, a: Tensor, b: Tensor) -> Tensor:
    return step.compare(CompareKind(choose(_COMPARISONS, descriptor.m_Operation)), a, b)


def arg_min_max(step: Step, descriptor: d.ArgMinMaxDescriptor, x: Tensor) -> Tensor:
    largest = choose((False, True), descriptor.m_Function)
    return step.apply(ops.ArgReduce(descriptor.m_Axis, largest), x)


def mean(step: Step, descriptor: d.MeanDescriptor, x: Tensor) -> Tensor:
    return step.mean(x, descriptor.m_Axis or range(x.rank), keep_dims=descriptor.m_KeepDims)


def reduce(step: Step, descriptor: d.ReduceDescriptor, x: Tensor) -> Tensor:
    kind = ReduceKind(choose(_REDUCTIONS, descriptor.m_ReduceOperation))
    return step.reduce(kind, x, descriptor.m_vAxis or range(x.rank), descriptor.m_KeepDims)

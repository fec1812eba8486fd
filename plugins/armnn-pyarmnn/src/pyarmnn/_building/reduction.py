"""Layers that combine elements along axes."""

from armnn import ops
from armnn.graph import Tensor
from armnn.ops import ReduceKind
from pyarmnn._building import descriptors as d
from pyarmnn._building.context import Context, choose

_REDUCTIONS = ("sum", "max", "mean", "min", "prod")  # In the order of their enumeration.


def arg_min_max(net: Context, descriptor: d.ArgMinMaxDescriptor, x: Tensor) -> Tensor:
    largest = choose((False, True), descriptor.m_Function)
    return net.apply(ops.ArgReduce(descriptor.m_Axis, largest), x)


def mean(net: Context, descriptor: d.MeanDescriptor, x: Tensor) -> Tensor:
    return net.mean(x, descriptor.m_Axis or range(x.rank), keep_dims=descriptor.m_KeepDims)


def reduce(net: Context, descriptor: d.ReduceDescriptor, x: Tensor) -> Tensor:
    kind = ReduceKind(choose(_REDUCTIONS, descriptor.m_ReduceOperation))
    return net.reduce(kind, x, descriptor.m_vAxis or range(x.rank), descriptor.m_KeepDims)

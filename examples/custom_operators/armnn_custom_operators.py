"""Two custom operators: one built from core operators, and one with a kernel of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import armnn
from armnn import ops
from armnn.backend import Function, HostBackend, PlanContext, Status
from armnn.graph import Node, Operator, Tensor, refuse_if
from armnn.network import CustomOperator

ARMNN_CONTRACT = 1


def snake(net: armnn.Network, inputs: Sequence[Tensor], attributes: Mapping[str, Any]) -> Tensor:
    """`x + sin(alpha * x) ** 2 / alpha`. Any backend can run its parts."""
    (x,) = inputs
    alpha = attributes.get("alpha", 1.0)
    wave = net.apply(ops.Unary(ops.UnaryKind.SIN), net.multiply(x, alpha))
    return net.add(x, net.divide(net.multiply(wave, wave), alpha))


@attrs.frozen
class Median(Operator):
    """The median of each run of `window` values along the last axis."""

    window: int

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(x.dtype.kind != "f" or x.rank < 1, "the input must be a float vector or more")
        refuse_if(self.window < 1 or self.window > x.shape[-1], "the window does not fit")
        return x.like((*x.shape[:-1], x.shape[-1] - self.window + 1))


def median(net: armnn.Network, inputs: Sequence[Tensor], attributes: Mapping[str, Any]) -> Tensor:
    return net.apply(Median(int(attributes["window"])), *inputs)


class MedianKernel(HostBackend):
    """A new operator's kernel lives in a backend, which may take nothing else."""

    name = "MedianKernel"

    def validate_node(self, node: Node) -> Status:
        return Status() if isinstance(node.op, Median) else Status("it has only Median")

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        assert isinstance(node.op, Median)
        x, y, window = context.host(node.inputs[0]), context.host(node.output), node.op.window
        return lambda: np.median(sliding_window_view(x.array, window, -1), -1, out=y.array)


@armnn.hookimpl
def armnn_operators() -> dict[str, CustomOperator]:
    """A TFLite file names an operator by its custom code, and an ONNX file by `domain::type`."""
    return {
        "Snake": snake,
        "com.example::Snake": snake,
        "Median": median,
        "com.example::Median": median,
    }


@armnn.hookimpl
def armnn_backends() -> list[type[armnn.IDeviceBackend]]:
    return [MedianKernel]

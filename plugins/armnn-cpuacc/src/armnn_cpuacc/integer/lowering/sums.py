"""Exact sums: of bytes, and of their products with a zero point that arrives at run time."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Node, Operator, Shape, Tensor
from armnn_cpuacc.integer.kernels.rescale import SumForm
from armnn_cpuacc.integer.kernels.vector import operand_shift
from armnn_cpuacc.integer.lowering.checks import declines_weights
from armnn_cpuacc.integer.lowering.products import as_image, product_of
from armnn_cpuacc.integer.weights import signed_totals
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.kernels.formula import Formula, Step
from armnn_cpuacc.kernels.integer_reduction import fold
from armnn_cpuacc.kernels.view import around
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Strip, lowers

# What each sum starts from, given the zero point, the operands' shift and the negated weights' sum.
_STARTS = Formula((Step("int32", (0,)), Step("add", (-1, 1)), Step("mul", (-2, 2))))


def _declines(node: Node) -> str:
    return declines_weights(node.inputs[1])


@lowers(ops.IntegerProduct, declines=_declines, strided=True)
def _sums(layer: Layer) -> Sequence[Call]:
    (x, weights, zero_point), result = layer.inputs, layer.result
    source, zero = layer.view(x), layer.view(zero_point)
    if weights.rank == 2:
        source, result = as_image(source), as_image(result)
    product = product_of(layer, layer.op.layer, source)
    totals = -signed_totals(layer, weights).sum(0)[product.columns].ravel()
    constants = (np.array(each, np.int32) for each in (operand_shift(x.dtype), totals))
    starts = layer.scratch(totals.shape)
    operands, dtypes = [zero, *map(layer.view, constants)], [x.dtype.name, "int32", "int32"]
    return [
        evaluate(_STARTS, operands, starts, dtypes),
        product(Strip.whole(source, result), x.dtype.name, zero.address, SumForm(), starts.address),
    ]


@attrs.frozen
class ByteSum(Operator):
    """The int32 sums of the stored bytes over the axes from `first` to `stop`, in this shape."""

    first: int
    stop: int
    shape: Shape

    def infer(self, x: Tensor) -> Tensor:
        return Tensor(self.shape, np.int32)


@lowers(ByteSum)
def _byte_sum(layer: Layer) -> Sequence[Call]:
    op, (x,) = layer.op, layer.inputs
    ends, shape = (layer.address(x), layer.result.address), around(x.shape, op.first, op.stop)
    return [fold("sum", *ends, x.dtype.name, shape, total_type="int32")]

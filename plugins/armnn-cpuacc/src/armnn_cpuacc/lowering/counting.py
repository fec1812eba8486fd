"""Cumulative sums, and the reductions and checked divisions of plain integers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Node
from armnn.graph.shapes import with_size
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.kernels.formula import Formula, Step
from armnn_cpuacc.kernels.integer_reduction import fold
from armnn_cpuacc.kernels.scan import cumulative_sum
from armnn_cpuacc.kernels.view import around
from armnn_cpuacc.lowering.formulas import DIVISIONS, translate
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, needs_float32, no_kernel
from armnn_cpuacc.native.program import Address

_IS_ZERO = Formula((Step("bool", (0,)), Step("not", (-1,))))
_BY_ZERO = "an integer is divided by zero"


def _declines_cumulative_sum(node: Node) -> str:
    x = node.inputs[0]
    return "" if x.dtype.kind in "iu" and not x.quantization else needs_float32(node)


@lowers(ops.CumSum, declines=_declines_cumulative_sum, takes_empty=True)
def _cumulative_sum(layer: Layer) -> Sequence[Call]:
    op, (x,) = layer.op, layer.inputs
    shape = around(x.shape, op.axis, op.axis + 1)
    ends = layer.address(x), layer.result.address
    return [cumulative_sum(*ends, x.dtype.name, shape, exclusive=op.exclusive, reverse=op.reverse)]


def _declines_reduce(node: Node) -> str:
    op, (x,) = node.op, node.inputs
    assert isinstance(op, ops.Reduce)
    is_extreme = op.kind in (ops.ReduceKind.MAX, ops.ReduceKind.MIN)
    counts = op.kind is not ops.ReduceKind.MEAN and x.dtype.kind != "b" and not x.quantization
    is_exact = x.dtype.kind != "f" and x.quantization == node.output.quantization
    usable = is_exact and op.axes and (is_extreme or counts)
    return "" if usable else no_kernel(node, x.dtype)


@lowers(ops.Reduce, priority=1, declines=_declines_reduce)
def _reduce(layer: Layer) -> Sequence[Call]:
    op, (x,) = layer.op, layer.inputs
    source, calls = layer.view(x), []
    dtype = "uint8" if x.dtype == np.bool_ else x.dtype.name
    for axis in op.axes:
        left = with_size(source.shape, axis, 1)
        folded = layer.result if axis == op.axes[-1] else layer.scratch(left, source.itemsize)
        shape = around(source.shape, axis, axis + 1)
        calls.append(fold(str(op.kind), source.address, folded.address, dtype, shape))
        source = folded
    return calls


def _declines_division(node: Node) -> str:
    op, divisor = node.op, node.inputs[1]
    assert isinstance(op, ops.Binary)
    is_plain = divisor.dtype.kind in "iu" and not any(x.quantization for x in node.inputs)
    usable = is_plain and op.kind in DIVISIONS and op.clamp == ops.UNBOUNDED
    return "" if usable else no_kernel(node, divisor.dtype)


@lowers(ops.Binary, priority=2, declines=_declines_division)
def _divide(layer: Layer) -> Sequence[Call]:
    """Integers by a divisor that may be zero, which sets the first byte of a fault."""
    divisor, dtype = layer.view(layer.inputs[1]), layer.inputs[1].dtype.name
    zeros, fault = layer.scratch(divisor.shape, 1), layer.fault(_BY_ZERO)
    formula, inputs = translate([layer.node])
    return [
        evaluate(_IS_ZERO, [divisor], zeros, [dtype]),
        fold("max", zeros.address, Address(fault), "uint8", (1, zeros.size, 1)),
        evaluate(formula, list(map(layer.view, inputs)), layer.result, [dtype] * len(inputs)),
    ]

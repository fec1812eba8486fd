"""Operators that combine quantised elements along axes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Node
from armnn.ops import ReduceKind
from armnn_gpuacc.launch import Launch, Target, constant
from armnn_gpuacc.lowering import reduction
from armnn_gpuacc.lowering.lines import over_axes
from armnn_gpuacc.lowering.quantized.constants import (
    narrow_zero_point,
    requantizing,
    shares_one_scale,
)
from armnn_gpuacc.lowering.registry import decline_if, lowers
from armnn_gpuacc.lowering.source import Kernel


@lowers(ops.Reduce, plain=False, quantized=True)
def reduce(op: ops.Reduce, node: Node, target: Target) -> Iterator[Launch]:
    if op.kind not in (ReduceKind.SUM, ReduceKind.MEAN):
        only_selects = op.kind is not ReduceKind.PROD and shares_one_scale(node)
        decline_if(not only_selects, f"it has no kernel for {op.label} that rescales")
        return reduction.reduce(op, node, target)
    (x,), result = node.inputs, "REQUANTIZE(total - (long)s.length * s.input_zero, 0)"
    defines = {"Total": "long", "MERGE": "SUM", "NEUTRAL": 0, "RESULT": result}
    sizes = {"input_zero": narrow_zero_point(x)}
    kernel = Kernel("reduce", {"x": x}, {"out": node.output}, sizes, defines)
    return over_axes(requantizing(kernel, fixed_point.requantization(node)), op.axes, target)


@lowers(ops.Softmax, plain=False, quantized=True)
def softmax(op: ops.Softmax, node: Node, target: Target) -> Iterator[Launch]:
    (x,), output = node.inputs, node.output
    is_usual = x.dtype.itemsize == 1 and not op.log and fixed_point.has_integer_softmax(node)
    decline_if(not is_usual, "its only quantised softmax is of 8 bits, on TFLite's output scale")
    reads = {"x": x, "exponentials": constant(fixed_point.softmax_exponentials(node), np.int32)}
    limits = np.iinfo(output.dtype)
    sizes = {"low": int(limits.min), "high": int(limits.max)}
    return over_axes(Kernel("quantized/softmax", reads, {"out": output}, sizes), (op.axis,), target)

"""Operators that combine elements along axes."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from armnn import ops
from armnn.graph import Node, Tensor
from armnn.ops import ReduceKind
from armnn.sizes import ceil_div
from armnn_gpuacc.launch import Divisor, Launch, Target, is_multiple
from armnn_gpuacc.lowering.lines import Lines, over_axes, over_lines, power_of_two_up_to
from armnn_gpuacc.lowering.registry import decline_if, lowers
from armnn_gpuacc.lowering.source import Kernel, group_size, value_type

_HELD = 3  # Vectors that each work-item of a normalisation keeps in registers.


def extremes(tensor: Tensor) -> tuple[str, str]:
    """The least and the greatest value that an element can have, in OpenCL C."""
    if tensor.dtype.kind == "f":
        return "-INFINITY", "INFINITY"
    name = value_type(tensor).upper().replace("SHORT", "SHRT")
    return f"{name}_MIN" if tensor.dtype.kind == "i" else "0", f"{name}_MAX"


def _sum_type(tensor: Tensor) -> str:
    decline_if(tensor.dtype == np.bool_, "it does not add or multiply booleans")
    return value_type(tensor) if tensor.dtype.kind == "f" else "ulong"


@lowers(ops.Reduce)
def reduce(op: ops.Reduce, node: Node, target: Target) -> Iterator[Launch]:
    (x,) = node.inputs
    result = "total" if x.dtype.kind == "f" else "(TYPE(out))total"
    least, greatest = extremes(x)
    if op.kind in (ReduceKind.MAX, ReduceKind.MIN):
        total = value_type(x)
        merge, neutral = ("LARGER", least) if op.kind is ReduceKind.MAX else ("SMALLER", greatest)
    else:
        total = _sum_type(x)
        merge, neutral = ("PRODUCT", "1") if op.kind is ReduceKind.PROD else ("SUM", "0")
    if op.kind is ReduceKind.MEAN:
        decline_if(x.dtype == np.uint64, "it does not average uint64")
        real_mean = "QUOTIENT(WIDTH, total, (VECTOR(float))s.length)"
        result = real_mean if x.dtype.kind == "f" else "(long)total / s.length"
    defines = {"Total": total, "MERGE": merge, "NEUTRAL": neutral, "RESULT": result}
    defines["DRIFTS"] = str(int(merge == "SUM" and x.dtype.kind == "f"))
    width = 4 if x.dtype.kind == "f" else 1
    kernel = Kernel("reduce", {"x": x}, {"out": node.output}, {}, defines, width=width)
    return over_axes(kernel, op.axes, target)


@lowers(ops.ArgReduce, quantized=True)
def arg_reduce(op: ops.ArgReduce, node: Node, target: Target) -> Iterator[Launch]:
    least, greatest = extremes(node.inputs[0])
    defines = {"BEATS": ">" if op.largest else "<", "WORST": least if op.largest else greatest}
    kernel = Kernel("arg_reduce", {"x": node.inputs[0]}, {"out": node.output}, {}, defines)
    return over_axes(kernel, (op.axis,), target)


@lowers(ops.Softmax)
def softmax(op: ops.Softmax, node: Node, target: Target) -> Iterator[Launch]:
    sizes = {"beta": float(op.beta), "logarithm": int(op.log)}
    kernel = Kernel("softmax", {"x": node.inputs[0]}, {"out": node.output}, sizes)
    return over_axes(kernel, (op.axis,), target)


@lowers(ops.LayerNorm, ops.RmsNorm)
def normalize(op: ops.LayerNorm | ops.RmsNorm, node: Node, target: Target) -> Iterator[Launch]:
    reads = dict(zip(("x", "gain", "bias"), node.inputs, strict=False))
    *outer, length = node.output.shape
    width = next(width for width in (8, 4, 1) if is_multiple(length, width))
    sizes, defines = {"epsilon": float(op.epsilon)}, {"HELD": _HELD, "CENTRED": "bias" in reads}
    kernel = Kernel("normalize_lines", reads, {"out": node.output}, sizes, defines, width=width)
    lines = Lines(math.prod(outer), length // width, 1)
    splits = power_of_two_up_to(2 * ceil_div(lines.length, _HELD) - 1, group_size(target))
    yield over_lines(kernel, lines, splits, target)


@lowers(ops.CumSum)
def cumulative_sum(op: ops.CumSum, node: Node, target: Target) -> Iterator[Launch]:
    (x,) = node.inputs
    outer, length, inner = Lines.along(x.shape, op.axis, op.axis)
    sizes = {
        "lines": outer * inner,
        "length": length,
        "inner": Divisor(inner),
        "exclusive": int(op.exclusive),
        "reverse": int(op.reverse),
    }
    defines = {"Total": _sum_type(x), "DRIFTS": str(int(x.dtype.kind == "f"))}
    kernel = Kernel("cumulative_sum", {"x": x}, {"out": node.output}, sizes, defines)
    yield kernel.over(outer * inner, target)

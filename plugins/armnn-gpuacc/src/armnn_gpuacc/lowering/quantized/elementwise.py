"""Operators of two quantised inputs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from armnn import fixed_point, ops
from armnn.fixed_point import Requantization, Rescale, scale_of
from armnn.graph import Node
from armnn.ops import BinaryKind
from armnn_gpuacc.launch import Launch, Target
from armnn_gpuacc.lowering.elementwise import COMPARISONS, operands_of
from armnn_gpuacc.lowering.quantized.constants import (
    HEADER,
    narrow_zero_point,
    requantizing,
    rescales,
    shares_one_scale,
)
from armnn_gpuacc.lowering.registry import DeclinedError, decline_if, lowers
from armnn_gpuacc.lowering.source import Kernel
from armnn_gpuacc.lowering.strided import mapping

_COMPARISON_BITS = 8  # The fraction bits in which real values are compared.

_STEPS = {"A": "((long)a - s.zero_a)", "B": "((long)b - s.zero_b)"}
_ALIGNED = {
    "FIRST": "rescale_fixed(A * s.widening, RESCALES(1))",
    "SECOND": "rescale_fixed(B * s.widening, RESCALES(2))",
}
_ADDITIONS = {
    BinaryKind.ADD: "FIRST + SECOND",
    BinaryKind.SUB: "FIRST - SECOND",
    BinaryKind.SQUARED_DIFFERENCE: "(FIRST - SECOND) * (FIRST - SECOND)",
}
_EXTREMES = {BinaryKind.MAXIMUM: "max", BinaryKind.MINIMUM: "min"}

_REALS = {"X": "exact_product(A, s.scale_a)", "Y": "exact_product(B, s.scale_b)"}
_ON_REALS = {
    BinaryKind.ADD: "X + Y",
    BinaryKind.SUB: "X - Y",
    BinaryKind.MUL: "exact_product(X, Y)",
    BinaryKind.DIV: "exact_quotient(X, Y)",
    BinaryKind.MAXIMUM: "fmax(X, Y)",
    BinaryKind.MINIMUM: "fmin(X, Y)",
    BinaryKind.SQUARED_DIFFERENCE: "exact_product(X - Y, X - Y)",
    BinaryKind.PRELU: "X < 0 ? exact_product(X, Y) : X",
}


def _on_steps(text: str, node: Node, sizes: dict[str, Any], **more: Any) -> Kernel:
    """`text` may use the macros above."""
    zero_a, zero_b = map(narrow_zero_point, node.inputs)
    sizes = {"zero_a": zero_a, "zero_b": zero_b, **sizes}
    macros = {**_STEPS, **_ALIGNED, **_REALS}
    return mapping(text, operands_of(node), node.output, sizes=sizes, defines=macros, **more)


@lowers(ops.Binary, plain=False, quantized=True)
def binary(op: ops.Binary, node: Node, target: Target) -> Iterator[Launch]:
    rescaled_extreme = op.kind in _EXTREMES and not shares_one_scale(node)
    on_reals = op.rounding is ops.Rounding.FLOAT or rescaled_extreme
    yield (_on_reals if on_reals else _on_integers)(op, node).over(node.output.size, target)


def _on_integers(op: ops.Binary, node: Node) -> Kernel:
    zero_point = narrow_zero_point(node.output)
    low, high = fixed_point.bounds(node.output, op.clamp)
    if op.kind in _ADDITIONS:
        addition = fixed_point.addition(node)
        text, sizes = f"REQUANTIZE({_ADDITIONS[op.kind]}, 0)", {"widening": 2**addition.left_shift}
        kernel = _on_steps(text, node, sizes)
        return requantizing(kernel, addition.output, addition.first, addition.second)
    if op.kind is BinaryKind.MUL:
        kernel = _on_steps("REQUANTIZE(A * B, 0)", node, {})
        return requantizing(kernel, fixed_point.requantization(node))
    if op.kind is BinaryKind.PRELU:
        x, slope, output = map(scale_of, (*node.inputs, node.output))
        above, below = Rescale.of(x / output), Rescale.of(x * slope / output)
        text = "TO_OUTPUT(rescale_fixed(A < 0 ? A * B : A, RESCALES(A < 0)))"
        kernel = _on_steps(text, node, {})
        return requantizing(kernel, Requantization(above, zero_point, low, high), below)
    if op.kind in _EXTREMES:
        text = f"clamp((int){_EXTREMES[op.kind]}(a, b), s.low, s.high)"
        return _on_steps(text, node, {"low": low, "high": high})
    raise DeclinedError(f"it has no kernel for {op.label} on quantised {node.output.dtype}")


def _on_reals(op: ops.Binary, node: Node) -> Kernel:
    decline_if(op.kind not in _ON_REALS, f"it has no kernel for quantised {op.label}")
    names, tensors = ("scale_a", "scale_b", "scale"), (*node.inputs, node.output)
    low, high = fixed_point.quantize(op.clamp, node.output, op.rounding).tolist()
    sizes = {
        **dict(zip(names, map(scale_of, tensors), strict=True)),
        "zero_point": narrow_zero_point(node.output),
        "low": low,
        "high": high,
        "to_even": int(op.rounding is ops.Rounding.FLOAT),
    }
    text = f"TO_OUTPUT(steps_of({_ON_REALS[op.kind]}, s.scale, s.to_even))"
    return _on_steps(text, node, sizes, headers=[HEADER])


@lowers(ops.Compare, plain=False, quantized=True)
def compare(op: ops.Compare, node: Node, target: Target) -> Iterator[Launch]:
    factors = rescales(Rescale.of(1), *(Rescale.of(scale_of(x)) for x in node.inputs))
    text, sizes = f"FIRST {COMPARISONS[op.kind]} SECOND", {"widening": 2**_COMPARISON_BITS}
    kernel = _on_steps(text, node, sizes, tables={"rescales": factors}, headers=[HEADER])
    yield kernel.over(node.output.size, target)

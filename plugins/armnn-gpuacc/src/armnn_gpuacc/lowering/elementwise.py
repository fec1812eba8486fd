"""Element-wise operators with any type and any broadcasting. `fusion` merges the usual ones."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from armnn import ops
from armnn.graph import Node, Tensor
from armnn.ops import BinaryKind, CompareKind, UnaryKind
from armnn_gpuacc.formulas import Expression, Formula, clamped, formula_of
from armnn_gpuacc.launch import FaultReport, Launch, Target, constant
from armnn_gpuacc.lowering.registry import DeclinedError, decline_if, lowers
from armnn_gpuacc.lowering.source import Kernel, value_type
from armnn_gpuacc.lowering.strided import mapping

_Arithmetic = ops.Unary | ops.Binary | ops.Clamp

_ON_FLOATS: dict[UnaryKind | BinaryKind, str] = {
    UnaryKind.EXPM1: "expm1(a)",
    UnaryKind.LOG1P: "log1p(a)",
    BinaryKind.FLOOR_DIV: "floored_quotient(a, b)",
    BinaryKind.FLOOR_MOD: "fmod(a, b) + (fmod(a, b) != 0 && (a < 0) != (b < 0) ? b : 0)",
    BinaryKind.TRUNCATED_MOD: "fmod(a, b)",
}

_ON_INTEGERS: dict[UnaryKind | BinaryKind, str] = {
    **dict.fromkeys((UnaryKind.FLOOR, UnaryKind.CEIL, UnaryKind.ROUND), "a"),
    UnaryKind.ABS: "abs(a)",
    UnaryKind.NEG: "-(Unsigned)a",
    UnaryKind.SIGN: "(a > 0) - (a < 0)",
    UnaryKind.NOT: "~a",
    BinaryKind.ADD: "(Unsigned)a + b",
    BinaryKind.SUB: "(Unsigned)a - b",
    BinaryKind.MUL: "(Unsigned)a * b",
    BinaryKind.DIV: "quotient(a, b, fault)",
    BinaryKind.FLOOR_DIV: "quotient(a, b, fault) - rounds_up(a, b, fault)",
    BinaryKind.FLOOR_MOD: "leftover(a, b, fault) + (rounds_up(a, b, fault) ? b : 0)",
    BinaryKind.TRUNCATED_MOD: "leftover(a, b, fault)",
    BinaryKind.POW: "power(a, b)",
    BinaryKind.MAXIMUM: "max(a, b)",
    BinaryKind.MINIMUM: "min(a, b)",
    BinaryKind.SQUARED_DIFFERENCE: "((Unsigned)a - b) * ((Unsigned)a - b)",
    BinaryKind.PRELU: "a < 0 ? (Unsigned)a * b : a",
    BinaryKind.AND: "a & b",
    BinaryKind.OR: "a | b",
    BinaryKind.XOR: "a ^ b",
    BinaryKind.SHIFT_LEFT: "(Unsigned)b < BITS ? (Unsigned)a << b : 0",
    BinaryKind.SHIFT_RIGHT: "(Unsigned)b < BITS ? a >> b : -(Integer)(a < 0)",
}

_ON_BOOLEANS: dict[UnaryKind | BinaryKind, str] = {
    UnaryKind.NOT: "!a",
    **dict.fromkeys((BinaryKind.AND, BinaryKind.MUL, BinaryKind.MINIMUM), "a && b"),
    **dict.fromkeys((BinaryKind.OR, BinaryKind.ADD, BinaryKind.MAXIMUM), "a || b"),
    BinaryKind.XOR: "!a != !b",
}

_TO_INT = "fabs(a) < 0x1p31f ? (int)a : INT_MIN"
_TO_LONG = "fabs(a) < 0x1p63f ? (long)a : LONG_MIN"
_TO_ULONG = f"a < 0x1p63f ? (ulong)({_TO_LONG}) : (ulong)a"

COMPARISONS = dict(zip(CompareKind, ("==", "!=", "<", "<=", ">", ">="), strict=True))


def operands_of(node: Node) -> dict[str, Tensor]:
    return dict(zip("abc", node.inputs, strict=False))


@lowers(ops.Unary, ops.Binary, ops.Clamp)
def arithmetic(op: _Arithmetic, node: Node, target: Target) -> Iterator[Launch]:
    lower = _on_floats if node.output.dtype.kind == "f" else _on_integers
    yield lower(op, node).over(node.output.size, target)


def _on_floats(op: _Arithmetic, node: Node) -> Kernel:
    numbers: dict[str, float] = {}  # Passed at run time, so that they do not multiply programs.

    def spell(expression: Expression) -> str:
        if isinstance(expression, Formula):
            return f"({expression.text.format(*map(spell, expression.operands))})"
        assert isinstance(expression, float)
        name = f"number{len(numbers)}"
        with np.errstate(over="ignore"):
            numbers[name] = float(np.float32(expression))
        return f"s.{name}"

    operands = operands_of(node)
    formula = formula_of(op, *map(Formula, operands))
    if formula is None:
        formula = clamped(Formula(_look_up(op, _ON_FLOATS, node)), *_bounds(op))
    text = spell(formula)
    return mapping(text, operands, node.output, sizes=numbers, defines={"Vector": "float"})


def _on_integers(op: _Arithmetic, node: Node) -> Kernel:
    operands, output = operands_of(node), node.output
    is_boolean = output.dtype.kind == "b"
    text = f"(Integer)({_look_up(op, _ON_BOOLEANS if is_boolean else _ON_INTEGERS, node)})"
    if _bounds(op) != ops.UNBOUNDED:
        decline_if(is_boolean, "it does not clamp booleans")
        limits = np.iinfo(output.dtype)
        for name, bound in zip(("low", "high"), _bounds(op), strict=True):
            operands[name] = constant(int(min(max(bound, limits.min), limits.max)), output.dtype)
        text = f"min(max({text}, low), high)"
    return mapping(
        text,
        operands,
        output,
        fault=FaultReport("an integer is divided by zero") if "fault" in text else None,
        defines={"Unsigned": "ulong" if output.dtype.itemsize == 8 else "uint"},
        headers=["integers.h"],
    )


def _look_up(op: _Arithmetic, table: dict[UnaryKind | BinaryKind, str], node: Node) -> str:
    if isinstance(op, ops.Clamp):
        return "a"
    if op.kind not in table:
        raise DeclinedError(f"it has no kernel for {op.label} on {node.output.dtype}")
    return table[op.kind]


def _bounds(op: _Arithmetic) -> ops.Bounds:
    return (op.low, op.high) if isinstance(op, ops.Clamp) else getattr(op, "clamp", ops.UNBOUNDED)


@lowers(ops.Compare)
def compare(op: ops.Compare, node: Node, target: Target) -> Iterator[Launch]:
    text = f"a {COMPARISONS[op.kind]} b"
    yield mapping(text, operands_of(node), node.output).over(node.output.size, target)


@lowers(ops.Select, quantized=True)
def select(op: ops.Select, node: Node, target: Target) -> Iterator[Launch]:
    rescales = any(x.quantization != node.output.quantization for x in node.inputs[1:])
    decline_if(rescales, "its inputs and its output are on different scales")
    yield mapping("a ? b : c", operands_of(node), node.output).over(node.output.size, target)


@lowers(ops.Cast, quantized=True)
def cast(op: ops.Cast, node: Node, target: Target) -> Iterator[Launch]:
    (x,), output = node.inputs, node.output
    if output.dtype.kind == "b":
        text = "a != 0"
    elif x.dtype.kind == "f" and output.dtype.kind != "f":
        # Out of range, it does as an x86 CPU does: it gives the least int or long, and then wraps.
        fits_int = np.can_cast(output.dtype, np.int32)
        whole = _TO_INT if fits_int else _TO_ULONG if output.dtype == np.uint64 else _TO_LONG
        text = f"({value_type(output)})({whole})"
    else:
        text = f"({value_type(output)})a"
    yield mapping(text, {"a": x}, output).over(output.size, target)

"""Translates element-wise nodes into a `Formula`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from armnn import ops
from armnn.graph import Array, Node, Shape, Tensor
from armnn.sizes import is_known_to_be
from armnn_cpuacc.kernels.formula import FUNCTIONS, Formula, Spread, Step
from armnn_cpuacc.kernels.view import is_stretched
from armnn_cpuacc.lowering.registry import no_kernel

Input: TypeAlias = Tensor | Array

ELEMENTWISE = (ops.Unary, ops.Binary, ops.Clamp, ops.Compare, ops.Select, ops.Cast)

_ON_BOOLEANS = {"not", "and", "or", "xor"}
_ARITHMETIC = {"abs", "neg", "add", "sub", "mul", "maximum", "minimum", "square", "clamp"}
_ON_INTEGERS = _ON_BOOLEANS | _ARITHMETIC | {"cube", "sign"}
_ON_DOUBLES = _ARITHMETIC | {"div", "floor", "ceil", "round", "sqrt"}
DIVISIONS = {"div", "floor_div", "floor_mod", "truncated_mod"}
_ATTRIBUTES = {"hard_sigmoid": ("alpha", "beta"), "leaky_relu": ("alpha",), "elu": ("alpha",)}
_POWERS = {2.0: "square", 3.0: "cube", -1.0: "reciprocal"}


def has_no_formula(node: Node) -> str:
    """The `declines` of element-wise nodes."""
    op, tensors = node.op, (*node.inputs, node.output)
    missing = no_kernel(node, node.inputs[-1].dtype)
    if isinstance(op, ops.Cast):
        known = all(tensor.dtype.name in FUNCTIONS for tensor in tensors)
        known &= not (node.inputs[0].dtype == "f8" and op.dtype == "f2")  # It rounds twice.
        return "" if known else f"it cannot cast {node.inputs[0].dtype} to {op.dtype}"
    dtype = node.inputs[-1].dtype
    if any(tensor.quantization for tensor in tensors):
        return missing
    if isinstance(op, ops.Compare | ops.Select):
        return ""
    name = _function(node)
    if dtype.kind == "f":
        return "" if name in (_ON_DOUBLES if dtype == np.float64 else FUNCTIONS) else missing
    if name in DIVISIONS and not (node.inputs[1].is_constant and (node.inputs[1].value > 0).all()):
        return "its divisor must be checked"
    exact = name in (_ON_BOOLEANS if dtype.kind == "b" else _ON_INTEGERS | DIVISIONS)
    return "" if exact and (name == "clamp" or _bounds(op) == ops.UNBOUNDED) else missing


def _function(node: Node) -> str:
    name = str(getattr(node.op, "kind", "clamp"))
    if name == "pow" and node.inputs[1].is_constant and node.inputs[1].size == 1:
        return _POWERS.get(node.inputs[1].value.item(), name)
    return name


def _bounds(op: Any) -> ops.Bounds:
    return (op.low, op.high) if isinstance(op, ops.Clamp) else getattr(op, "clamp", ops.UNBOUNDED)


def spread_of(operand: Shape, result: Shape) -> Spread | None:
    """Return how an operand broadcasts over a result's rows, if an epilogue can read it."""
    operand = (1,) * (len(result) - len(operand)) + operand
    if len(operand) > len(result):
        return None
    stretched = list(map(is_stretched, operand, result))
    varies = [not each for each in stretched]
    is_whole = [own or is_known_to_be(size, 1) for own, size in zip(varies, result, strict=True)]
    if not all(operand[axis] == 1 for axis, each in enumerate(stretched) if each):
        return None
    if not any(varies):
        return Spread.SCALAR
    if all(is_whole):
        return Spread.FULL
    if not any(varies[:-1]):
        return Spread.BY_COLUMN
    return Spread.BY_ROW if all(is_whole[:-1]) else None


def translate(nodes: Sequence[Node], head: Node | None = None) -> tuple[Formula, list[Input]]:
    """Return the formula for the last node's output, and its inputs.

    Input 0 is `head`'s result before its clamp, if a kernel holds that in registers.
    """
    translation = _Translation(Counter(tensor for node in nodes for tensor in node.inputs))
    if head:
        translation.values[head.output] = translation.clamp(translation.read(head.output), head)
    for node in nodes:
        translation.values[node.output] = translation.clamp(translation.compute(node), node)
    return Formula(tuple(translation.steps)), translation.inputs


class _Translation:
    def __init__(self, uses: Counter[Tensor]) -> None:
        self.steps: list[Step] = []
        self.inputs: list[Input] = []
        self.values: dict[Tensor, int] = {}
        self._uses = uses

    def read(self, tensor: Tensor) -> int:
        if tensor not in self.values:
            self.inputs.append(tensor)
            self.values[tensor] = len(self.inputs) - 1
        return self.values[tensor]

    def compute(self, node: Node) -> int:
        op = node.op
        if isinstance(op, ops.Cast):
            return self._step(op.dtype.name, self.read(node.inputs[0]))
        if isinstance(op, ops.Select):
            return self._step("select", *map(self.read, node.inputs))
        name = _function(node)
        if isinstance(op, ops.Clamp | ops.Pad):  # Operands are padded as they are read.
            return self.read(node.inputs[0])
        if name in _POWERS.values():
            return self._step(name, self.read(node.inputs[0]))
        arguments = [self.read(tensor) for tensor in node.inputs]
        if name == "add" and node.output.dtype in (np.float16, np.float32):
            for tensor, product, addend in zip(
                node.inputs, arguments, arguments[::-1], strict=True
            ):
                if self._is_lone_product(tensor, product):
                    return self._step("fma", *self.steps.pop().arguments, addend)
        attributes = (self._number(getattr(op, each), node) for each in _ATTRIBUTES.get(name, ()))
        return self._step(name, *arguments, *attributes)

    def clamp(self, value: int, node: Node) -> int:
        low, high = _bounds(node.op)
        if (low, high) == (0, math.inf):
            return self._step("relu", value)
        if (low, high) == ops.UNBOUNDED:
            return value
        return self._step("clamp", value, self._number(low, node), self._number(high, node))

    def _is_lone_product(self, tensor: Tensor, value: int) -> bool:
        is_last = value < 0 and value == -len(self.steps)
        names = sum(other == value for other in self.values.values())
        return is_last and self.steps[-1].function == "mul" and names == self._uses[tensor] == 1

    def _number(self, number: float, node: Node) -> int:
        """Numbers are inputs, so that one kernel serves them all."""
        dtype = node.output.dtype
        if dtype.kind != "f":
            number = int(min(max(number, np.iinfo(dtype).min), np.iinfo(dtype).max))
        with np.errstate(over="ignore"):
            self.inputs.append(np.array(number, dtype))
        return len(self.inputs) - 1

    def _step(self, function: str, *arguments: int) -> int:
        self.steps.append(Step(function, arguments))
        return -len(self.steps)

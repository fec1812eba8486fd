"""Folding for tensors of open sizes: models compute their shapes in the graph."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from armnn import ops
from armnn._plan import real_sizes
from armnn.graph import Array, Builder, Node, Tensor
from armnn.sizes import maximum, minimum, open_sizes_in

MOST_SIZES = 64  # A tensor with more elements is data, not a shape.

# Row-major: sizes, or `Real`s for a tensor of floats. One that is not known is None.
_Elements: TypeAlias = list[Any]
_UNKNOWN: _Elements = [None]

_MOVES = (ops.Reshape, ops.Transpose, ops.Broadcast, ops.Slice, ops.Concat, ops.Gather, ops.Select)
_WITH_A_KIND = (ops.Unary, ops.Binary, ops.Compare)


def _truncated_quotient(dividend: int, divisor: int) -> int:
    if (dividend < 0) == (divisor < 0):
        return dividend // divisor
    return -(-dividend // divisor)  # Not `ceil_div`, since the divisor may be negative.


_ELEMENTWISE: Mapping[str, Callable[..., int]] = {
    ops.UnaryKind.NEG: operator.neg,
    ops.UnaryKind.ABS: abs,
    ops.BinaryKind.ADD: operator.add,
    ops.BinaryKind.SUB: operator.sub,
    ops.BinaryKind.MUL: operator.mul,
    ops.BinaryKind.DIV: _truncated_quotient,
    ops.BinaryKind.FLOOR_DIV: operator.floordiv,
    ops.BinaryKind.FLOOR_MOD: operator.mod,
    ops.BinaryKind.TRUNCATED_MOD: lambda a, b: a - b * _truncated_quotient(a, b),
    ops.BinaryKind.MAXIMUM: maximum,
    ops.BinaryKind.MINIMUM: minimum,
    ops.CompareKind.EQUAL: operator.eq,
    ops.CompareKind.NOT_EQUAL: operator.ne,
    ops.CompareKind.LESS: operator.lt,
    ops.CompareKind.LESS_EQUAL: operator.le,
    ops.CompareKind.GREATER: operator.gt,
    ops.CompareKind.GREATER_EQUAL: operator.ge,
}
_REDUCTIONS: Mapping[str, Callable[[int, int], int]] = {
    ops.ReduceKind.SUM: operator.add,
    ops.ReduceKind.PROD: operator.mul,
    ops.ReduceKind.MAX: maximum,
    ops.ReduceKind.MIN: minimum,
}


class SizeFolder:
    """Follows sizes through small tensors. Those of floats are noted, and their nodes stay."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._reals: dict[Tensor, list[real_sizes.Real]] = {}

    def fold(self, node: Node) -> Tensor | None:
        """The node's output as a `Sizes` or a constant, where its inputs are such too."""
        if not any(x.contents or x in self._reals for x in node.inputs) or len(node.outputs) > 1:
            return None
        output = node.output
        if not all(map(_is_small, (*node.inputs, output))) or list(open_sizes_in(node.op)):
            return None
        operands = list(map(self._elements, node.inputs))
        if any(map(_has_unknown, operands)):
            return None
        try:
            is_move = isinstance(node.op, _MOVES)
            values = _move(node, operands, self._builder) if is_move else _compute(node, operands)
        except ZeroDivisionError:
            return None
        if _has_unknown(values):
            return None
        if output.dtype.kind == "f":
            self._reals[output] = values
            return None
        if not _fit(values, output):
            return None
        return ops.Sizes.tensor(self._builder, values, output.shape, output.dtype)

    def _elements(self, tensor: Tensor) -> _Elements:
        if tensor.dtype.kind != "f":
            return tensor.sizes if tensor.contents or tensor.is_constant else _UNKNOWN
        if tensor.is_constant:
            return list(map(real_sizes.real_of, tensor.value.ravel().tolist()))
        return self._reals.get(tensor, _UNKNOWN)


def _has_unknown(elements: _Elements) -> bool:
    return any(element is None for element in elements)


def _is_small(tensor: Tensor) -> bool:
    is_plain = tensor.dtype != np.float16 and not tensor.quantization
    return is_plain and not tensor.is_open and tensor.size <= MOST_SIZES


def _fit(values: Sequence[int], output: Tensor) -> bool:
    """Whether the values need no wrapping, which expressions cannot do."""
    if output.dtype.kind == "b":
        return True
    info = np.iinfo(output.dtype)
    return all(info.min <= value <= min(info.max, np.iinfo(np.int64).max) for value in values)


def _move(node: Node, operands: Sequence[_Elements], builder: Builder) -> _Elements:
    """Run the node on the numbers of the elements, to see where each one goes."""
    # The input, if there is one, that says which elements to take.
    selector = {ops.Gather: 1, ops.Select: 0}.get(type(node.op))
    elements: _Elements = []
    arrays = []
    for position, tensor in enumerate(node.inputs):
        if position == selector:
            if not tensor.is_constant:
                return _UNKNOWN
            arrays.append(tensor.value)
        else:
            arrays.append(_numbers(tensor) + len(elements))
            elements += operands[position]
    inputs = tuple(Tensor(array.shape, array.dtype) for array in arrays)
    numbered = Node(node.op, inputs, (Tensor(node.output.shape, np.int64),), node.name)
    if not builder.evaluator or (compute := builder.evaluator(numbered)) is None:
        return _UNKNOWN
    return [elements[number] for number in compute(*arrays)[0].ravel()]


def _compute(node: Node, operands: Sequence[_Elements]) -> _Elements:
    op, is_real = node.op, node.inputs[0].dtype.kind == "f"
    if isinstance(op, ops.Cast):
        return [_cast(element, op.dtype) for element in operands[0]]
    if isinstance(op, ops.Reduce) and node.output.size == 1 and op.kind in _REDUCTIONS:
        return _UNKNOWN if is_real else [functools.reduce(_REDUCTIONS[op.kind], operands[0])]
    if getattr(op, "clamp", ops.UNBOUNDED) != ops.UNBOUNDED:
        return _UNKNOWN
    rule: Callable[..., Any]
    if is_real and isinstance(op, ops.Unary):
        rule = functools.partial(real_sizes.unary, op.kind)
    elif is_real and isinstance(op, ops.Binary):
        rule = functools.partial(real_sizes.binary, op.kind)
    elif not is_real and isinstance(op, _WITH_A_KIND) and op.kind in _ELEMENTWISE:
        rule = _ELEMENTWISE[op.kind]
    else:
        return _UNKNOWN
    stretched = (
        [elements[number] for number in np.broadcast_to(_numbers(x), node.output.shape).ravel()]
        for x, elements in zip(node.inputs, operands, strict=True)
    )
    return list(map(rule, *stretched))


def _cast(element: int | real_sizes.Real, dtype: np.dtype[Any]) -> int | real_sizes.Real | None:
    if isinstance(element, real_sizes.Real):
        if dtype.kind in "iu":
            return _truncated_quotient(*element)
        return element if dtype.kind == "f" else bool(element.numerator)
    if dtype.kind == "f":
        return real_sizes.real(element)
    return bool(element) if dtype.kind == "b" else element


def _numbers(tensor: Tensor) -> Array:
    return np.arange(tensor.size).reshape(tensor.shape)

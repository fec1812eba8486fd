"""Folding for tensors of open sizes: models compute their shapes in the graph."""

import operator
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from armnn import ops
from armnn.graph import Array, Builder, Node, Tensor
from armnn.sizes import maximum, minimum, open_sizes_in

MOST_SIZES = 64  # A tensor with more elements is data, not a shape.

_MOVES = (ops.Reshape, ops.Transpose, ops.Broadcast, ops.Slice, ops.Concat, ops.Gather, ops.Select)


def _truncated_quotient(dividend: int, divisor: int) -> int:
    return dividend // divisor if (dividend < 0) == (divisor < 0) else -(-dividend // divisor)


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


def fold_sizes(node: Node, builder: Builder) -> Tensor | None:
    """The node's output as a `Sizes` or a constant, where its inputs are such too."""
    if not any(tensor.contents for tensor in node.inputs) or len(node.outputs) > 1:
        return None
    output = node.output
    if not all(map(_is_small, (*node.inputs, output))) or list(open_sizes_in(node.op)):
        return None
    if not all(tensor.contents or tensor.is_constant for tensor in node.inputs):
        return None
    try:
        values = _move(node, builder) if isinstance(node.op, _MOVES) else _compute(node)
    except ZeroDivisionError:
        return None
    if values is None or not _fit(values, output):
        return None
    return ops.Sizes.tensor(builder, values, output.shape, output.dtype)


def _is_small(tensor: Tensor) -> bool:
    is_plain = tensor.dtype.kind != "f" and not tensor.quantization
    return is_plain and not tensor.is_open and tensor.size <= MOST_SIZES


def _fit(values: Sequence[int], output: Tensor) -> bool:
    """Whether the values need no wrapping, which expressions cannot do."""
    if output.dtype.kind == "b":
        return True
    info = np.iinfo(output.dtype)
    return all(info.min <= value <= min(info.max, np.iinfo(np.int64).max) for value in values)


def _move(node: Node, builder: Builder) -> list[int] | None:
    """Run the node on the numbers of the elements, to see where each one goes."""
    steering = {ops.Gather: 1, ops.Select: 0}.get(type(node.op))
    elements: list[int] = []
    arrays = []
    for position, tensor in enumerate(node.inputs):
        if position == steering:
            if not tensor.is_constant:
                return None
            arrays.append(tensor.value)
        else:
            arrays.append(_numbers(tensor) + len(elements))
            elements += tensor.sizes
    inputs = tuple(Tensor(array.shape, array.dtype) for array in arrays)
    numbered = Node(node.op, inputs, (Tensor(node.output.shape, np.int64),), node.name)
    if not builder.evaluator or (compute := builder.evaluator(numbered)) is None:
        return None
    return [elements[number] for number in compute(*arrays)[0].ravel()]


def _compute(node: Node) -> list[int] | None:
    op, first = node.op, node.inputs[0]
    if isinstance(op, ops.Cast):
        return [bool(size) for size in first.sizes] if op.dtype.kind == "b" else first.sizes
    if isinstance(op, ops.Reduce) and node.output.size == 1 and op.kind in _REDUCTIONS:
        result, *others = first.sizes
        for size in others:
            result = _REDUCTIONS[op.kind](result, size)
        return [result]
    is_clamped = getattr(op, "clamp", ops.UNBOUNDED) != ops.UNBOUNDED
    if not isinstance(op, ops.Unary | ops.Binary | ops.Compare) or is_clamped:
        return None
    if op.kind not in _ELEMENTWISE:
        return None
    operands = [_stretched(tensor, node.output) for tensor in node.inputs]
    return list(map(_ELEMENTWISE[op.kind], *operands))


def _stretched(tensor: Tensor, output: Tensor) -> list[int]:
    sizes = tensor.sizes
    return [sizes[number] for number in np.broadcast_to(_numbers(tensor), output.shape).ravel()]


def _numbers(tensor: Tensor) -> Array:
    return np.arange(tensor.size).reshape(tensor.shape)

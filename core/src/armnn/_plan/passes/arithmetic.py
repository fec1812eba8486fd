"""One spelling for element-wise arithmetic that exporters write in several ways."""

import math

from armnn import ops
from armnn._plan.passes.matching import (
    ADD,
    DIV,
    MUL,
    either_way,
    inputs_of,
    is_float,
    is_unstretched,
    move_behind,
    reapply,
    scalar,
)
from armnn.graph import Node, Rewriter, Tensor, broadcast
from armnn.ops import BinaryKind, UnaryKind

_SQRT, _RSQRT = ops.Unary(UnaryKind.SQRT), ops.Unary(UnaryKind.RSQRT)
_POW = ops.Binary(BinaryKind.POW)
_MAXIMUM, _MINIMUM = ops.Binary(BinaryKind.MAXIMUM), ops.Binary(BinaryKind.MINIMUM)


def drop_broadcast(node: Node, rewriter: Rewriter) -> Tensor | None:
    """An operator that broadcasts needs no input stretched for it."""
    if not isinstance(node.op, ops.Binary | ops.Compare | ops.Select):
        return None
    inputs = list(node.inputs)
    for index, x in enumerate(node.inputs):
        if stretch := move_behind(rewriter, x, ops.Broadcast):
            inputs[index] = stretch.inputs[0]
            if not is_unstretched(broadcast(*(each.shape for each in inputs)), node.output.shape):
                inputs[index] = x
    return None if tuple(inputs) == node.inputs else reapply(rewriter, node, *inputs)


def simplify_arithmetic(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not is_float(node):
        return None
    if node.op == ops.Unary(UnaryKind.RECIPROCAL):
        return _inverse_root(rewriter, *node.inputs)
    if not isinstance(node.op, ops.Binary):
        return None
    for x, other in either_way(node.inputs):
        number = scalar(other)
        if number is None or math.isnan(number):
            continue
        if is_unstretched(x.shape, node.output.shape):
            return _with_number(node, rewriter, x, number)
    return None


def _with_number(node: Node, rewriter: Rewriter, x: Tensor, number: float) -> Tensor | None:
    op, comes_first = node.op, x is node.inputs[0]
    if (op, number) in ((ADD, 0), (MUL, 1)):
        return x
    if op == _MAXIMUM:
        return rewriter.apply(ops.Clamp(number, math.inf), x)
    if op == _MINIMUM:
        return rewriter.apply(ops.Clamp(-math.inf, number), x)
    if (op, number) == (DIV, 1):
        return x if comes_first else _inverse_root(rewriter, x)
    return _power(rewriter, x, number) if op == _POW and comes_first else None


def _power(rewriter: Rewriter, x: Tensor, exponent: float) -> Tensor | None:
    match exponent:
        case 1:
            return x
        case 2:
            return rewriter.apply(MUL, x, x)
        case 3:
            return rewriter.apply(MUL, rewriter.apply(MUL, x, x), x)
        case 0.5:
            return rewriter.apply(_SQRT, x)
        case -0.5:
            return rewriter.apply(_RSQRT, x)
    return None


def _inverse_root(rewriter: Rewriter, root: Tensor) -> Tensor | None:
    square = inputs_of(rewriter, root, _SQRT)
    return rewriter.apply(_RSQRT, *square) if square else None

"""GELU, hard swish and hard sigmoid, in whatever order an exporter multiplied their parts."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from armnn import ops
from armnn._plan.passes.matching import (
    ADD,
    DIV,
    MUL,
    absorb_between,
    either_way,
    is_close,
    is_float,
    is_unstretched,
    scalar,
    scaling,
    shifting,
)
from armnn.graph import Node, Rewriter, Tensor
from armnn.ops import UnaryKind

_DEPTH = 6  # Enough for the longest spelling, and a bound on the work for each node.
_ROOT = math.sqrt(2 / math.pi)
# The S-curve in each GELU, and the coefficients of its argument.
_GELUS: dict[UnaryKind, tuple[UnaryKind, Sequence[float]]] = {
    UnaryKind.ERF: (UnaryKind.GELU, (0, math.sqrt(0.5))),
    UnaryKind.TANH: (UnaryKind.GELU_TANH, (0, _ROOT, 0, 0.044715 * _ROOT)),
}


def recognize_activation(node: Node, rewriter: Rewriter) -> Tensor | None:
    if node.op not in (MUL, DIV) or not is_float(node):
        return None
    coefficient, factors = _product(rewriter, node, 3)
    if len(factors) == 1 and (found := _hard_sigmoid(rewriter, factors[0], coefficient)):
        x, op = found
        absorb_between(rewriter, node, x)
        return rewriter.apply(op, x)
    if len(factors) != 2:
        return None
    for x, gate in either_way(factors):
        if not is_unstretched(x.shape, node.output.shape):
            continue
        if kind := _gating(rewriter, x, gate, coefficient):
            absorb_between(rewriter, node, x)
            return rewriter.apply(ops.Unary(kind), x)
    return None


def _product(rewriter: Rewriter, node: Node, depth: int) -> tuple[float, tuple[Tensor, ...]]:
    """The node's result as a number times some tensors."""
    coefficient, operands = 1.0, node.inputs
    if scaled := scaling(node):
        x, coefficient = scaled
        operands = (x,)
    elif node.op != MUL:
        return 1.0, node.outputs
    factors: list[Tensor] = []
    for operand in operands:
        inner = rewriter.sole_producer(operand, ops.Binary) if depth else None
        number, tensors = _product(rewriter, inner, depth - 1) if inner else (1.0, (operand,))
        coefficient *= number
        factors.extend(tensors)
    return coefficient, tuple(factors)


def _gating(rewriter: Rewriter, x: Tensor, gate: Tensor, coefficient: float) -> UnaryKind | None:
    """The activation that is `coefficient * x * gate`."""
    if found := _hard_sigmoid(rewriter, gate, coefficient):
        source, op = found
        is_swish = source is x and is_close(op.alpha, 1 / 6) and is_close(op.beta, 0.5)
        return UnaryKind.HARD_SWISH if is_swish else None
    curve, slope, offset = _affine(rewriter, gate)
    node = rewriter.producer(curve)
    if not (node and isinstance(node.op, ops.Unary) and node.op.kind in _GELUS):
        return None
    kind, expected = _GELUS[node.op.kind]
    argument = _polynomial(rewriter, node.inputs[0], x, _DEPTH)
    numbers = (slope * coefficient, offset * coefficient, *(argument or ()))
    pairs = zip_longest(numbers, (0.5, 0.5, *expected), fillvalue=0)
    return kind if all(is_close(a, b) for a, b in pairs) else None


def _hard_sigmoid(
    rewriter: Rewriter, gate: Tensor, coefficient: float
) -> tuple[Tensor, ops.Unary] | None:
    """(x, op) if `coefficient * gate` is a hard sigmoid of x."""
    if (node := rewriter.producer(gate)) is None:
        return None
    match node.op:
        case ops.Unary(UnaryKind.HARD_SIGMOID) as op if coefficient == 1:
            return node.inputs[0], op
        case ops.Clamp(0, high) if is_close(high * coefficient, 1):
            if shifted := shifting(rewriter.producer(node.inputs[0])):
                x, offset = shifted
                return x, ops.Unary(UnaryKind.HARD_SIGMOID, 1 / high, offset / high)
    return None


def _affine(rewriter: Rewriter, y: Tensor) -> tuple[Tensor, float, float]:
    """(x, a, b), such that `y = a * x + b`."""
    y, offset = shifting(rewriter.producer(y)) or (y, 0.0)
    y, slope = scaling(rewriter.producer(y)) or (y, 1.0)
    return y, slope, offset


def _polynomial(rewriter: Rewriter, y: Tensor, x: Tensor, depth: int) -> list[float] | None:
    """The coefficients, lowest power first, if `y` is a polynomial in `x`."""
    if y is x:
        return [0, 1]
    if (number := scalar(y)) is not None:
        return [number]
    node = rewriter.producer(y)
    if not (depth and node and node.op in (ADD, MUL, DIV)):
        return None
    a, b = (_polynomial(rewriter, operand, x, depth - 1) for operand in node.inputs)
    if a is None or b is None:
        return None
    if node.op == ADD:
        return [sum(terms) for terms in zip_longest(a, b, fillvalue=0)]
    if node.op == MUL:
        return list(np.convolve(a, b).tolist())
    return [term / b[0] for term in a] if len(b) == 1 and b[0] else None

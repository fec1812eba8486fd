"""Moves a partition's products, and the layers between them, from float32 to float16."""

from __future__ import annotations

import math

import numpy as np

from armnn import ops
from armnn.graph import Array, Constant, Graph, Node, Rewriter, Tensor, rewrite
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.lowering.registry import lowering_of, needs_float32
from armnn_cpuacc.operators import Frame

_PRODUCTS = (ops.Conv2d, ops.TransposeConv2d, ops.FullyConnected)
_MOVES = (ops.Reshape, ops.Transpose, ops.Slice, ops.Concat, ops.Pad)
# Powers and quotients are left out: they soon leave the range of a half.
_FUNCTIONS = {
    *("abs", "neg", "add", "sub", "mul", "maximum", "minimum", "prelu", "leaky_relu", "elu"),
    *("sigmoid", "tanh", "erf", "gelu", "gelu_tanh", "hard_sigmoid", "hard_swish", "softplus"),
}
_MOST_TERMS = 5000  # A sum's error grows with them, and is here about a hundredth.
_HALF = np.finfo(np.float16)


def has_half_arithmetic() -> bool:
    return target().has("fullfp16") or target().has("avx512fp16")


def compute_in_halves(graph: Graph) -> Graph:
    """Each such layer is put between casts. Those between two of them cancel."""
    consumers = graph.consumers()
    frames = {
        node.output
        for node in graph.nodes
        if isinstance(node.op, Frame) and all(map(_gains, consumers[node.output]))
    }
    halves: dict[Tensor, Tensor] = {}

    def narrowed(x: Tensor, rewriter: Rewriter) -> Tensor:
        if x.constant:
            half = Constant.derived("half", x.shape, _HALF.dtype, _rounded, x.constant)
            return rewriter.constant(half)
        if x not in halves:
            halves[x] = rewriter.apply(ops.Cast(_HALF.dtype), x)
        return halves[x]

    widened: set[Tensor] = set()

    def halve(node: Node, rewriter: Rewriter) -> Tensor | None:
        if needs_float32(node):
            return None
        starts = _gains(node) or (isinstance(node.op, Frame) and node.output in frames)
        if not starts and not _follows(node, widened):
            return None
        half = rewriter.apply(node.op, *(narrowed(x, rewriter) for x in node.inputs))
        result = rewriter.apply(ops.Cast(node.output.dtype), half)
        halves[result] = half
        widened.add(result)
        return result

    return rewrite(graph, halve)


def _gains(node: Node) -> bool:
    """Whether it is a product that is worth two casts."""
    if not isinstance(node.op, _PRODUCTS) or not lowering_of(node).takes_halves:
        return False
    _, weights, bias = node.inputs
    is_fixed = weights.is_constant and bias.is_constant
    return is_fixed and math.prod(weights.shape[1:]) <= _MOST_TERMS


def _follows(node: Node, widened: set[Tensor]) -> bool:
    """Whether it reads only halves, and may as well keep to them."""
    op = node.op
    variables = [x for x in node.inputs if not x.is_constant]
    if not variables or not widened.issuperset(variables) or isinstance(op, _PRODUCTS):
        return False
    if not isinstance(op, (*_MOVES, Frame)) and not lowering_of(node).takes_halves:
        return False
    if isinstance(op, ops.Cast | ops.Unary | ops.Binary) and _function(node) not in _FUNCTIONS:
        return False
    numbers = [x.value for x in node.inputs if x.is_constant]
    return all(map(_fits, [*numbers, np.asarray(op.value if isinstance(op, ops.Pad) else 0)]))


def _function(node: Node) -> str:
    kind = str(getattr(node.op, "kind", "cast"))
    return "square" if kind == "mul" and node.inputs[0] is node.inputs[1] else kind


def _fits(numbers: Array) -> bool:
    """A mask of -1e9 would become infinite, and a factor of 1e-9 zero."""
    largest = np.abs(numbers[np.isfinite(numbers)]).max(initial=0)
    return bool(largest == 0 or _HALF.smallest_normal <= largest <= _HALF.max)


@np.errstate(over="ignore")
def _rounded(values: Array) -> Array:
    return values.astype(np.float16)

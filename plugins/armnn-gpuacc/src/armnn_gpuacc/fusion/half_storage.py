"""`fp16=True`: tensors between layers are stored as halves. Kernels still compute in float32."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Graph, Node, Tensor
from armnn.ops import BinaryKind, ReduceKind, UnaryKind
from armnn_gpuacc.formulas import Expression, Formula, formula_of, tensors_in, terms
from armnn_gpuacc.operators import Block, ExpandedDepthwise, RowPatches, unsliced

_LARGEST_HALF = 65504.0

# These move elements as they are stored, or become views: their data has one type throughout.
_MOVES = (
    *(ops.Reshape, ops.Transpose, ops.Broadcast, ops.Slice, ops.Concat, ops.Pad),
    *(ops.Gather, ops.GatherNd, ops.Resize),
)
_AVERAGES = (ReduceKind.MEAN, ReduceKind.MAX, ReduceKind.MIN)


def _text(op: ops.Unary | ops.Binary) -> str:
    formula = formula_of(op, 0.0, 0.0)
    assert isinstance(formula, Formula)
    return formula.text


_GROWING = {
    *(_text(ops.Unary(UnaryKind(kind))) for kind in ("exp", "sinh", "cosh", "reciprocal", "rsqrt")),
    *(_text(ops.Binary(kind)) for kind in (BinaryKind.POW, BinaryKind.SQUARED_DIFFERENCE)),
}
_PRODUCT, _QUOTIENT = _text(ops.Binary(BinaryKind.MUL)), _text(ops.Binary(BinaryKind.DIV))


def store_as_half(graph: Graph) -> Graph:
    """Only activations change: what layers with weights make, and what stays in their range.

    Masks, coordinates, sums, powers and the partition's inputs and outputs keep float32.
    """
    halves: set[Tensor] = set()
    producers = graph.producers()
    for node in graph.nodes:
        if node.outputs[0].dtype == np.float32 and _makes_activations(node, halves, producers):
            halves.update(node.outputs)
    halves.difference_update(graph.outputs)
    _agree_across_moves(graph, halves)
    retyped = {tensor: Tensor(tensor.shape, np.float16, name=tensor.name) for tensor in halves}
    nodes = (
        attrs.evolve(
            node.substitute(retyped), outputs=tuple(retyped.get(x, x) for x in node.outputs)
        )
        for node in graph.nodes
    )
    return Graph(tuple(nodes), graph.inputs, graph.outputs)


def _makes_activations(node: Node, halves: set[Tensor], producers: Mapping[Tensor, Node]) -> bool:
    if block := Block.of(node):
        return stays_in_range(block.epilogue, halves)
    match unsliced(node.op):
        case ops.LayerNorm() | ops.RmsNorm() | ops.Softmax(log=False):
            return True
        case ops.Attention() | ops.GroupedAttention():
            return True
        case RowPatches() | ExpandedDepthwise():
            return True
        case ops.RotaryEmbedding():
            return node.inputs[0] in halves
        case ops.Concat():  # There may be a learnt token too, broadcast to the batch.
            others = [_before_broadcast(x, producers) for x in node.inputs if x not in halves]
            return len(others) < len(node.inputs) and all(map(_is_modest, others))
        case ops.Unary() | ops.Binary() | ops.Clamp():
            formula = formula_of(node.op, *node.inputs)
            return formula is not None and stays_in_range(formula, halves)
        case ops.Reduce(kind):
            return kind in _AVERAGES and node.inputs[0] in halves
    return isinstance(node.op, (ops.Pool2d, ops.Pool3d, *_MOVES)) and node.inputs[0] in halves


def _before_broadcast(tensor: Tensor, producers: Mapping[Tensor, Node]) -> Tensor:
    node = producers.get(tensor)
    return node.inputs[0] if node and isinstance(node.op, ops.Broadcast) else tensor


def stays_in_range(expression: Expression, halves: set[Tensor]) -> bool:
    """Whether halves can hold its value, if they can hold the kernel's own result."""
    others = [x for x in tensors_in(expression) if x not in halves]
    if not all(x.is_constant for x in others) or not all(map(_is_modest, others)):
        return False
    return not any(map(_may_grow, terms(expression)))


def _is_modest(tensor: Tensor) -> bool:
    return tensor.is_constant and bool(np.abs(tensor.value).max() <= _LARGEST_HALF)


def _may_grow(term: Expression) -> bool:
    if isinstance(term, float):
        return _LARGEST_HALF < abs(term) < np.inf  # An infinity is a clamp's open end.
    if not isinstance(term, Formula):
        return False
    if term.text == _PRODUCT:
        return term.operands[0] == term.operands[1]
    if term.text == _QUOTIENT:
        return not isinstance(term.operands[1], float)
    return term.text in _GROWING


def _agree_across_moves(graph: Graph, halves: set[Tensor]) -> None:
    """Take out whatever is moved to or from a tensor that keeps float32."""
    linked: defaultdict[Tensor, list[Tensor]] = defaultdict(list)
    for node in graph.nodes:
        if isinstance(node.op, _MOVES):
            for tensor in node.inputs if isinstance(node.op, ops.Concat) else node.inputs[:1]:
                linked[tensor].append(node.output)
                linked[node.output].append(tensor)
    pending = [tensor for tensor in linked if tensor not in halves]
    while pending:
        for tensor in linked[pending.pop()]:
            if tensor in halves:
                halves.remove(tensor)
                pending.append(tensor)

"""Turns each run of quantised element-wise nodes into one table."""

from __future__ import annotations

import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Array, Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import is_known_shape
from armnn_cpuacc.integer.lowering.elementwise import UNARY, declines_binary, declines_unary
from armnn_cpuacc.integer.tables import MapBytes, binary_results, every_value, unary_table

_BYTES = (np.int8, np.uint8)


def tabulate(graph: Graph) -> Graph:
    return rewrite(graph, _tabulate_unary, _tabulate_binary, _tabulate_quantize)


def _traced(rewriter: Rewriter, x: Tensor) -> tuple[Tensor, Array, list[Node]]:
    """Return the tensor that `x` is a function of, the table of that, and the node between."""
    producer = rewriter.sole_producer(x, MapBytes)
    table = unary_table(producer) if producer else None
    if producer is None or table is None:
        return x, every_value(x), []
    return producer.inputs[0], table, [producer]


def _mapped(rewriter: Rewriter, node: Node, x: Tensor, table: Array, fused: list[Node]) -> Tensor:
    rewriter.absorb(*fused)
    label = "+".join(each.op.label for each in (*fused, node))
    output = node.output
    return rewriter.apply(MapBytes(table.tobytes(), output.dtype, output.quantization, label), x)


def _tabulate_unary(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, UNARY) or declines_unary(node):
        return None
    table = unary_table(node)
    assert table is not None
    x, before, fused = _traced(rewriter, node.inputs[0])
    return _mapped(rewriter, node, x, table[before.view(np.uint8)], fused)


def _tabulate_binary(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Where each input is one number or a function of the same tensor, as in `x * sigmoid(x)`."""
    if not isinstance(node.op, ops.Binary) or declines_binary(node):
        return None
    sources, operands, fused = set(), [], []
    for x in node.inputs:
        if x.is_constant and x.size == 1:
            operands.append(x.value.reshape(1))
        else:
            source, table, between = _traced(rewriter, x)
            sources.add(source)
            operands.append(table)
            fused += between
    if len(sources) != 1:
        return None
    (source,) = sources
    if not is_known_shape(source.shape, node.output.shape):
        return None
    return _mapped(rewriter, node, source, binary_results(node, *operands), fused)


def _tabulate_quantize(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Bytes that are cast to float32, only to be quantised."""
    op = node.op
    if not isinstance(op, ops.Quantize) or op.dtype not in _BYTES or op.quantization.per_channel:
        return None
    cast = rewriter.sole_producer(node.inputs[0], ops.Cast)
    if not cast or cast.inputs[0].dtype not in _BYTES or cast.output.dtype != np.float32:
        return None
    table = fixed_point.quantize(every_value(cast.inputs[0]), node.output, op.rounding)
    return _mapped(rewriter, node, cast.inputs[0], table, [cast])

"""Makes each chain of element-wise nodes one kernel, or the end of the kernel that feeds it."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from armnn import ops
from armnn.backend import ElementwiseChain, find_chains
from armnn.graph import Graph, Node, Tensor
from armnn_gpuacc.formulas import Expression, formula_of, looked_up
from armnn_gpuacc.lowering.epilogue import access
from armnn_gpuacc.operators import Block, is_float

_MOST_NODES = 12  # Bounds a kernel's size and its number of arguments.


def merge_chains(graph: Graph) -> Graph:
    replacements: dict[Node, Node | None] = {}
    for chain in find_chains(graph, _suits_epilogue, _MOST_NODES):
        block, members = _as_block(chain)
        replacements.update(dict.fromkeys(members))
        replacements[members[-1]] = block.replacing(members)
    nodes = (replacements.get(node, node) for node in graph.nodes)
    return attrs.evolve(graph, nodes=tuple(filter(None, nodes)))


def _suits_epilogue(node: Node) -> bool:
    if formula_of(node.op, *node.inputs) is None:
        return False
    return all(is_float(x) and access(x, node.output) for x in (*node.inputs, node.output))


def _as_block(chain: ElementwiseChain) -> tuple[Block, Sequence[Node]]:
    """The block, and the nodes that it stands for."""
    for feeder in reversed(chain.feeders):
        if (block := Block.of(feeder)) and block.core:
            epilogue = _expression(chain.nodes, {feeder.output: block.epilogue})
            return attrs.evolve(block, epilogue=epilogue), (feeder, *chain.nodes)
    rows = {feeder: found for feeder in chain.feeders if (found := _embedding(feeder))}
    epilogue = _expression(chain.nodes, {feeder.output: found for feeder, found in rows.items()})
    return Block(None, epilogue=epilogue), (*rows, *chain.nodes)


def _embedding(node: Node) -> Expression | None:
    """The node's result, if it is rows of a matrix, which a chain can fetch itself."""
    if not isinstance(node.op, ops.Gather) or node.op.axis != 0:
        return None
    table, indices = node.inputs
    if table.rank != 2 or not is_float(table) or indices.is_constant or indices.quantization:
        return None
    return looked_up(table, indices, wraps=node.op.wraps)


def _expression(nodes: Sequence[Node], known: dict[Tensor, Expression]) -> Expression:
    def operand(x: Tensor) -> Expression:
        return float(x.value.item()) if x.is_constant and x.size == 1 else known.get(x, x)

    for node in nodes:
        formula = formula_of(node.op, *map(operand, node.inputs))
        assert formula is not None
        known[node.output] = formula
    return known[nodes[-1].output]

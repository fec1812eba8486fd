"""Merges a transformer's slices, reshapes and shifts into the kernels that read their results."""

from __future__ import annotations

import itertools
import math
from collections import Counter

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import is_known_shape, is_known_to_be, is_open
from armnn_gpuacc.launch import is_multiple, packed
from armnn_gpuacc.lowering.registry import MOST_ELEMENTS
from armnn_gpuacc.lowering.row_moves import moves_rows
from armnn_gpuacc.operators import AnyAttention, Block, Features, Sliced, TakesSlices

_VECTOR = 8  # Kernels read a slice's features so many at a time.
_MOST_MOVES = 24


def fuse_transformer(graph: Graph) -> Graph:
    return rewrite(graph, _join_projections, _read_slices, _read_moved_rows, _move_rows_first)


def _join_projections(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Self-attention's query, key and value come from one product instead of three."""
    if not isinstance(node.op, AnyAttention):
        return None
    layers = [p for x in node.inputs[:3] if (p := rewriter.sole_producer(x, ops.FullyConnected))]
    if len(layers) < 3 or not all(map(Block.of, layers)):
        return None
    if layers[0].output.shape[2] != layers[1].output.shape[2]:  # Heads share their keys.
        return None
    sources, weights, biases = zip(*(layer.inputs for layer in layers), strict=True)
    alike = len(set(sources)) == len({layer.op for layer in layers}) == 1
    small = sum(layer.output.size + layer.inputs[1].size for layer in layers) <= MOST_ELEMENTS
    if not (alike and small and all(tensor.is_constant for tensor in (*weights, *biases))):
        return None
    rewriter.absorb(*layers)
    joint = rewriter.apply(layers[0].op, sources[0], _stacked(weights), _stacked(biases))
    widths = [layer.output.shape[-1] for layer in layers]
    thirds = map(Features, itertools.accumulate(widths, initial=0), widths)
    whole = Sliced.of(node)
    op = attrs.evolve(whole, features=(*thirds, *whole.features[3:]))
    return rewriter.apply(op, joint, joint, joint, *node.inputs[3:])


def _stacked(parts: tuple[Tensor, ...]) -> Tensor:
    shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
    return packed("stacked", shape, parts[0].dtype, lambda *arrays: np.concatenate(arrays), *parts)


def _read_slices(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, TakesSlices):
        return None
    whole = Sliced.of(node)
    inputs, features = list(node.inputs), list(whole.features)
    for index, x in enumerate(node.inputs[: 1 if isinstance(node.op, ops.RotaryEmbedding) else 3]):
        if x.rank == 3 and (found := _sliced_features(x, rewriter)):
            source, length, features[index] = found
            inputs[index] = rewriter.apply(ops.Reshape((*x.shape[:2], length)), source)
    if inputs == list(node.inputs):
        return None
    return rewriter.apply(attrs.evolve(whole, features=tuple(features)), *inputs)


def _sliced_features(x: Tensor, rewriter: Rewriter) -> tuple[Tensor, int, Features] | None:
    """If each row of `x` is part of another tensor's: that, its rows' length, and the part."""
    count, reshapes = x.shape[-1], []
    while reshape := rewriter.producer(x, ops.Reshape):
        reshapes.append(reshape)
        (x,) = reshape.inputs
    node = rewriter.producer(x)
    if not node or not isinstance(node.op, ops.Slice) or set(node.op.steps) != {1}:
        return None
    (source,) = node.inputs
    cut = [axis for axis in range(x.rank) if not is_known_to_be(x.shape[axis], source.shape[axis])]
    if len(cut) != 1 or not is_known_to_be(math.prod(x.shape[cut[0] :]), count):
        return None
    length = math.prod(source.shape[cut[0] :])
    start = node.op.spans(source)[cut[0]].start * math.prod(x.shape[cut[0] + 1 :])
    if is_open(length, start) or not (is_multiple(length, _VECTOR) and is_multiple(start, _VECTOR)):
        return None
    rewriter.absorb(node, *reshapes)
    return source, length, Features(start, count)


def _read_moved_rows(node: Node, rewriter: Rewriter) -> Tensor | None:
    """A dense layer fetches each row from where it was before the moves."""
    if not (block := _dense_layer(node)):
        return None
    moves = _moves_before(node.inputs[0], rewriter)
    if not _reorders(moves):
        return None
    rewriter.absorb(*moves)
    operands = (moves[0].inputs[0], *block.operands[1:])
    return attrs.evolve(block, operands=operands, moves=moves).add_to(rewriter, node.output)


def _move_rows_first(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Moves after a dense layer go before it, so that the addition after them can join it too."""
    if not isinstance(node.op, ops.Binary):
        return None
    for x in node.inputs:
        moves = _moves_before(x, rewriter) if rewriter.uses(x) == 1 else ()
        layer = rewriter.producer(moves[0].inputs[0]) if moves else None
        if not layer or not (block := _dense_layer(layer)):
            continue
        reads = Counter(tensor for move in moves for tensor in move.inputs)
        if all(rewriter.uses(tensor) == count for tensor, count in reads.items()):
            rewriter.absorb(layer, *moves)
            moved = attrs.evolve(block, moves=moves if _reorders(moves) else ()).add_to(rewriter, x)
            return rewriter.apply(node.op, *node.substitute({x: moved}).inputs)
    return None


def _dense_layer(node: Node) -> Block | None:
    """The node as a block, if it is a dense layer whose rows are whole vectors."""
    is_dense = isinstance(node.op, ops.FullyConnected | ops.BlockFullyConnected)
    return Block.of(node) if is_dense and is_multiple(node.inputs[0].shape[-1], _VECTOR) else None


def _moves_before(x: Tensor, rewriter: Rewriter) -> tuple[Node, ...]:
    """In order, the nodes that make `x` from the rows of one other tensor that has as many."""
    moves: dict[Node, None] = {}
    sources: set[Tensor] = set()

    def visit(tensor: Tensor, depth: int) -> None:
        node = rewriter.producer(tensor)
        if not node or depth == _MOST_MOVES or not moves_rows(node):
            sources.add(tensor)
        elif node not in moves:
            for each in node.inputs:
                visit(each, depth + 1)
            moves[node] = None

    visit(x, 0)
    return tuple(moves) if is_known_shape(tuple(each.size for each in sources), (x.size,)) else ()


def _reorders(moves: tuple[Node, ...]) -> bool:
    return not all(isinstance(move.op, ops.Reshape) for move in moves)

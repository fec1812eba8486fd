"""Transposes and reshapes sink towards the outputs, until they meet their inverses."""

import math
from collections.abc import Container, Hashable, Sequence
from itertools import accumulate, pairwise, product
from operator import mul
from typing import cast

import attrs

from armnn import ops
from armnn._plan.passes.matching import (
    is_elementwise,
    is_unstretched,
    move_behind,
    reapply,
)
from armnn._plan.passes.moves import (
    inverse,
    reorders,
    reshaped,
    transpose_behind,
    transposed,
    with_rank,
)
from armnn.graph import (
    Builder,
    Evaluator,
    Graph,
    Limits,
    Node,
    Operator,
    Rewriter,
    Shape,
    Tensor,
    rewrite,
)
from armnn.sizes import is_known_shape, is_known_to_be, structure

_TO_CHANNELS_FIRST = ((0, 2, 1), (0, 3, 1, 2), (0, 4, 1, 2, 3))


def sink_transposes(graph: Graph, evaluator: Evaluator | None) -> Graph:
    graph = rewrite(graph, _TransposeSinker(), evaluator=evaluator)
    convolves = any(isinstance(node.op, ops.Conv2d | ops.Conv3d) for node in graph.nodes)
    if not convolves or _transposes(graph) <= 2:
        return graph
    # What is computed from an input before the first convolution may be used again after it.
    return min(graph, _sunk_from_inputs(graph, evaluator), key=_transposes)


def _transposes(graph: Graph) -> int:
    return sum(isinstance(node.op, ops.Transpose) for node in graph.nodes)


def _sunk_from_inputs(graph: Graph, evaluator: Evaluator | None) -> Graph:
    """Transposes each image to channels-last and back as it comes in, and sinks the way back."""
    builder = Builder(limits=Limits(tensor_bytes=2**62))
    round_trips = {}
    for x, axes in product(graph.inputs, _TO_CHANNELS_FIRST):
        if x.rank == len(axes):
            there = builder.apply(ops.Transpose(inverse(axes)), x, name=x.name)
            round_trips[x] = builder.apply(ops.Transpose(axes), there, name=x.name)
    nodes = (*builder.nodes, *(node.substitute(round_trips) for node in graph.nodes))
    sinker = _TransposeSinker(uncancelled=set(round_trips.values()))
    return rewrite(attrs.evolve(graph, nodes=nodes), sinker, evaluator=evaluator)


class _TransposeSinker:
    """Turns `op(transpose(x))` into `transpose(op(x))`, wherever that adds no other transpose."""

    def __init__(self, uncancelled: Container[Tensor] = ()) -> None:
        self._uncancelled = uncancelled  # Transposes to keep, though each undoes the one before.
        self._made: dict[tuple[Tensor, Shape], Tensor] = {}

    def __call__(self, node: Node, rewriter: Rewriter) -> Tensor | None:
        scales = (tensor.quantization for tensor in (*node.inputs, *node.outputs))
        if not node.inputs or any(scale and scale.per_channel for scale in scales):
            return None
        if is_elementwise(node) or isinstance(node.op, ops.Concat):
            return self._past_many(node, rewriter)
        x, *others = node.inputs
        if len(node.outputs) > 1 or x.is_constant or node.output in self._uncancelled:
            return None
        if isinstance(node.op, ops.Transpose | ops.Reshape):
            if x.quantization != node.output.quantization:
                return None
            if isinstance(node.op, ops.Transpose):
                axes = node.op.axes
                return _across_reshape(rewriter, x, axes) or self._transposed(rewriter, x, axes)
        source, axes = transpose_behind(rewriter, x)
        if source is x:
            return None
        if isinstance(node.op, ops.Reshape):
            return _past_reshape(rewriter, source, axes, node.output.shape)
        if (op := _on_source(node, axes)) is None:
            return None
        result = reapply(rewriter, node, source, *others, op=op)
        if result.rank < source.rank:
            gone = op.axes if isinstance(op, ops.Reduce) else (cast(ops.ArgReduce, op).axis,)
            kept = [axis for axis in axes if axis not in gone]
            axes = tuple(sorted(kept).index(axis) for axis in kept)
        return transposed(rewriter, result, axes)

    def _past_many(self, node: Node, rewriter: Rewriter) -> Tensor | None:
        """Past a node whose inputs must all be transposed alike."""
        joins = isinstance(node.op, ops.Concat)
        candidates = (
            (x, *transpose_behind(rewriter, x))
            for x in node.inputs
            if not x.is_constant and (joins or is_unstretched(x.shape, node.output.shape))
        )
        moved = [axes for x, source, axes in candidates if source is not x]
        if not moved:
            return None
        axes = moved[0]
        back = inverse(axes)
        added = sum(not self._is_free(rewriter, x, back) for x in node.inputs)
        # What follows an image is most likely a convolution, which will cancel the transpose.
        if added > (len(moved) if axes in _TO_CHANNELS_FIRST else 0):
            return None
        inputs = (
            self._transposed(rewriter, with_rank(rewriter, x, len(axes)), back) if x.rank else x
            for x in node.inputs
        )
        op = ops.Concat(axes[node.op.axis]) if isinstance(node.op, ops.Concat) else node.op
        return transposed(rewriter, reapply(rewriter, node, *inputs, op=op), axes)

    def _is_free(self, rewriter: Rewriter, x: Tensor, axes: Shape) -> bool:
        """Whether transposing `x` like this adds no work to a run."""
        if x.is_constant or (x, axes) in self._made:
            return True
        if x.rank < len(axes):
            return not reorders((1,) * (len(axes) - x.rank) + x.shape, axes)
        source, first = transpose_behind(rewriter, x)
        return not reorders(source.shape, [first[axis] for axis in axes])

    def _transposed(self, rewriter: Rewriter, x: Tensor, axes: Shape) -> Tensor:
        if (x, axes) not in self._made:
            self._made[x, axes] = transposed(rewriter, x, axes)
        return self._made[x, axes]


def _on_source(node: Node, axes: Shape) -> Operator | None:
    """The operator that does the same to the tensor before it was transposed."""
    back, last = inverse(axes), len(axes) - 1
    match op := node.op:
        case ops.Pad():
            return attrs.evolve(op, widths=tuple(op.widths[axis] for axis in back))
        case ops.Slice():
            return ops.Slice.of(*(op.slices[axis] for axis in back))
        case ops.Reduce():
            return attrs.evolve(op, axes=[axes[axis] for axis in op.axes])
        case ops.Softmax() if op.axis != last or axes[last] == last:  # The last axis is fastest.
            return attrs.evolve(op, axis=axes[op.axis])
        case ops.ArgReduce() | ops.CumSum():
            return attrs.evolve(op, axis=axes[op.axis])
        case ops.Gather() if node.inputs[1].rank == 1:
            return attrs.evolve(op, axis=axes[op.axis])
        case ops.LayerNorm() | ops.RmsNorm() if axes[last] == last:
            return op
    return None


def _past_reshape(rewriter: Rewriter, source: Tensor, axes: Shape, shape: Shape) -> Tensor | None:
    if (order := _order_in_source(source.shape, axes, shape)) is None:
        return None
    result = reshaped(rewriter, source, [shape[axis] for axis in order])
    return transposed(rewriter, result, inverse(order))


def _across_reshape(rewriter: Rewriter, x: Tensor, axes: Shape) -> Tensor | None:
    """A transpose rises to one that could not sink past a reshape, as in a channel shuffle."""
    reshape = move_behind(rewriter, x, ops.Reshape)
    if not reshape or rewriter.uses(x) > 1:
        return None
    (before,), shape = reshape.inputs, tuple(x.shape[axis] for axis in axes)
    if not rewriter.sole_producer(before, ops.Transpose):
        return None
    order = _order_in_source(shape, inverse(axes), before.shape)
    return reshaped(rewriter, transposed(rewriter, before, order), shape) if order else None


def _order_in_source(source: Shape, axes: Shape, shape: Shape) -> list[int] | None:
    """If `source` is transposed and then reshaped to `shape`, the new axes as `source` orders them.

    Reshaping to that order, and then transposing, gives the same. That is possible only if the
    axes that the reshape merges are neighbours in `source` too.
    """
    long_axes = [axis for axis, size in enumerate(source) if not is_known_to_be(size, 1)]
    order = [axis for axis in axes if axis in long_axes]
    # Each run of neighbours: its first axis in `source`, by the number of elements before it.
    starts = _elements_before([source[axis] for axis in order])
    runs = dict(zip(starts, order[:1], strict=False))
    for start, (before, axis) in zip(starts[1:], pairwise(order), strict=False):
        if long_axes.index(axis) != long_axes.index(before) + 1:
            runs[start] = axis
    places = _elements_before(shape)
    if any(is_known_to_be(size, 0) for size in source) or not runs.keys() <= set(places):
        return None
    source_axes, source_axis = [], -1  # For each new axis, where its run starts in `source`.
    for place, size in zip(places, shape, strict=False):
        if not is_known_to_be(size, 1):
            source_axis = runs.get(place, source_axis)
        source_axes.append(source_axis)
    return sorted(range(len(shape)), key=source_axes.__getitem__)


def _elements_before(sizes: Sequence[int]) -> list[Hashable]:
    """A key for the product of the sizes before each one, and then of them all."""
    return [structure(count) for count in accumulate(sizes, mul, initial=1)]


def transpose_as_reshape(node: Node, rewriter: Rewriter) -> Tensor | None:
    """A transpose that moves only axes of size 1 can be a view."""
    if not isinstance(node.op, ops.Transpose) or reorders(node.inputs[0].shape, node.op.axes):
        return None
    (x,), scale = node.inputs, node.output.quantization
    if x.quantization != scale or (scale and scale.per_channel):
        return None
    return reshaped(rewriter, x, node.output.shape)


def transpose_before_unsqueeze(node: Node, rewriter: Rewriter) -> Tensor | None:
    """So that a 1-D convolution, for which a line is an image, can share its input's transpose."""
    if not isinstance(node.op, ops.Transpose) or node.output.quantization:
        return None
    (x,), shape = node.inputs, node.output.shape
    if (reshape := rewriter.producer(x, ops.Reshape)) is None:
        return None
    (source,) = reshape.inputs
    if source.rank >= x.rank or not is_known_shape(_long_sizes(source.shape), _long_sizes(x.shape)):
        return None
    order = _order_in_source(shape, inverse(node.op.axes), source.shape)
    return reshaped(rewriter, transposed(rewriter, source, order), shape) if order else None


def _long_sizes(shape: Shape) -> list[int]:
    return [size for size in shape if not is_known_to_be(size, 1)]


def sink_reshape(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Brings a bias or an activation next to the layer that a reshape parted it from."""
    if not is_elementwise(node):
        return None
    shape = node.output.shape
    moves = {x: move_behind(rewriter, x, ops.Reshape) for x in node.inputs if not x.is_constant}
    sources = {
        x: move.inputs[0] for x, move in moves.items() if move and is_unstretched(x.shape, shape)
    }
    shapes = {structure(source.shape): source.shape for source in sources.values()}
    if len(sources) < len(moves) or len(shapes) != 1:
        return None
    (before,) = shapes.values()
    for x in node.inputs:
        if x.is_constant:
            along_rows = math.prod(x.shape[:-1]) == 1 and is_known_shape(before[-1:], x.shape[-1:])
            if x.size != 1 and not along_rows:
                return None
    inputs = (
        sources.get(x) or reshaped(rewriter, x, () if x.size == 1 else x.shape[-1:])
        for x in node.inputs
    )
    result = reapply(rewriter, node, *inputs)
    return reshaped(rewriter, result, shape)

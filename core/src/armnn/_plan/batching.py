"""Proving that a network treats the items of a batch apart, and each as it would treat it alone.

The network is traced with the batch's size as its only open size. In each tensor, the one open
axis then holds the items, and every node must be of a kind that leaves that axis alone.
"""

import math
from collections.abc import Mapping, Sequence

from armnn import ops
from armnn._plan.entry import Argument, Entry
from armnn._plan.passes.matching import ELEMENTWISE
from armnn._plan.tracer import Tracer
from armnn.graph import Builder, Evaluator, Graph, Limits, Node, Shape, Tensor
from armnn.graph.operator import as_tensors
from armnn.sizes import Binding, is_known_to_be, is_open, open_sizes_in
from armnn.sizes._guards import Guards
from armnn.sizes._size import as_size
from armnn.sizes._unknowns import Dimension, Unknowns

_ALONG_ONE_AXIS = (ops.Softmax, ops.ArgReduce, ops.CumSum, ops.TopK, ops.Concat)
_ALONG_THE_LAST_AXIS = (ops.FullyConnected, ops.QuantizedL2Normalize, ops.LayerNorm, ops.RmsNorm)
_ON_IMAGES = (ops.Conv2d, ops.Conv3d, ops.TransposeConv2d, ops.Pool2d, ops.Pool3d, ops.Resize)
_RECURRENT = (ops.Lstm, ops.QuantizedLstm, ops.Rnn, ops.Gru, ops.GeneralLstm)


class _MayMixError(Exception):
    """A node may mix the items, or depend on their number."""


def keeps_items_apart(
    start: Entry, shapes: Sequence[Shape], limits: Limits, evaluator: Evaluator
) -> bool:
    """For arguments of these shapes, which all have the batch's size first."""
    unknowns = Unknowns()
    tracer = Tracer(limits, evaluator, unknowns)
    try:
        for argument, shape in zip(start.arguments, shapes, strict=True):
            dimensions = (Dimension("batch", shape[0]), *[None] * (len(shape) - 1))
            tracer.add_argument(Argument(argument.tensor, dimensions), argument.tensor.like(shape))
        if tracer.trace(start.graph, 0).position < len(start.graph.nodes) or tracer.refused:
            return False
        results = [tracer.copies.get(tensor, tensor) for tensor in start.graph.outputs]
        inputs = list(tracer.starts.values())
        items = _Items(inputs)
        items.follow(Graph.pruned(tracer.nodes, inputs, results).nodes)
    except Exception:  # As in planning, much can go wrong with open sizes. Then nothing is proved.
        return False
    return _hold_for_one(unknowns.guards) and all(map(items.has_one_row_each, results))


def _hold_for_one(guards: Guards) -> bool:
    """Whether an item that runs alone gets the same graph."""
    return all(
        guard.holds(Binding(guards.symbols, [1]).evaluate(as_size(guard.size, guards)))
        for guard in guards
    )


class _Items:
    """Follows the items through a graph.

    An open axis of size `outer * count * inner` holds item `n` at `(o * count + n) * inner + i`.
    """

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self._count = inputs[0].shape[0]
        self._inner = dict.fromkeys(inputs, 1)

    def has_one_row_each(self, tensor: Tensor) -> bool:
        return tensor in self._inner and is_known_to_be(tensor.shape[0], self._count)

    def follow(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            _require(node.op.deterministic)
            batched = [tensor for tensor in node.inputs if tensor in self._inner]
            if not batched and not list(open_sizes_in(node.op)):
                continue
            if not _leaves_items_alone(node, {tensor: _axis(tensor) for tensor in batched}):
                self._follow_parts(node)
                continue
            inners = {self._inner[tensor] for tensor in batched} or {1}
            _require(len(inners) == 1)
            (inner,) = inners
            if isinstance(node.op, ops.Reshape):
                inner = _after_reshape(node, inner)
            for output in node.outputs:
                self._add(output, inner)

    def _follow_parts(self, node: Node) -> None:
        builder = Builder()
        results = node.op.decompose(builder, *node.inputs)
        _require(results is not None)
        self.follow(builder.nodes)
        for output, result in zip(node.outputs, as_tensors(results or ()), strict=True):
            if result in self._inner:
                self._inner[output] = self._inner[result]

    def _add(self, tensor: Tensor, inner: int) -> None:
        share = tensor.shape[_axis(tensor)] // self._count
        _require(not is_open(share) and share > 0 and share % inner == 0)
        self._inner[tensor] = inner


def _leaves_items_alone(node: Node, axes: Mapping[Tensor, int]) -> bool:
    """`axes` has the open axis of each input that holds items. Each output must keep one too."""
    op = node.op
    if isinstance(op, (*ELEMENTWISE, ops.Reshape, ops.Transpose, ops.Broadcast)):
        return True
    if not axes or (list(open_sizes_in(op)) and not isinstance(op, ops.Slice)):
        return False
    x = node.inputs[0]
    # The items' axis, if the first input alone has them.
    axis = axes[x] if all(each not in axes for each in node.inputs[1:]) else None
    match op:
        case _ if isinstance(op, _ALONG_ONE_AXIS):
            return op.axis not in axes.values()
        case _ if isinstance(op, _ALONG_THE_LAST_AXIS):
            return axis is not None and axis < x.rank - 1
        case _ if isinstance(op, _ON_IMAGES):
            return axis == 0
        case _ if isinstance(op, _RECURRENT):  # Sequences are [T, B, ...], and states [B, ...].
            return axes.get(x) == 1 and all(a == max(t.rank - 2, 0) for t, a in axes.items())
        case ops.Reduce():
            return axis not in op.axes
        case ops.Pad():
            return axis is not None and op.widths[axis] == (0, 0)
        case ops.Slice():
            return axis is not None and _takes_whole(op, x, axis)
        case ops.Gather():  # The same elements of each item, or from one table for all.
            return x not in axes or axis not in (None, op.axis)
        case ops.MatMul():  # Any axis but the one that is summed over.
            left, right = node.inputs
            return axes.get(left) != left.rank - 1 and axes.get(right) != right.rank - 2
    return False


def _takes_whole(op: ops.Slice, x: Tensor, axis: int) -> bool:
    """Whether it keeps this axis as it is, and takes fixed parts of the others."""
    spans = list(op.spans(x))
    start, length, step = spans.pop(axis)
    is_whole = is_known_to_be(start, 0) and step == 1 and length == x.shape[axis]
    return is_whole and not list(open_sizes_in(tuple(spans)))


def _after_reshape(node: Node, inner: int) -> int:
    """The distance from one item to the next, in row-major order, stays the same."""
    (x,), y = node.inputs, node.output
    stride = inner * math.prod(x.shape[_axis(x) + 1 :])
    inner, remainder = divmod(stride, math.prod(y.shape[_axis(y) + 1 :]))
    _require(not remainder)
    return inner


def _axis(tensor: Tensor) -> int:
    axes = [axis for axis, size in enumerate(tensor.shape) if is_open(size)]
    _require(len(axes) == 1)
    return axes[0]


def _require(condition: object) -> None:
    if not condition:
        raise _MayMixError

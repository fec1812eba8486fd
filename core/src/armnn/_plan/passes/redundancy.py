"""Nodes that do nothing, or that do what another has done."""

from collections.abc import Hashable

import attrs

from armnn import ops
from armnn._plan.passes.matching import is_standard, move_behind
from armnn._plan.passes.moves import reshaped, transposed
from armnn.graph import Node, Rewriter, Tensor
from armnn.sizes import is_known_shape, open_sizes_in, structure

_COMPARED_BYTES = 4096  # Larger constants are told apart by identity, and so are never read.


def drop_identity(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not node.inputs or len(node.outputs) > 1:
        return None
    x, y = node.inputs[0], node.output
    is_same_type = (x.dtype, x.quantization) == (y.dtype, y.quantization)
    if not (is_same_type and is_known_shape(x.shape, y.shape)):
        return None
    match node.op:
        case ops.Reshape() | ops.Broadcast() | ops.Cast() | ops.Pad() | ops.Resize():
            return x
        case ops.Concat() if len(node.inputs) == 1:
            return x
        case ops.Slice(steps=steps) if min(steps, default=1) > 0:
            return x
        case ops.Clamp(low, high) if (low, high) == ops.UNBOUNDED:
            return x
    return None


def join_moves(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Two reshapes, or two transposes, in a row are one or none."""
    if not isinstance(node.op, ops.Reshape | ops.Transpose):
        return None
    (x,) = node.inputs
    if x.quantization != node.output.quantization:
        return None
    if isinstance(node.op, ops.Transpose) and node.op.axes == tuple(range(x.rank)):
        return x
    if not move_behind(rewriter, x, type(node.op)):
        return None
    if isinstance(node.op, ops.Reshape):
        return reshaped(rewriter, x, node.output.shape)
    return transposed(rewriter, x, node.op.axes)


def keep_reduced_axes(node: Node, rewriter: Rewriter) -> Tensor | None:
    """A reshape that puts back the axes which a reduction dropped."""
    is_reshape = isinstance(node.op, ops.Reshape) and not node.output.quantization
    inner = rewriter.sole_producer(node.inputs[0]) if is_reshape else None
    if not (inner and isinstance(inner.op, ops.Reduce)) or inner.output.quantization:
        return None
    op = attrs.evolve(inner.op, keep_dims=True)
    if not is_known_shape(op.infer(*inner.inputs).shape, node.output.shape):
        return None
    rewriter.absorb(inner)
    return rewriter.apply(op, *inner.inputs)


class CommonSubexpressions:
    """Merges nodes that do the same. It adds every other node, so it must be the last rule."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, tuple[Tensor, ...]] = {}

    def __call__(self, node: Node, rewriter: Rewriter) -> tuple[Tensor, ...] | None:
        if not (is_standard(node) and node.op.deterministic):
            return None
        # Unlike equality, the text tells 0.0 from -0.0.
        op = structure(node.op) if list(open_sizes_in(node.op)) else repr(node.op)
        key = (op, *map(_identity, node.inputs), node.outputs[0].quantization)
        if key not in self._seen:
            self._seen[key] = rewriter.append(node)
        return self._seen[key]


def _identity(x: Tensor) -> Hashable:
    return (x.constant.key, x.quantization) if x.constant and x.nbytes <= _COMPARED_BYTES else x

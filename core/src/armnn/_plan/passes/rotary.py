"""Rotary embedding, spelt out as `x * cos + concat(-second half, first half) * sin`."""

from armnn import ops
from armnn._plan.passes.matching import (
    ADD,
    MUL,
    absorb_between,
    either_way,
    inputs_of,
    is_float,
)
from armnn._plan.passes.moves import reshaped, transposed
from armnn.graph import Node, Rewriter, Tensor
from armnn.sizes import is_known_shape, is_known_to_be, is_open

_NEGATE = ops.Unary(ops.UnaryKind.NEG)


def recognize_rotary(node: Node, rewriter: Rewriter) -> Tensor | None:
    if node.op != ADD or not is_float(node) or node.output.rank != 4:
        return None
    for first, second in either_way(node.inputs):
        for x, cos in either_way(inputs_of(rewriter, first, MUL)):
            for partners, sin in either_way(inputs_of(rewriter, second, MUL)):
                if _are_partners(rewriter, partners, x) and is_known_shape(cos.shape, sin.shape):
                    return _rotated(node, rewriter, x, cos, sin)
    return None


def _are_partners(rewriter: Rewriter, partners: Tensor, x: Tensor) -> bool:
    """Whether `partners` is `concat(-second half, first half)` of x."""
    parts = inputs_of(rewriter, partners, ops.Concat(3))
    if len(parts) != 2 or not (negated := inputs_of(rewriter, parts[0], _NEGATE)):
        return False
    return _is_half(rewriter, negated[0], x, 1) and _is_half(rewriter, parts[1], x, 0)


def _is_half(rewriter: Rewriter, part: Tensor, x: Tensor, which: int) -> bool:
    node = rewriter.producer(part)
    if not (node and isinstance(node.op, ops.Slice) and node.inputs[0] is x):
        return False
    if is_open(x.shape[-1]):
        return False
    size, half = x.shape[-1], part.shape[-1]
    is_whole_elsewhere = is_known_shape(part.shape[:-1], x.shape[:-1]) and set(node.op.steps) == {1}
    start = node.op.spans(x)[-1].start
    return is_whole_elsewhere and 2 * half == size and start == which * half


def _rotated(node: Node, rewriter: Rewriter, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor | None:
    """The heads are on the axis, 1 or 2, along which the angles do not change."""
    angles = (1,) * (4 - cos.rank) + cos.shape
    for axes in ((0, 2, 1, 3), (0, 1, 2, 3)):
        batch, length, heads, depth = (x.shape[axis] for axis in axes)
        sequences, *others = (angles[axis] for axis in axes)
        fits = is_known_to_be(sequences, 1) or is_known_to_be(sequences, batch)
        if fits and not is_open(heads) and is_known_shape(others, (length, 1, depth)):
            absorb_between(rewriter, node, x, cos, sin)
            x = reshaped(rewriter, transposed(rewriter, x, axes), (batch, length, heads * depth))
            cos, sin = (reshaped(rewriter, each, (sequences, length, depth)) for each in (cos, sin))
            result = rewriter.apply(ops.RotaryEmbedding(heads), x, cos, sin)
            result = reshaped(rewriter, result, (batch, length, heads, depth))
            return transposed(rewriter, result, axes)
    return None

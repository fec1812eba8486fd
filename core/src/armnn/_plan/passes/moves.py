"""Reshapes and transposes that join those before them as they are added."""

from collections.abc import Sequence

from armnn import ops
from armnn._plan.passes.matching import move_behind
from armnn.graph import Rewriter, Shape, Tensor
from armnn.sizes import is_known_shape, is_known_to_be


def inverse(axes: Sequence[int]) -> Shape:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def reorders(shape: Shape, axes: Sequence[int]) -> bool:
    """Whether this transpose moves elements, and not only axes of size 1."""
    long_axes = [axis for axis in axes if not is_known_to_be(shape[axis], 1)]
    return long_axes != sorted(long_axes)


def transpose_behind(rewriter: Rewriter, x: Tensor) -> tuple[Tensor, Shape]:
    """(source, axes), such that `x` is `source` transposed. Perhaps it is `x` itself."""
    node = move_behind(rewriter, x, ops.Transpose)
    if node and isinstance(node.op, ops.Transpose):
        return node.inputs[0], node.op.axes
    return x, tuple(range(x.rank))


def transposed(rewriter: Rewriter, x: Tensor, axes: Sequence[int]) -> Tensor:
    source, first = transpose_behind(rewriter, x)
    joint = tuple(first[axis] for axis in axes)
    return source if joint == tuple(sorted(joint)) else rewriter.apply(ops.Transpose(joint), source)


def reshaped(rewriter: Rewriter, x: Tensor, shape: Sequence[int]) -> Tensor:
    if not is_known_shape(x.shape, shape) and (node := move_behind(rewriter, x, ops.Reshape)):
        (x,) = node.inputs
    return x if is_known_shape(x.shape, shape) else rewriter.apply(ops.Reshape(shape), x)


def rearranged(rewriter: Rewriter, x: Tensor, axes: Sequence[int]) -> Tensor:
    """`x` transposed, by a reshape if that moves no element."""
    if reorders(x.shape, axes):
        return transposed(rewriter, x, axes)
    return reshaped(rewriter, x, [x.shape[axis] for axis in axes])


def with_rank(rewriter: Rewriter, x: Tensor, rank: int) -> Tensor:
    """`x` with the leading axes that broadcasting would give it."""
    return reshaped(rewriter, x, (1,) * (rank - x.rank) + x.shape)

"""Rules that put the operators on images into their fastest form and order."""

from __future__ import annotations

import attrs

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import estimate, is_known_shape, is_known_to_be, is_open, structure
from armnn_cpuacc.kernels.frame import MOST_PLANES, PLANE_PIXELS
from armnn_cpuacc.lowering.convolution import wants_frame, window_of
from armnn_cpuacc.lowering.registry import needs_float32
from armnn_cpuacc.operators import Frame

_NO_PADS = ((0, 0), (0, 0))


def prepare_images(graph: Graph) -> Graph:
    return rewrite(
        graph, _interleave_planes, _convolve_before_enlarging, _frame_convolution, _pool_as_mean
    )


def framed(
    rewriter: Rewriter, x: Tensor, pads: tuple[tuple[int, int], ...], value: float = 0
) -> Tensor:
    """Pad an NHWC image with a stored value, in the same pass as the transpose that made it."""
    producer = rewriter.sole_producer(x, Frame)
    if producer and structure(producer.op) == Frame(_NO_PADS, planar=True):
        rewriter.absorb(producer)
        return rewriter.apply(Frame(pads, True, value), producer.inputs[0])
    return rewriter.apply(Frame(pads, False, value), x)


def _interleave_planes(node: Node, rewriter: Rewriter) -> Tensor | None:
    if node.op != ops.Transpose((0, 2, 3, 1)):
        return None
    _, _, width, channels = node.output.shape
    quantization = node.output.quantization
    if (
        is_open(channels)
        or channels > MOST_PLANES
        or estimate(width) < PLANE_PIXELS
        or (quantization and quantization.per_channel)
    ):
        return None
    return rewriter.apply(Frame(_NO_PADS, planar=True), *node.inputs)


def _frame_convolution(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, ops.Conv2d) or not wants_frame(node):
        return None
    is_line = is_known_shape((*node.inputs[0].shape[:2], *node.op.pads[0]), (1, 1, 0, 0))
    x = (_between_zeros if is_line else framed)(rewriter, node.inputs[0], node.op.pads)
    return rewriter.apply(attrs.evolve(node.op, padding=_NO_PADS), x, *node.inputs[1:])


def _between_zeros(rewriter: Rewriter, x: Tensor, pads: tuple[tuple[int, int], ...]) -> Tensor:
    """Pad a single row by a concatenation, so that its maker can write it straight into place."""
    zero = rewriter.constant(0, x.dtype)
    before, after = (
        []
        if is_known_to_be(width, 0)
        else [rewriter.apply(ops.Broadcast((1, 1, width, x.shape[3])), zero)]
        for width in pads[1]
    )
    return rewriter.apply(ops.Concat(2), *before, x, *after)


def _convolve_before_enlarging(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Resampling takes weighted means of pixels, so it commutes with a 1 x 1 convolution."""
    if not isinstance(node.op, ops.Conv2d) or needs_float32(node):
        return None
    resize = rewriter.sole_producer(node.inputs[0], ops.Resize)
    if not resize or not window_of(node).is_pointwise:
        return None
    if estimate(resize.output.size) < 2 * estimate(resize.inputs[0].size):
        return None
    rewriter.absorb(resize)
    linear = attrs.evolve(node.op, clamp=ops.UNBOUNDED)
    result = rewriter.apply(resize.op, rewriter.apply(linear, *resize.inputs, *node.inputs[1:]))
    return _clamped(rewriter, result, node.op.clamp)


def _pool_as_mean(node: Node, rewriter: Rewriter) -> Tensor | None:
    """A window that covers the image is a reduction, which is faster and can use the threads."""
    op = node.op
    if not isinstance(op, ops.Pool2d) or needs_float32(node) or window_of(node).is_padded:
        return None
    if not is_known_shape(op.window, node.inputs[0].shape[1:3]):
        return None
    kind = ops.ReduceKind.MAX if op.kind is ops.PoolKind.MAX else ops.ReduceKind.MEAN
    return _clamped(
        rewriter, rewriter.apply(ops.Reduce(kind, (1, 2), True), *node.inputs), op.clamp
    )


def _clamped(rewriter: Rewriter, x: Tensor, bounds: ops.Bounds) -> Tensor:
    return x if bounds == ops.UNBOUNDED else rewriter.apply(ops.Clamp(*bounds), x)

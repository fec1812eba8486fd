"""Resampling along one axis as a single pass, and of planar images where they lie."""

from __future__ import annotations

import numpy as np

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import is_known_shape, is_open
from armnn_cpuacc.lowering.registry import needs_float32
from armnn_cpuacc.operators import WeightedGather


def fuse_resampling(graph: Graph) -> Graph:
    return rewrite(graph, _weighted_gather, _resize_planes)


def _weighted_gather(node: Node, rewriter: Rewriter) -> Tensor | None:
    """The sum over the taps of gather(x, indices [taps, lookups]) * weights [taps, lookups]."""
    op = node.op
    if not isinstance(op, ops.Reduce) or op.kind is not ops.ReduceKind.SUM or needs_float32(node):
        return None
    product = rewriter.sole_producer(node.inputs[0], ops.Binary)
    if not product or product.op != ops.Binary(ops.BinaryKind.MUL):
        return None
    picked, weights = product.inputs
    gather = rewriter.sole_producer(picked, ops.Gather)
    if not gather or not isinstance(gather.op, ops.Gather) or op.axes != (gather.op.axis,):
        return None
    (x, indices), axis = gather.inputs, gather.op.axis
    spread = (*indices.shape, *[1] * (x.rank - 1 - axis))
    padding = (1,) * (weights.rank - len(spread))
    fits = is_known_shape(weights.shape, padding + spread) and weights.rank <= picked.rank
    if indices.rank != 2 or not fits:
        return None
    rewriter.absorb(gather, product)
    result = rewriter.apply(WeightedGather(axis, gather.op.wraps), x, indices, weights)
    return rewriter.apply(ops.Reshape(node.output.shape), result) if op.keep_dims else result


def _resize_planes(node: Node, rewriter: Rewriter) -> Tensor | None:
    """NCHW to NHWC and back again would take longer than the resizing between them."""
    if node.op != ops.Transpose((0, 3, 1, 2)):
        return None
    resize = rewriter.sole_producer(node.inputs[0], ops.Resize)
    turn = resize and rewriter.sole_producer(resize.inputs[0], ops.Transpose)
    if not resize or not turn or turn.op != ops.Transpose((0, 2, 3, 1)) or needs_float32(resize):
        return None
    op, (x,), shape = resize.op, turn.inputs, node.output.shape
    assert isinstance(op, ops.Resize)
    if is_open(*x.shape[2:], *shape[2:]):
        return None
    rewriter.absorb(turn, resize)
    # Single elements are slow to gather, so that is done while there are the fewest rows.
    for axis in (2, 3) if shape[2] < x.shape[2] else (3, 2):
        lower, upper, share = op.taps(x.shape[axis], shape[axis])
        if op.method is ops.ResizeMethod.NEAREST:
            x = rewriter.apply(ops.Gather(axis), x, rewriter.constant(lower))
        else:
            taps = np.stack([lower, upper]), np.stack([1 - share, share])
            x = rewriter.apply(WeightedGather(axis), x, *map(rewriter.constant, taps))
    return x

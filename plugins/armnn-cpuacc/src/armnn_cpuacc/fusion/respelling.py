"""Float layers that have no kernel of their own, spelt in those that do."""

from __future__ import annotations

import attrs

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn_cpuacc.lowering.registry import needs_float32


def respell(graph: Graph) -> Graph:
    return rewrite(graph, _pool_layers_then_depth, _repeat_channels)


def _pool_layers_then_depth(node: Node, rewriter: Rewriter) -> Tensor | None:
    """A box's maximum or mean is that of the maxima or means of its layers."""
    op = node.op
    if not isinstance(op, ops.Pool3d):
        return None
    (x,), (batch, _, height, width, channels) = node.inputs, node.output.shape
    depth, geometry = x.shape[1], (op.window[1:], op.strides[1:], op.pads[1:], op.dilations[1:])
    planar = ops.Pool2d(op.kind, *geometry, op.counts_padding)
    x = rewriter.apply(planar, rewriter.apply(ops.Reshape((batch * depth, *x.shape[2:])), x))
    deep = attrs.evolve(
        planar,
        window=(op.window[0], 1),
        strides=(op.strides[0], 1),
        padding=(op.pads[0], (0, 0)),
        dilations=(op.dilations[0], 1),
        clamp=op.clamp,
    )
    x = rewriter.apply(ops.Reshape((batch, depth, height * width, channels)), x)
    return rewriter.apply(ops.Reshape(node.output.shape), rewriter.apply(deep, x))


def _repeat_channels(node: Node, rewriter: Rewriter) -> Tensor | None:
    """With a copy of a channel for each of its filters, a convolution is plainly depthwise."""
    op = node.op
    if not isinstance(op, ops.Conv2d | ops.Conv3d) or needs_float32(node):
        return None
    x, weights, bias = node.inputs
    outputs, *_, inputs = weights.shape
    if inputs > 1 or op.groups == 1 or not 1 < outputs // op.groups < 8:
        return None
    copies = rewriter.constant([n * op.groups // outputs for n in range(outputs)], "int32")
    x = rewriter.apply(ops.Gather(x.rank - 1), x, copies)
    return rewriter.apply(attrs.evolve(op, groups=outputs), x, weights, bias)

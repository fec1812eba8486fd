"""Merges the first two layers of an inverted residual block, whose widest tensor lies between."""

from __future__ import annotations

import math
from functools import partial

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import is_open
from armnn_gpuacc.formulas import RESULT, Expression, clamped, substituted, tensors_in
from armnn_gpuacc.fusion.half_storage import stays_in_range
from armnn_gpuacc.launch import Target
from armnn_gpuacc.lowering.pooling import IMAGE_MEAN, is_image_mean
from armnn_gpuacc.lowering.products.expansion import PatchTiling
from armnn_gpuacc.lowering.products.nodes import is_depthwise, is_pointwise
from armnn_gpuacc.lowering.products.tile import Arithmetic
from armnn_gpuacc.lowering.products.window import FilterWindow
from armnn_gpuacc.operators import Block, ExpandedDepthwise

# The taps stay in registers, and the pointwise layer's steps are unrolled.
_LARGEST_FILTER_SIDE, _LARGEST_STRIDE, _MOST_DEPTH = 5, 2, 256


def fuse_expansions(graph: Graph, target: Target) -> Graph:
    """If a mean of the result follows, as in squeeze-and-excitation, most of that joins too."""
    if Arithmetic.best(target) is not Arithmetic.HALF:
        return graph
    averaged = {node.inputs[0] for node in graph.nodes if is_image_mean(node)}
    return rewrite(graph, partial(_merge_layers, target=target, averaged=averaged), _merge_mean)


def _convolution(node: Node | None) -> tuple[ops.Conv2d, Expression] | None:
    """A convolution of one image with constants, and what it does after adding its bias."""
    if not node or not (block := Block.of(node)) or not isinstance(block.core, ops.Conv2d):
        return None
    _, *constants = block.operands
    is_plain = len(constants) == 2 and not block.planar and not tensors_in(block.epilogue)
    if not is_plain or not all(x.is_constant for x in constants):
        return None
    activation = substituted(block.epilogue, {RESULT: clamped(RESULT, *block.core.clamp)})
    return (block.core, activation) if stays_in_range(activation, set()) else None


def _merge_layers(
    node: Node, rewriter: Rewriter, target: Target, averaged: set[Tensor]
) -> Tensor | None:
    if not (second := _convolution(node)):
        return None
    producer = rewriter.sole_producer(node.inputs[0])
    if not producer or not (first := _convolution(producer)):
        return None
    (pointwise, hidden), (depthwise, epilogue) = first, second
    (image, weights, _), (middle, taps, _) = producer.inputs, node.inputs
    if not (is_pointwise(pointwise, weights) and is_depthwise(depthwise, taps)):
        return None
    window = FilterWindow.of(depthwise, middle.shape, taps.shape, node.output.shape)
    if not _fits(window, image.shape[3], node.output.shape[3]):
        return None
    means = None
    if node.output in averaged:
        batch, _, _, channels = node.output.shape
        means = node.output.like(
            (batch, math.prod(PatchTiling.of(window, target).tiles), 1, channels)
        )
    rewriter.absorb(producer)
    op = ExpandedDepthwise(hidden, depthwise, epilogue, node.output.like(), means)
    result, *_ = rewriter.apply_many(op, *producer.inputs, *node.inputs[1:])
    return result


def _fits(window: FilterWindow, depth: int, channels: int) -> bool:
    return (
        not is_open(*window.image_shape[1:], depth)
        and window.dilations == (1, 1)
        and max(window.filter_size) <= _LARGEST_FILTER_SIDE
        and max(window.strides) <= _LARGEST_STRIDE
        and channels == window.image_shape[3]
        and channels % 2 == depth % Arithmetic.HALF.chunk == 0
        and depth <= _MOST_DEPTH
    )


def _merge_mean(node: Node, rewriter: Rewriter) -> Tensor | None:
    producer = rewriter.producer(node.inputs[0], ExpandedDepthwise) if is_image_mean(node) else None
    if not producer or len(producer.outputs) == 1:
        return None
    means = producer.outputs[1]
    return means if means.shape[1] == 1 else rewriter.apply(IMAGE_MEAN, means)

"""Rewrites that merge nodes into blocks, which saves launches and trips through memory."""

from __future__ import annotations

from functools import partial
from typing import cast

import attrs

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import ceil_div, estimate, is_known_shape
from armnn_gpuacc.formulas import RESULT, clamped, substituted, tensors_in
from armnn_gpuacc.fusion.chains import merge_chains
from armnn_gpuacc.fusion.expansion import fuse_expansions
from armnn_gpuacc.fusion.transformer import fuse_transformer
from armnn_gpuacc.launch import Target
from armnn_gpuacc.lowering.pooling import is_image_mean
from armnn_gpuacc.lowering.products import squeeze
from armnn_gpuacc.lowering.products.nodes import is_depthwise, is_pointwise, is_unpadded
from armnn_gpuacc.lowering.products.tile import Arithmetic
from armnn_gpuacc.operators import Block, is_float

# A depthwise convolution runs faster in its own kernel, so it is merged only where a launch costs
# more than that gains. Merged, it is repeated for each tile of columns, and its channels are taken
# in turn. The limits are where an H100 breaks even.
_MERGED_COLUMNS, _MERGED_PRODUCTS_PER_UNIT, _MERGED_CHUNKS = 32, 90_000, 160


def fuse(graph: Graph, target: Target) -> Graph:
    """Merge float nodes that these kernels can run together. Every node must have been accepted."""
    graph = rewrite(
        fuse_transformer(graph),
        partial(_merge_gate, target=target),
        _read_planar,
        partial(_merge_depthwise, target=target),
    )
    graph = fuse_expansions(merge_chains(graph), target)
    return rewrite(graph, partial(_merge_squeeze, target=target))


def _sole_block(tensor: Tensor, rewriter: Rewriter) -> tuple[Node, Block] | None:
    producer = rewriter.sole_producer(tensor)
    block = Block.of(producer) if producer else None
    return (producer, block) if producer and block else None


def planar_source(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Absorb the transpose before a convolution, and give its input, if that is worth while.

    A first layer's few channels are gathered one by one anyway, so they may as well be NCHW.
    """
    image = node.inputs[0]
    transpose = rewriter.sole_producer(image, ops.Transpose)
    if not transpose or transpose.op != ops.Transpose((0, 2, 3, 1)):
        return None
    if image.shape[3] > 4 or cast("ops.Conv2d", node.op).groups > 1:
        return None
    rewriter.absorb(transpose)
    return transpose.inputs[0]


def _read_planar(node: Node, rewriter: Rewriter) -> Tensor | None:
    if not isinstance(node.op, ops.Conv2d) or not Block.of(node):
        return None
    if not (image := planar_source(node, rewriter)):
        return None
    return Block(node.op, (image, *node.inputs[1:]), planar=True).add_to(rewriter, node.output)


def _pointwise(node: Node, target: Target) -> ops.Conv2d | None:
    """The node's operator, if it is a 1 x 1 convolution that stages whole chunks of channels."""
    op = node.op
    if not isinstance(op, ops.Conv2d) or not Block.of(node):
        return None
    weights, chunk = node.inputs[1], Arithmetic.best(target).chunk
    return op if is_pointwise(op, weights) and weights.shape[3] % chunk == 0 else None


def _merge_gate(node: Node, rewriter: Rewriter, target: Target) -> Tensor | None:
    """Squeeze-and-excitation's product is made as the next layer reads it."""
    op = _pointwise(node, target)
    product = op and rewriter.sole_producer(node.inputs[0], ops.Binary)
    if not product or product.op != ops.Binary(ops.BinaryKind.MUL):
        return None
    gate, image = sorted(product.inputs, key=lambda tensor: estimate(tensor.size))
    batch, _, _, channels = product.output.shape
    shapes = (*product.output.shape, batch, 1, 1, channels)
    are_floats = all(map(is_float, product.inputs))
    if not (is_known_shape(image.shape + gate.shape, shapes) and are_floats):
        return None
    if gate.is_constant or is_known_shape(gate.shape, image.shape):  # Cheaper in an epilogue.
        return None
    rewriter.absorb(product)
    return Block(op, (image, *node.inputs[1:], gate), gated=True).add_to(rewriter, node.output)


def _one_pixel_layer(node: Node) -> Block | None:
    """The node as a block, if it is a plain convolution from one pixel to one pixel."""
    if not (block := Block.of(node)) or not isinstance(block.core, ops.Conv2d):
        return None
    image, weights, *others = block.operands
    is_one_pixel = all(is_known_shape(x.shape[1:3], (1, 1)) for x in (image, weights, node.output))
    plain = block.core.groups == len(others) == 1 and is_unpadded(block.core)
    fits = is_one_pixel and weights.is_constant and not block.planar
    return block if plain and fits else None


def _merge_squeeze(node: Node, rewriter: Rewriter, target: Target) -> Tensor | None:
    """Squeeze-and-excitation's two small layers are one launch, with the mean if that fits too."""
    if not target.is_gpu or not (second := _one_pixel_layer(node)):
        return None
    middle, widening, last_bias = second.operands
    producer = rewriter.sole_producer(middle)
    if not producer or not (first := _one_pixel_layer(producer)):
        return None
    image, narrowing, bias = first.operands
    if tensors_in(first.epilogue) or middle in (last_bias, *tensors_in(second.epilogue)):
        return None
    if not squeeze.fits(image, narrowing, widening, target):
        return None
    rewriter.absorb(producer)
    mean = rewriter.sole_producer(image)
    if mean and is_image_mean(mean) and squeeze.fits(mean.inputs[0], narrowing, widening, target):
        rewriter.absorb(mean)
        image = mean.inputs[0]
    clamp = cast("ops.Conv2d", first.core).clamp
    hidden = substituted(first.epilogue, {RESULT: clamped(RESULT, *clamp)})
    operands = (image, widening, last_bias, narrowing, bias)
    return attrs.evolve(second, operands=operands, hidden=hidden).add_to(rewriter, node.output)


def _merge_depthwise(node: Node, rewriter: Rewriter, target: Target) -> Tensor | None:
    op = _pointwise(node, target) if target.is_gpu and not node.outputs[0].is_open else None
    if not (found := op and _sole_block(node.inputs[0], rewriter)):
        return None
    middle, weights, bias = node.inputs
    producer, first = found
    if not isinstance(first.core, ops.Conv2d) or not is_depthwise(first.core, first.operands[1]):
        return None
    image, taps, first_bias = first.operands
    channels = middle.shape[3]
    plain = first.epilogue == RESULT and first_bias.is_constant and image.shape[3] == channels
    tap_count = taps.size // channels
    products = middle.size * tap_count * ceil_div(weights.shape[0], _MERGED_COLUMNS)
    small = products <= _MERGED_PRODUCTS_PER_UNIT * target.compute_units and tap_count <= 25
    if not (plain and small and channels <= _MERGED_CHUNKS * Arithmetic.best(target).chunk):
        return None
    rewriter.absorb(producer)
    block = Block(op, (image, weights, bias, taps, first_bias), depthwise=first.core)
    return block.add_to(rewriter, node.output)

"""Running the first layers on a quarter of a large batch at a time.

They can then start when that quarter has reached the card, while the rest is on its way. The
slices and concatenations that this adds become views, so nothing is copied.
"""

from __future__ import annotations

import math

import attrs

from armnn import ops
from armnn.graph import Graph, Node, Tensor
from armnn.sizes import (
    at_least,
    estimate,
    is_open,
)
from armnn_gpuacc.device import upload
from armnn_gpuacc.device.upload import PIECES
from armnn_gpuacc.formulas import tensors_in
from armnn_gpuacc.launch import Target, is_multiple
from armnn_gpuacc.operators import Block, QuantizedBlock, RowPatches

_MOST_LAYERS = 16
_OUTPUTS_PER_BYTE = 6.5  # Layers make so many elements while a byte crosses the bus.
_LARGE_BATCH = 32  # What decides which layers are split, where the batch is open.
_PIXELS_PER_UNIT = 40  # With fewer in a part, a layer no longer fills the device.


def split_first_layers(graph: Graph, target: Target, alignment: int) -> Graph:
    source = max(graph.inputs, key=lambda tensor: estimate(tensor.nbytes), default=None)
    if not source or not _divides(source, alignment):
        return graph
    batch = source.shape[0]
    large_batch = _LARGE_BATCH if is_open(batch) else batch
    if large_batch < PIECES or large_batch * _image_bytes(source) < upload.LEAST_BYTES:
        return graph
    first, made = [], {source}
    for node in graph.nodes:
        follows = all(x in made or x.is_constant for x in node.inputs) and made & {*node.inputs}
        separable = follows and _is_per_image(node) and _divides(node.output, alignment)
        if separable and _fills_device(node, large_batch // PIECES, target):
            first.append(node)
            made.add(node.output)
        outputs = sum(math.prod(each.output.shape[1:]) for each in first)
        if len(first) == _MOST_LAYERS or outputs >= _OUTPUTS_PER_BYTE * _image_bytes(source):
            break
    if not first:
        return graph
    rest = [node for node in graph.nodes if node not in first]
    # A small batch is all in the last part, and the launches of the empty ones are left out.
    size = batch // PIECES * at_least(batch, large_batch * 3 // 4)
    counts = [size] * (PIECES - 1) + [batch - (PIECES - 1) * size]
    parts = [{x: x.like((count, *x.shape[1:])) for x in made} for count in counts]
    nodes = []
    for index, part in enumerate(parts):
        images = ops.Slice.along(0, slice(index * size, index * size + counts[index]), source.rank)
        nodes.append(attrs.evolve(first[0], op=images, inputs=(source,), outputs=(part[source],)))
        nodes += (attrs.evolve(x.substitute(part), outputs=(part[x.output],)) for x in first)
    needed = {*graph.outputs, *(tensor for node in rest for tensor in node.inputs)}
    for node in first:
        if node.output in needed:
            pieces = tuple(part[node.output] for part in parts)
            nodes.append(attrs.evolve(node, op=ops.Concat(0), inputs=pieces))
    return attrs.evolve(graph, nodes=(*nodes, *rest))


def _divides(tensor: Tensor, alignment: int) -> bool:
    """Whether it is a batch of images whose parts can be sub-tensors."""
    per_channel = tensor.quantization and tensor.quantization.per_channel
    if tensor.rank != 4 or per_channel or is_open(*tensor.shape[1:]):
        return False
    return is_multiple(tensor.shape[0] // PIECES * _image_bytes(tensor), alignment)


def _image_bytes(tensor: Tensor) -> int:
    return math.prod(tensor.shape[1:]) * tensor.dtype.itemsize


def _fills_device(node: Node, images: int, target: Target) -> bool:
    block = Block.of(node)
    if not isinstance(block.core if block else node.op, ops.Conv2d | ops.Pool2d | QuantizedBlock):
        return True
    return images * math.prod(node.output.shape[1:-1]) >= _PIXELS_PER_UNIT * target.compute_units


def _is_per_image(node: Node) -> bool:
    """Whether each image of the result comes from the same image of the inputs, and constants."""
    if block := Block.of(node):
        if not isinstance(block.core, ops.Conv2d | None):
            return False
        filters, others = block.operands[1:], tensors_in(block.epilogue)
    elif isinstance(node.op, ops.Conv2d | QuantizedBlock):
        filters, others = node.inputs[1:3], node.inputs[3:]
    elif isinstance(node.op, ops.Binary | ops.Quantize | ops.Cast | ops.Lookup | ops.Pool2d):
        filters, others = (), node.inputs
    elif isinstance(node.op, RowPatches):
        return True
    else:
        return isinstance(node.op, ops.Transpose) and node.op.axes[0] == 0
    spans_batch = any(x.is_constant and x.rank == 4 and x.shape[0] > 1 for x in others)
    return all(x.is_constant for x in filters) and not spans_batch

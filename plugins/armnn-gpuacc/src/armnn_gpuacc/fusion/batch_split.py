"""Running the first layers on half of a large batch at a time.

They can then start when that half has reached the card, while the rest is on its way. The
slices and concatenations that this adds become views, so nothing is copied. More parts would start
sooner, but their launches would be too short for the host to keep up.
"""

from __future__ import annotations

import math

import attrs

from armnn import ops
from armnn.graph import Graph, Node, Tensor
from armnn.sizes import at_least, estimate, is_open
from armnn_gpuacc.device import transfer
from armnn_gpuacc.formulas import tensors_in
from armnn_gpuacc.launch import Target, is_multiple
from armnn_gpuacc.operators import Block, ExpandedDepthwise, QuantizedBlock, RowPatches, Stem

_MOST_LAYERS = 16
_OUTPUTS_PER_BYTE = 8  # Layers make so many elements while a byte crosses the bus.
_LARGE_BATCH = 32  # What decides which layers are split, where the batch is open.
_ALIGNING_IMAGES = 4  # Parts of a multiple of these leave more tensors aligned.
_PIXELS_PER_UNIT = 40  # With fewer in a part, a layer no longer fills the device.


def split_first_layers(graph: Graph, target: Target, alignment: int) -> Graph:
    source = max(graph.inputs, key=lambda tensor: estimate(tensor.nbytes), default=None)
    if not source or not _divides(source, alignment):
        return graph
    batch = source.shape[0]
    large_batch = _LARGE_BATCH if is_open(batch) else batch
    if large_batch < 2 or large_batch * _image_bytes(source) < transfer.LEAST_BYTES:
        return graph
    first = _first_layers(graph, source, _half(large_batch), target)
    while not all(_divides(tensor, alignment) for tensor in _handed_on(graph, first)):
        first.pop()
    if not first:
        return graph
    made = [source, *(tensor for node in first for tensor in node.outputs)]
    # A small batch is all in the second part, and the launches of the empty first are left out.
    middle = _half(batch) * at_least(batch, large_batch * 3 // 4)
    spans = (0, middle), (middle, batch)
    parts = [{x: x.like((stop - start, *x.shape[1:])) for x in made} for start, stop in spans]
    nodes = []
    for span, part in zip(spans, parts, strict=True):
        images = ops.Slice.along(0, slice(*span), source.rank)
        nodes.append(attrs.evolve(first[0], op=images, inputs=(source,), outputs=(part[source],)))
        for node in first:
            outputs = tuple(part[tensor] for tensor in node.outputs)
            nodes.append(attrs.evolve(node.substitute(part), outputs=outputs))
    for tensor, node in _handed_on(graph, first).items():
        pieces = tuple(part[tensor] for part in parts)
        nodes.append(attrs.evolve(node, op=ops.Concat(0), inputs=pieces, outputs=(tensor,)))
    return attrs.evolve(graph, nodes=(*nodes, *(x for x in graph.nodes if x not in first)))


def _first_layers(graph: Graph, source: Tensor, images: int, target: Target) -> list[Node]:
    """Those that a part of so many images has time for while the next is on its way."""
    first, made = [], {source}
    for node in graph.nodes:
        follows = all(x in made or x.is_constant for x in node.inputs) and made & {*node.inputs}
        separable = follows and _is_per_image(node) and all(map(_is_batch, node.outputs))
        if separable and _fills_device(node, images, target):
            first.append(node)
            made.update(node.outputs)
        outputs = sum(math.prod(each.outputs[0].shape[1:]) for each in first)
        if len(first) == _MOST_LAYERS or outputs >= _OUTPUTS_PER_BYTE * _image_bytes(source):
            break
    return first


def _handed_on(graph: Graph, first: list[Node]) -> dict[Tensor, Node]:
    """What the first layers make for the rest, with its producer."""
    rest = (node for node in graph.nodes if node not in first)
    needed = {*graph.outputs, *(tensor for node in rest for tensor in node.inputs)}
    return {tensor: node for node in first for tensor in node.outputs if tensor in needed}


def _half(batch: int) -> int:
    """The images of the first part."""
    step = _ALIGNING_IMAGES if is_open(batch) or batch >= _LARGE_BATCH else 1
    return batch // (2 * step) * step


def _is_batch(tensor: Tensor) -> bool:
    per_channel = tensor.quantization and tensor.quantization.per_channel
    return tensor.rank == 4 and not per_channel and not is_open(*tensor.shape[1:])


def _divides(tensor: Tensor, alignment: int) -> bool:
    """Whether it is a batch of images whose parts can be sub-tensors."""
    if not _is_batch(tensor):
        return False
    return is_multiple(_half(tensor.shape[0]) * _image_bytes(tensor), alignment)


def _image_bytes(tensor: Tensor) -> int:
    return math.prod(tensor.shape[1:]) * tensor.dtype.itemsize


def _fills_device(node: Node, images: int, target: Target) -> bool:
    block = Block.of(node)
    if block and block.hidden is not None:  # It takes as long as its one work-group for each image.
        return True
    layers = ops.Conv2d | ops.Pool2d | QuantizedBlock | ExpandedDepthwise
    if not isinstance(block.core if block else node.op, layers):
        return True
    return (
        images * math.prod(node.outputs[0].shape[1:-1]) >= _PIXELS_PER_UNIT * target.compute_units
    )


def _is_per_image(node: Node) -> bool:
    """Whether each image of the result comes from the same image of the inputs, and constants."""
    if block := Block.of(node):
        if not isinstance(block.core, ops.Conv2d | None):
            return False
        filters, others = block.operands[1:], tensors_in(block.epilogue)
        if block.gated:
            filters = filters[:-1]
    elif isinstance(node.op, ops.Conv2d | QuantizedBlock):
        filters, others = node.inputs[1:3], node.inputs[3:]
    elif isinstance(node.op, ops.Binary | ops.Quantize | ops.Cast | ops.Lookup | ops.Pool2d):
        filters, others = (), node.inputs
    elif isinstance(node.op, Stem):
        return _is_per_image(node.op.member(node))
    elif isinstance(node.op, RowPatches | ExpandedDepthwise):
        return True
    else:
        return isinstance(node.op, ops.Transpose) and node.op.axes[0] == 0
    spans_batch = any(x.is_constant and x.rank == 4 and x.shape[0] > 1 for x in others)
    return all(x.is_constant for x in filters) and not spans_batch

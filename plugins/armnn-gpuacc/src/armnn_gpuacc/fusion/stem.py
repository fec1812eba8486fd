"""Merges into a first convolution the quantisation before it and the maximum pool after it."""

from __future__ import annotations

from functools import partial

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import is_open
from armnn_gpuacc.launch import Target
from armnn_gpuacc.lowering import variants
from armnn_gpuacc.lowering.products import stem
from armnn_gpuacc.lowering.quantized.bytes import has_usual_scale
from armnn_gpuacc.operators import Fused, QuantizedBlock, Stem

_LARGEST_POOL_SIDE = 3


def fuse_stem(graph: Graph, target: Target) -> Graph:
    return rewrite(graph, partial(_quantize, target=target), partial(_pool, target=target))


def is_stem(node: Node, target: Target) -> bool:
    """Whether kernels/stem.cl can run the node."""
    may_be = target.ptx and isinstance(node.op, ops.Conv2d | Fused | QuantizedBlock | Stem)
    return may_be and stem.NAME in variants(node, target).ways


def _quantize(node: Node, rewriter: Rewriter, target: Target) -> Tensor | None:
    if not isinstance(node.op, ops.Conv2d | QuantizedBlock):
        return None
    before = rewriter.sole_producer(node.inputs[0], ops.Quantize)
    if not before or not isinstance(before.op, ops.Quantize) or not is_stem(node, target):
        return None
    (floats,) = before.inputs
    if floats.dtype != np.float32 or before.op.rounding is not ops.Rounding.FLOAT:
        return None
    if not has_usual_scale(before.output):
        return None
    rewriter.absorb(before)
    op = attrs.evolve(Stem.of(node), stored=before.output.like())
    return rewriter.apply(op, floats, *node.inputs[1:])


def _pool(node: Node, rewriter: Rewriter, target: Target) -> Tensor | None:
    if not isinstance(pool := node.op, ops.Pool2d) or not _is_small_maximum(pool):
        return None
    layer = rewriter.sole_producer(node.inputs[0])
    if not layer or not is_stem(layer, target) or layer.output.dtype.itemsize > 2:
        return None
    if Stem.of(layer).pool:
        return None
    op = attrs.evolve(Stem.of(layer), pool=pool, output=node.output.like())
    if not is_stem(Node(op, layer.inputs, node.outputs), target):
        return None
    rewriter.absorb(layer)
    return rewriter.apply(op, *layer.inputs)


def _is_small_maximum(pool: ops.Pool2d) -> bool:
    """Each of its windows must hold a pixel of the image."""
    pads = [size for pair in pool.pads for size in pair]
    return (
        (pool.kind, pool.dilations, pool.clamp) == (ops.PoolKind.MAX, (1, 1), ops.UNBOUNDED)
        and not is_open(*pool.window, *pads)
        and max(*pool.window, *pool.strides) <= _LARGEST_POOL_SIDE
        and max(pads) < min(pool.window)
    )

"""Gives a convolution of few channels an image that it can read in whole chunks.

Otherwise each work-group gathers each element of each window by itself.
"""

from __future__ import annotations

from functools import partial

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Array, Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import round_up
from armnn_gpuacc.fusion.blocks import planar_source
from armnn_gpuacc.fusion.stem import is_stem
from armnn_gpuacc.launch import Target, packed
from armnn_gpuacc.lowering.products.tile import Arithmetic
from armnn_gpuacc.lowering.quantized.products import is_byte_product
from armnn_gpuacc.lowering.registry import MOST_ELEMENTS
from armnn_gpuacc.operators import Block, RowPatches

_MOST_CHANNELS = 3
_LEAST_DEPTH = 64  # A smaller window is gathered sooner than another kernel runs.


def unfold_rows(graph: Graph, target: Target) -> Graph:
    return rewrite(graph, partial(_unfold, target=target)) if target.is_gpu else graph


def _unfold(node: Node, rewriter: Rewriter, target: Target) -> Tensor | None:
    op = node.op
    if not isinstance(op, ops.Conv2d) or not (Block.of(node) or is_byte_product(node)):
        return None
    image, weights, bias = node.inputs
    outputs, height, taps, channels = weights.shape
    is_narrow = op.groups == 1 and channels <= _MOST_CHANNELS and weights.is_constant
    if not is_narrow or height * taps * channels < _LEAST_DEPTH or is_stem(node, target):
        return None
    arithmetic = Arithmetic.BYTES if image.quantization else Arithmetic.best(target)
    length = round_up(taps * channels, arithmetic.chunk)
    patches = image.like((*image.shape[:2], node.output.shape[2], length))
    if patches.nbytes > min(MOST_ELEMENTS // 2, target.largest_buffer):
        return None

    def pack(values: Array) -> Array:
        rows = values.reshape(outputs, height, 1, -1)
        return np.pad(rows, ((0, 0), (0, 0), (0, 0), (0, length - taps * channels)))

    rows = packed("filter rows", (outputs, height, 1, length), weights.dtype, pack, weights)
    rows = attrs.evolve(rows, quantization=weights.quantization)
    planar = planar_source(node, rewriter)
    along_rows = taps, op.strides[1], op.dilations[1], op.pads[1][0]
    unfolded = rewriter.apply(RowPatches(*along_rows, bool(planar), patches), planar or image)
    down_columns = attrs.evolve(
        op, padding=(op.pads[0], (0, 0)), strides=(op.strides[0], 1), dilations=(op.dilations[0], 1)
    )
    return rewriter.apply(down_columns, unfolded, rows, bias, quantization=node.output.quantization)

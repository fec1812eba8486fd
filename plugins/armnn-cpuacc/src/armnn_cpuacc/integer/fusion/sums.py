"""Sums of bytes that the model spells in wider types."""

from __future__ import annotations

import math

import numpy as np

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn.sizes import is_open
from armnn_cpuacc.integer.bias import EXACT_DEPTH, MOST_BYTES
from armnn_cpuacc.integer.lowering.sums import ByteSum

_BYTES = (np.int8, np.uint8)


def respell_sums(graph: Graph) -> Graph:
    return rewrite(graph, _short_product_in_floats, _mean_of_bytes)


def _short_product_in_floats(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Floats multiply twice as fast as 32-bit integers."""
    if not isinstance(node.op, ops.MatMul) or node.output.dtype != np.int32:
        return None
    depth = node.inputs[0].shape[-1]
    if is_open(depth) or depth > EXACT_DEPTH:
        return None
    if not all(_is_byte_or_difference(x, rewriter) for x in node.inputs):
        return None
    floats = (rewriter.apply(ops.Cast(np.float32), x) for x in node.inputs)
    return rewriter.apply(ops.Cast(np.int32), rewriter.apply(node.op, *floats))


def _is_byte_or_difference(x: Tensor, rewriter: Rewriter) -> bool:
    """Whether it surely lies between -255 and 255."""
    difference = rewriter.producer(x, ops.Binary)
    if not difference or difference.op != ops.Binary(ops.BinaryKind.SUB):
        return max(map(abs, _range(x, rewriter))) <= 255
    (low, high), (least, most) = (_range(each, rewriter) for each in difference.inputs)
    return max(high - least, most - low) <= 255


def _range(x: Tensor, rewriter: Rewriter) -> tuple[int, int]:
    if x.is_constant:
        return int(x.value.min()), int(x.value.max())
    while reshape := rewriter.producer(x, ops.Reshape):
        (x,) = reshape.inputs
    cast = rewriter.producer(x, ops.Cast)
    limits = np.iinfo(cast.inputs[0].dtype if cast and cast.inputs[0].dtype in _BYTES else x.dtype)
    return limits.min, limits.max


def _mean_of_bytes(node: Node, rewriter: Rewriter) -> Tensor | None:
    """Dequantising after the sum saves a pass, and four times the memory."""
    op = node.op
    if not isinstance(op, ops.Reduce) or op.kind is not ops.ReduceKind.MEAN or not op.axes:
        return None
    dequantize = rewriter.sole_producer(node.inputs[0], ops.Dequantize)
    if not dequantize or not isinstance(dequantize.op, ops.Dequantize):
        return None
    (x,), quantization = dequantize.inputs, dequantize.op.quantization
    assert quantization
    first, stop = op.axes[0], op.axes[-1] + 1
    count = math.prod(x.shape[first:stop])
    is_simple = x.dtype in _BYTES and not quantization.per_channel and stop - first == len(op.axes)
    if not is_simple or is_open(count) or count > MOST_BYTES:
        return None
    rewriter.absorb(dequantize)
    sums = rewriter.apply(ByteSum(first, stop, node.output.shape), x)
    zeros = rewriter.constant(count * quantization.zero_point, np.int64)
    steps = rewriter.apply(ops.Cast(np.int64), sums)
    steps = rewriter.apply(ops.Binary(ops.BinaryKind.SUB), steps, zeros)
    real = rewriter.apply(ops.Cast(np.float32), steps)
    scale = rewriter.constant(quantization.scale / count, np.float32)
    return rewriter.apply(ops.Binary(ops.BinaryKind.MUL), real, scale)

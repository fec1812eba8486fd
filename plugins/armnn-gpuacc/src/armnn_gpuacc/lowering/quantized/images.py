"""Pooling and resizing of the stored integers, for an input and an output on one scale."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Node
from armnn_gpuacc.launch import Launch, Target
from armnn_gpuacc.lowering import pooling, resize
from armnn_gpuacc.lowering.quantized.constants import shares_one_scale
from armnn_gpuacc.lowering.registry import decline_if, lowers

_RESCALES = "its input and its output are on different scales"


@lowers(ops.Pool2d, ops.Pool3d, plain=False, quantized=True)
def pool(op: ops.Pool2d | ops.Pool3d, node: Node, target: Target) -> Iterator[Launch]:
    decline_if(not shares_one_scale(node), _RESCALES)
    decline_if(op.counts_padding, "it does not count the padding of quantised images")
    yield pooling.pool_launch(op, node, fixed_point.bounds(node.output, op.clamp), target)


@lowers(ops.Resize, plain=False, quantized=True)
def resample(op: ops.Resize, node: Node, target: Target) -> Iterator[Launch]:
    decline_if(not shares_one_scale(node), _RESCALES)
    if op.method is ops.ResizeMethod.NEAREST:
        yield from resize.resize(op, node, target)
        return
    taps = fixed_point.bilinear_taps
    if node.output.dtype == np.uint8:
        yield resize.bilinear(node, taps, {"Total": "float", "ONE": 1, "TRUNCATES": True}, target)
    else:
        yield resize.bilinear(node, taps, {"Total": "long", "ONE": 1024}, target)

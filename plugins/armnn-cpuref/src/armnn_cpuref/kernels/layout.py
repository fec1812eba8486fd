"""Operators that move elements without computing."""

from typing import Any, cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.registry import if_rescaled, kernel, never


@kernel(ops.Sizes, declines=never)
def sizes(node: Node) -> Array:
    return np.array(cast(ops.Sizes, node.op).values, node.output.dtype)


@kernel(ops.Arange)
def arange(node: Node) -> Array:
    return np.arange(cast(ops.Arange, node.op).count)


@kernel(ops.Reshape, declines=never)
def reshape(node: Node, x: Array) -> Array:
    return x.reshape(node.output.shape)


@kernel(ops.Transpose, declines=never)
def transpose(node: Node, x: Array) -> Array:
    return x.transpose(cast(ops.Transpose, node.op).axes)


@kernel(ops.Broadcast, declines=never)
def broadcast(node: Node, x: Array) -> Array:
    return np.broadcast_to(x, node.output.shape)


@kernel(ops.Slice, declines=never)
def take_slice(node: Node, x: Array) -> Array:
    return x[cast(ops.Slice, node.op).slices]


@kernel(ops.Concat, declines=if_rescaled)
def concat(node: Node, *parts: Array) -> Array:
    return np.concatenate(parts, cast(ops.Concat, node.op).axis)


@kernel(ops.Pad, declines=never)
def pad(node: Node, x: Array) -> Array:
    op = cast(ops.Pad, node.op)
    if x.ndim == 0:
        return x
    if op.mode is not ops.PadMode.CONSTANT:
        return np.asarray(np.pad(x, op.widths, cast(Any, op.mode.value)))
    value = op.value
    if quantization := node.output.quantization:
        steps = np.rint(value / quantization.scale) if value else 0
        limits = np.iinfo(x.dtype)
        value = np.clip(steps + quantization.zero_point, limits.min, limits.max)
    return np.pad(x, op.widths, constant_values=np.asarray(value).astype(x.dtype))

"""Resampling images, one axis at a time."""

from typing import cast

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.registry import if_quantized, kernel


def _if_blending_quantized(node: Node) -> str | None:
    blends = cast(ops.Resize, node.op).method is ops.ResizeMethod.BILINEAR
    return if_quantized(node) if blends else None


@kernel(ops.Resize, declines=_if_blending_quantized)
def resize(node: Node, x: Array) -> Array:
    op = cast(ops.Resize, node.op)
    for axis, size in enumerate(op.size, 1):
        lower, upper, fraction = op.taps(x.shape[axis], size)
        if op.method is ops.ResizeMethod.NEAREST:
            x = x.take(lower, axis)
        else:
            weight = fraction.reshape(size, *[1] * (3 - axis))
            x = x.take(lower, axis) * (1 - weight) + x.take(upper, axis) * weight
    return x

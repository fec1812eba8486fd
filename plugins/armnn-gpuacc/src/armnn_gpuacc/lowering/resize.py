"""Resampling images, from tables of where each row and column comes from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_gpuacc.launch import Divisor, Launch, Target, computed, is_multiple
from armnn_gpuacc.lowering.layout import remap
from armnn_gpuacc.lowering.registry import lowers
from armnn_gpuacc.lowering.source import Kernel


@lowers(ops.Resize)
def resize(op: ops.Resize, node: Node, target: Target) -> Iterator[Launch]:
    (x,) = node.inputs

    def nearest(old_size: int, new_size: int) -> Array:
        return op.taps(old_size, new_size)[0]

    def taps(node: Node, axis: int) -> tuple[Array, Array, Array]:
        return op.taps(node.inputs[0].shape[axis], node.output.shape[axis])

    if op.method is ops.ResizeMethod.NEAREST:
        yield remap(x, nearest, dict(enumerate(op.size, 1)), node.output, target)
    else:
        yield bilinear(node, taps, {"Total": "float", "ONE": 1}, target)


def bilinear(
    node: Node,
    taps: Callable[[Node, int], Sequence[Array]],
    defines: Mapping[str, object],
    target: Target,
) -> Launch:
    """`taps` gives, along axis 1 or 2, both sources and the second one's weight."""
    (x,), output = node.inputs, node.output

    def sources(node: Node) -> Array:
        return np.concatenate([np.stack(taps(node, axis)[:2], 1) for axis in (1, 2)])

    def fractions(node: Node) -> Array:
        return np.concatenate([taps(node, axis)[2] for axis in (1, 2)])

    width = 4 if is_multiple(x.shape[3], 4) else 1
    reads = {
        "x": x,
        "sources": computed(np.int32, sources, node),
        "fractions": computed(np.float32 if defines["ONE"] == 1 else np.int32, fractions, node),
    }
    sizes = {
        "items": output.size // width,
        "pixel_items": Divisor(x.shape[3] // width),
        "out_height": Divisor(output.shape[1]),
        "out_width": Divisor(output.shape[2]),
        **dict(zip(("height", "width", "channels"), x.shape[1:], strict=True)),
    }
    kernel = Kernel("resize", reads, {"out": output}, sizes, defines, width=width)
    return kernel.over(output.size // width, target)

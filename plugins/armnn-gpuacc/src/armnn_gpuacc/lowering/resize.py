"""Resampling images, from tables of where each row and column comes from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_gpuacc.launch import Divisor, Launch, Target
from armnn_gpuacc.lowering.layout import remap
from armnn_gpuacc.lowering.registry import lowers
from armnn_gpuacc.lowering.source import Kernel, constant


@lowers(ops.Resize)
def resize(op: ops.Resize, node: Node, target: Target) -> Iterator[Launch]:
    (x,) = node.inputs
    rows, columns = map(op.taps, x.shape[1:3], op.size)
    if op.method is ops.ResizeMethod.NEAREST:
        sources = (np.arange(x.shape[0]), rows[0], columns[0], np.arange(x.shape[3]))
        yield remap(x, sources, node.output, target)
    else:
        yield bilinear(node, (rows, columns), {"Total": "float", "ONE": 1}, target)


def bilinear(
    node: Node, taps: Sequence[Sequence[Array]], defines: Mapping[str, object], target: Target
) -> Launch:
    """`taps` has, for the rows and for the columns, both sources and the second one's weight."""
    (x,), output = node.inputs, node.output
    lower, upper, fractions = map(np.concatenate, zip(*taps, strict=True))
    width = 4 if x.shape[3] % 4 == 0 else 1
    reads = {
        "x": x,
        "sources": constant(np.stack([lower, upper], 1), np.int32),
        "fractions": constant(fractions, np.float32 if defines["ONE"] == 1 else np.int32),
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

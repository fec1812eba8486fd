"""The sizes that kernels/window.h reads."""

from __future__ import annotations

from typing import Any

from armnn import ops
from armnn.graph import Node, Shape
from armnn.sizes import maximum
from armnn_gpuacc.launch import Divisor
from armnn_gpuacc.lowering.registry import decline_if

Windowed = ops.Conv2d | ops.Conv3d | ops.TransposeConv2d | ops.Pool2d | ops.Pool3d

_FARTHEST = 2**30


def window_sizes(op: Windowed, node: Node, window: Shape, width: int) -> dict[str, Any]:
    """For work-items that each make `width` channels of one output pixel."""
    x, output = node.inputs[0], node.output
    pads = op.crops if isinstance(op, ops.TransposeConv2d) else op.pads
    reach = maximum(*op.strides, *op.dilations, *(maximum(x, -x) for pair in pads for x in pair))
    decline_if(reach * maximum(2, *window) > _FARTHEST, "its window reaches too far")

    def in_3d(values: Shape, flat: int = 1) -> Shape:
        return (flat,) * (3 - len(values)) + tuple(values)

    return {
        "items": output.size // width,
        "pixel_items": Divisor(output.shape[-1] // width),
        "channels": x.shape[-1],
        "in_size": in_3d(x.shape[1:-1]),
        "out_size": tuple(map(Divisor, in_3d(output.shape[1:-1]))),
        "window": in_3d(window),
        "strides": in_3d(op.strides),
        "dilations": in_3d(op.dilations),
        "pads": in_3d(tuple(before for before, _ in pads), 0),
    }

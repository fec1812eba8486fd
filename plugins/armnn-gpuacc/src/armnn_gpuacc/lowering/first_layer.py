"""The operators that fusion makes of a network's first layers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import cast

from armnn.graph import Node, dense_strides
from armnn_gpuacc.launch import Divisor, Launch, Target, Variants
from armnn_gpuacc.lowering.products.nodes import kernel_for
from armnn_gpuacc.lowering.products.stem import StemConvolution
from armnn_gpuacc.lowering.quantized.products import byte_product
from armnn_gpuacc.lowering.registry import lowers
from armnn_gpuacc.lowering.source import Kernel
from armnn_gpuacc.operators import RowPatches, Stem


@lowers(Stem, quantized=True)
def stem(op: Stem, node: Node, target: Target) -> Variants:
    layer = op.member(node)
    if layer.output.quantization:
        direct = byte_product(layer, target)
    else:
        direct = cast("StemConvolution", kernel_for(layer, target)).direct
    floats = node.inputs[0] if op.stored else None
    return StemConvolution(direct, node.output, op.pool, floats).variants(target)


@lowers(RowPatches, quantized=True)
def row_patches(op: RowPatches, node: Node, target: Target) -> Iterator[Launch]:
    (x,), output = node.inputs, node.output
    axes = (0, 2, 3, 1) if op.planar else range(4)
    _, height, width, channels = (x.shape[axis] for axis in axes)
    strides = (dense_strides(x.shape)[axis] for axis in axes)
    vector = math.gcd(output.shape[3], 8)
    sizes = {
        "items": output.size // vector,
        "vectors": Divisor(output.shape[3] // vector),
        "out_width": Divisor(output.shape[2]),
        "height": Divisor(height),
        "width": width,
        **dict(
            zip(("image_stride", "y_stride", "x_stride", "channel_stride"), strides, strict=True)
        ),
        "taps": op.taps,
        "stride": op.stride,
        "dilation": op.dilation,
        "padding_before": op.padding_before,
        "zero": int(x.quantization.zero_point) if x.quantization else 0,
    }
    defines = {"CHANNELS": channels}
    kernel = Kernel("row_patches", {"x": x}, {"out": output}, sizes, defines, width=vector)
    yield kernel.over(output.size // vector, target)

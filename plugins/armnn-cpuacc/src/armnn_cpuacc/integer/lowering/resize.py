"""Quantised bilinear resizing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Node
from armnn.sizes import at_least, is_open, minimum
from armnn_cpuacc.integer.kernels.resize import (
    TAP_BYTES,
    AxisParameters,
    BilinearParameters,
    BilinearVariant,
    resize_rows,
    work_out_taps,
)
from armnn_cpuacc.integer.lowering.checks import needs_one_scale
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import INTEGER, Stage, Strip, lowers_in_strips, needs_same_scale
from armnn_cpuacc.native.program import Address

_EXACT_WEIGHT = 2**-7  # With multiples of this, no float32 product or sum of bytes is rounded.


def _declines(node: Node) -> str:
    quantization = node.output.quantization
    is_wide = node.output.dtype == np.int16 and quantization and not quantization.per_channel
    return needs_same_scale(node) if is_wide else needs_one_scale(node)


@lowers_in_strips(ops.Resize, priority=INTEGER, declines=_declines, strided=True)
def _bilinear(layer: Layer) -> Stage:
    (x,), source = layer.inputs, layer.view(layer.inputs[0])
    is_loose = layer.context.config().fast_math
    in_floats = x.dtype == np.uint8 and not is_loose and not _has_exact_weights(layer.node)
    channels = x.shape[3]
    variant = BilinearVariant(x.dtype.name, int(minimum(target().lanes, channels)), in_floats)
    rows, columns = (_taps(layer, variant, source, axis) for axis in (1, 2))

    def stage(strip: Strip) -> Sequence[Call]:
        result = strip.result
        parameters = BilinearParameters(
            channels,
            source.address,
            source.strides[0],
            rows,
            columns,
            result.address,
            *result.image_strides,
            *result.image_size,
        )
        units, cycles = result.shape[0] * result.shape[1], 6 * result.size // variant.lanes
        return [resize_rows(variant, parameters, units=units, cycles=cycles).part(strip.rows)]

    return stage


def _has_exact_weights(node: Node) -> bool:
    if is_open(*node.inputs[0].shape[1:3], *node.output.shape[1:3]):
        return False
    return not any((fixed_point.bilinear_taps(node, a)[2] % _EXACT_WEIGHT).any() for a in (1, 2))


def _taps(layer: Layer, variant: BilinearVariant, source: View, axis: int) -> Address:
    """Have the taps along an axis worked out before the layer runs, and return where they lie."""
    op, size = layer.op, layer.outputs[0].shape[axis]
    taps = layer.scratch((size, TAP_BYTES), 1).address
    ends = at_least(size, 2) if op.align_corners else 0
    parameters = AxisParameters(
        taps, source.strides[axis], source.shape[axis], size, ends, op.half_pixel_centers
    )
    layer.prelude.append(work_out_taps(variant, parameters, units=1, cycles=0))
    return taps

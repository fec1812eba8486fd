"""Quantised bilinear resizing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Array
from armnn_cpuacc.integer.kernels.resize import (
    WEIGHT_BITS,
    ResizeParameters,
    ResizeVariant,
    resize_rows,
)
from armnn_cpuacc.integer.lowering.checks import needs_one_scale
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Stage, Strip, lowers_in_strips

_EXACT_WEIGHT = 2**-7  # With multiples of this, no float32 product or sum of bytes is rounded.


@lowers_in_strips(ops.Resize, declines=needs_one_scale, strided=True)
def _bilinear(layer: Layer) -> Stage:
    (x,), source = layer.inputs, layer.view(layer.inputs[0])
    (*rows, down), (*columns, across) = (fixed_point.bilinear_taps(layer.node, a) for a in (1, 2))
    in_floats = x.dtype == np.uint8
    is_exact = in_floats and not (np.append(down, across) % _EXACT_WEIGHT).any()
    if is_exact or (in_floats and layer.context.config().fast_math):
        in_floats, down, across = False, *(np.rint(w * 2**WEIGHT_BITS) for w in (down, across))
    channels = x.shape[3]
    variant = ResizeVariant(x.dtype.name, min(target().lanes, channels), in_floats)
    row_offsets, runs = np.column_stack(rows) * source.strides[1], _runs(columns, source.strides[2])
    down, across = (weights.astype(variant.weight_type) for weights in (down, across))

    def stage(strip: Strip) -> Sequence[Call]:
        result = strip.result
        parameters = ResizeParameters(
            channels,
            source.address,
            source.strides[0],
            row_offsets,
            down,
            len(runs),
            runs,
            across,
            result.address,
            *result.image_strides,
            result.shape[1],
        )
        units, cycles = result.shape[0] * result.shape[1], 6 * result.size / variant.lanes
        return [resize_rows(variant, parameters, units=units, cycles=cycles).part(strip.rows)]

    return stage


def _runs(columns: Sequence[Array], pixel_bytes: int) -> Array:
    offsets = np.column_stack(columns) * pixel_bytes
    stops = 1 + np.flatnonzero(np.diff(offsets, axis=0, append=-1).any(1))
    return np.column_stack([offsets[stops - 1], stops])

"""Pooling and resizing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Node
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels import regions
from armnn_cpuacc.kernels.pooling import pool
from armnn_cpuacc.kernels.resize import TAP_WORDS, resize, tap_table
from armnn_cpuacc.lowering.convolution import window_of
from armnn_cpuacc.lowering.indexing import out_of_range
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import (
    Reading,
    Stage,
    Strip,
    lowers,
    lowers_in_strips,
    needs_float,
    no_kernel,
)


@lowers_in_strips(
    ops.Pool2d,
    declines=needs_float,
    finishes=True,
    strided=True,
    takes_halves=True,
    reads=lambda node: Reading(window_of(node), takes_ring=True),
)
def _pool(layer: Layer) -> Stage:
    op, window, epilogue = layer.op, window_of(layer.node), layer.epilogue()
    kind = "max" if op.kind is ops.PoolKind.MAX else "sum"

    def stage(strip: Strip) -> Sequence[Call]:
        views = strip.source, strip.result
        call = pool(kind, *views, window, op.counts_padding, epilogue, strip.ring)
        return [call.part(strip.rows)]

    return stage


def _declines_resize(node: Node) -> str:
    assert isinstance(node.op, ops.Resize)
    only_moves = node.inputs[0].quantization == node.output.quantization
    return "" if node.op.method is ops.ResizeMethod.NEAREST and only_moves else needs_float(node)


@lowers_in_strips(
    ops.Resize, declines=_declines_resize, finishes=True, strided=True, takes_halves=True
)
def _resize(layer: Layer) -> Stage:
    op, source, epilogue = layer.op, layer.view(layer.inputs[0]), layer.epilogue()
    tables = [layer.scratch((size, TAP_WORDS), 8) for size in op.size]
    for axis, table in enumerate(tables, 1):
        layer.prelude.append(tap_table(op, source.shape[axis], source.strides[axis], table))
    bilinear = op.method is ops.ResizeMethod.BILINEAR
    return lambda strip: [resize(source, strip.result, tables, bilinear, epilogue).part(strip.rows)]


def _declines_regions(node: Node) -> str:
    x = node.inputs[0]
    return "" if x.dtype == np.float32 else no_kernel(node, x.dtype)


@lowers(ops.RoiAlign, declines=_declines_regions, takes_empty=True)
def _roi_align(layer: Layer) -> Sequence[Call]:
    op, (source, boxes, which), result = layer.op, map(layer.view, layer.inputs), layer.result
    parameters = regions.RegionParameters(
        source.address,
        source.shape[0],
        *source.image_size,
        source.shape[3],
        boxes.address,
        which.address,
        result.address,
        *result.image_size,
        op.samples,
        out_of_range(layer, source.shape[:1]),
        layer.fault(op.TOO_LARGE),
    )
    variant = regions.RegionVariant(op.kind is ops.PoolKind.MAX, 4 * target().lanes)
    return [regions.pool_regions(variant, parameters, units=which.size, cycles=2 * result.size)]

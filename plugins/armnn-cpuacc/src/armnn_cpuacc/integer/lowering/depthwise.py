"""Quantised depthwise convolution."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from armnn import ops
from armnn.fixed_point import zero_point_of
from armnn.graph import Node
from armnn.sizes import ceil_div, is_known_to_be, is_open, maximum
from armnn_cpuacc.integer.kernels import depthwise
from armnn_cpuacc.integer.kernels.depthwise import BandParameters, BandVariant
from armnn_cpuacc.integer.lowering.checks import declines_product
from armnn_cpuacc.integer.weights import as_terms, count_terms, packed, rescaling_of
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.lowering.convolution import window_of
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import INTEGER, Reading, Stage, Strip, lowers, lowers_in_strips

_MOST_TAPS = 81  # They are all unrolled.


def _declines(node: Node) -> str:
    _, *size, inputs = node.inputs[1].shape
    is_depthwise = inputs == 1 < node.inputs[0].shape[3] and math.prod(size) <= _MOST_TAPS
    return declines_product(node) if is_depthwise else "not depthwise"


def _is_plain(node: Node) -> bool:
    one_each = node.inputs[0].shape[3] == node.output.shape[3]
    return one_each and window_of(node).dilations == (1, 1)


class _Convolver:
    """Makes the calls of one layer, for windows without dilation."""

    def __init__(self, layer: Layer) -> None:
        x, weights, _ = layer.inputs
        window = window_of(layer.node)
        rescaling = rescaling_of(layer)
        terms = count_terms(layer, weights)
        channels = weights.shape[0]
        self._layer, self._zero_point = layer, zero_point_of(x)
        self._variant = BandVariant(
            window.size,
            window.strides,
            min(channels, depthwise.group_lanes()),
            x.dtype.name,
            terms,
            rescaling.form,
        )
        lanes = depthwise.lane_channels(channels)
        self._tables = rescaling.tables(lanes.reshape(len(lanes), depthwise.group_registers(), -1))
        self._weights = packed(
            layer,
            ("depthwise", window.strides),
            lambda values: depthwise.pack(as_terms(values[..., 0], terms), window.strides),
            weights,
        )

    def __call__(self, strip: Strip, top: int, left: int) -> Call:
        variant, source, result = self._variant, strip.source, strip.result
        image, first_row = result.locate(strip.rows.start)
        images, rows, width, channels = result.image_rows(strip.rows).shape
        bands, vectors = ceil_div(rows, variant.tile_height), len(self._tables)
        row_bytes = source.shape[2] * source.strides[2]
        parameters = BandParameters(
            channels,
            vectors,
            source.address + image * source.strides[0],
            *source.image_strides,
            *source.image_size,
            maximum(source.shape[1], 1) if is_known_to_be(strip.ring, 0) else strip.ring,
            top,
            left,
            self._zero_point,
            self._layer.padding(row_bytes, self._zero_point % 256),
            self._weights,
            self._tables,
            result.address + image * result.strides[0],
            *result.image_strides,
            first_row,
            first_row + rows - 1,
            bands,
            width,
        )
        units = images * bands * vectors
        cycles = images * rows * width * vectors * (3 + math.prod(variant.size) // 3)
        return depthwise.convolve_bands(variant, parameters, units=units, cycles=cycles)


def _declines_plain(node: Node) -> str:
    return _declines(node) or ("" if _is_plain(node) else "not plain")


@lowers_in_strips(
    ops.Conv2d,
    priority=INTEGER + 3,
    declines=_declines_plain,
    strided=True,
    reads=lambda node: Reading(window_of(node), takes_ring=True),
)
def _plain(layer: Layer) -> Stage:
    convolve = _Convolver(layer)
    (top, _), (left, _) = layer.op.pads
    return lambda strip: [convolve(strip, top, left)]


@lowers(ops.Conv2d, priority=INTEGER + 2, declines=_declines, strided=True)
def _any(layer: Layer) -> Sequence[Call]:
    """A channel with several outputs is repeated, and a dilated window is a plain one on a grid."""
    source, result, window = layer.view(layer.inputs[0]), layer.result, window_of(layer.node)
    convolve, calls = _Convolver(layer), []
    if (repeats := result.shape[3] // source.shape[3]) > 1:
        repeated = layer.scratch((*source.shape[:3], result.shape[3]), 1)
        spread = repeated.split(3, repeats)
        calls += copy(source.split(3, 1).broadcast(spread.shape), spread)
        source = repeated
    phases = (_phases(window, axis, result.shape[1 + axis]) for axis in (0, 1))
    for (rows, read_rows, top), (columns, read_columns, left) in itertools.product(*phases):
        strip = Strip.whole(source[:, read_rows, read_columns], result[:, rows, columns])
        calls.append(convolve(strip, top, left))
    return calls


def _phases(window: Window, axis: int, outputs: int) -> list[tuple[slice, slice, int]]:
    """Return each grid's outputs, its inputs, and how many of those lie in the leading padding."""
    step, stride, (pad, _) = window.dilations[axis], window.strides[axis], window.pads[axis]
    count = step if is_open(outputs) else min(step, outputs)
    firsts = [(phase, phase * stride - pad) for phase in range(count)]
    return [
        (slice(phase, None, step), slice(first % step, None, step), -(first // step))
        for phase, first in firsts
    ]

"""Transposed convolution: an ordinary one with an output for each phase of the stride."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.backend import Phases
from armnn.graph import Array, Node
from armnn.sizes import ceil_div, maximum, minimum
from armnn_cpuacc.jit.kernel import Call, Range
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.panels import Panels
from armnn_cpuacc.kernels.product import best_packing
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.lowering.convolution import Product
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Strip, lowers, needs_float
from armnn_cpuacc.lowering.volumes import padded
from armnn_cpuacc.native.loops import for_each

MOST_PHASES = 1024


def _declines(node: Node) -> str:
    op = node.op
    assert isinstance(op, ops.TransposeConv2d)
    if not all(tensor.is_constant for tensor in node.inputs[1:]):
        return "its weights must be constant"
    if math.prod(op.strides) * math.prod(op.dilations) > MOST_PHASES:
        return "the strides and dilations are too large"
    return needs_float(node)


@lowers(ops.TransposeConv2d, declines=_declines, strided=True, takes_halves=True)
def _transposed(layer: Layer) -> Sequence[Call]:
    op, (x, weights, bias), result = layer.op, layer.inputs, layer.result
    phases, outputs = math.prod(op.strides), result.shape[3] // op.groups
    split = Phases.of(op, x.shape, weights.shape, result.shape)
    window, cells, pads = split.window, split.cells, split.pads
    source, calls = padded(layer, layer.view(x), [(maximum(a, 0), maximum(b, 0)) for a, b in pads])
    source = source[:, maximum(-pads[0][0], 0) :, maximum(-pads[1][0], 0) :]

    layout = "transposed", op.strides, op.dilations, op.groups
    depth = math.prod(window) * weights.shape[3]
    packing = best_packing(depth, phases * outputs, weights.shape[3], x.dtype.name)

    def pack(array: Array) -> Array:
        return packing.pack(split.filters(array).reshape(op.groups, -1, depth).swapaxes(1, 2))

    panels = Panels(
        layer.packed(layout, pack, weights),
        depth,
        packing,
        op.groups,
        layer.packed(layout, lambda array: np.tile(array.reshape(op.groups, -1), phases), bias),
    )
    unpadded = Window(window, (1, 1), (1, 1), ((0, 0), (0, 0)))
    product = Product(layer, panels, unpadded, layer.epilogue())
    row_shape = cells[1], op.groups * panels.columns
    fitting = target().cache_bytes // 4 // (result.itemsize * math.prod(row_shape))
    step = maximum(minimum(fitting, ceil_div(cells[0], layer.threads)), 1)
    memory = layer.scratch_per_thread((1, step, *row_shape), result.itemsize)
    bands = ceil_div(cells[0], step)

    def band(number: int) -> list[Call]:
        image, first = number // bands, number % bands * step
        rows = Range(first, minimum(first + step, cells[0]))
        part = source.narrow(0, image, 1).narrow(1, first, source.shape[1] - first)
        calls = [*product(Strip(part, memory, Range(0, rows.count), in_job=True))]
        shape = rows.count, cells[1], op.groups, *op.strides, outputs
        for phase in itertools.product(*map(range, op.strides)):
            made = View.dense(memory.address, shape, memory.itemsize)[:, :, :, phase[0], phase[1]]
            place = result[image].split(2, outputs)
            for axis, each in enumerate((rows, Range(0, cells[1]))):
                stride = op.strides[axis]
                start = each.start * stride + phase[axis] - split.crops[axis]
                skipped = maximum(-(start // stride), 0)
                start += skipped * stride
                room = ceil_div(place.shape[axis] - start, stride)
                count = maximum(minimum(each.count - skipped, room), 0)
                place = place.narrow(axis, start, count, stride)
                made = made.narrow(axis, skipped, count)
            calls += copy(made, place)
        return calls

    return [*calls, *for_each(result.shape[0] * bands, band)]

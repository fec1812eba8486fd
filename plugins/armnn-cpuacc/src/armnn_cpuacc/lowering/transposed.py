"""Transposed convolution: an ordinary one with an output for each phase of the stride."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.panels import Panels
from armnn_cpuacc.kernels.product import best_packing
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.lowering.convolution import Product, padded
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Strip, lowers, needs_float32
from armnn_cpuacc.native.runner import in_parallel

MOST_PHASES = 256


def _declines(node: Node) -> str:
    op = node.op
    assert isinstance(op, ops.TransposeConv2d)
    if not all(tensor.is_constant for tensor in node.inputs[1:]):
        return "its weights must be constant"
    if math.prod(op.strides) * math.prod(op.dilations) > MOST_PHASES:
        return "the strides and dilations are too large"
    return needs_float32(node)


def by_phase(weights: Array, op: ops.TransposeConv2d, window: Sequence[int]) -> Array:
    """Return the matrices [group, (row, column, input), (row phase, column phase, output)]."""
    outputs, rows, columns, inputs = weights.shape
    (down, across), (row_step, column_step) = op.strides, op.dilations
    spread = np.zeros((outputs, window[0] * down, window[1] * across, inputs), np.float32)
    spread[:, ::row_step, ::column_step][:, :rows, :columns] = weights
    split = spread.reshape(op.groups, -1, window[0], down, window[1], across, inputs)
    turned = split[:, :, ::-1, :, ::-1].transpose(0, 2, 4, 6, 3, 5, 1)
    return turned.reshape(op.groups, math.prod(window) * inputs, -1)


def as_convolution(node: Node) -> tuple[list[int], list[range], list[tuple[int, int]]]:
    """Return the ordinary convolution's window, its cells, and its pads, which may be negative.

    Cell c of an axis holds the uncropped outputs from c * stride, and reads inputs up to c.
    """
    op, (x, weights) = node.op, node.inputs[:2]
    assert isinstance(op, ops.TransposeConv2d)
    window, cells, pads = [], [], []
    for axis, (stride, (crop, _)) in enumerate(zip(op.strides, op.crops, strict=True)):
        window.append((weights.shape[1 + axis] - 1) * op.dilations[axis] // stride + 1)
        cells.append(range(crop // stride, -(-(crop + node.output.shape[1 + axis]) // stride)))
        pads.append((window[-1] - 1 - cells[-1].start, cells[-1].stop - x.shape[1 + axis]))
    return window, cells, pads


@lowers(ops.TransposeConv2d, declines=_declines, strided=True)
def _transposed(layer: Layer) -> Sequence[Call]:
    op, (x, weights, bias), result = layer.op, layer.inputs, layer.result
    phases, outputs = math.prod(op.strides), result.shape[3] // op.groups
    window, cells, pads = as_convolution(layer.node)
    source, calls = padded(layer, layer.view(x), [(max(a, 0), max(b, 0)) for a, b in pads])
    source = source[:, max(-pads[0][0], 0) :, max(-pads[1][0], 0) :]

    layout = "transposed", op.strides, op.dilations, op.groups
    depth = math.prod(window) * weights.shape[3]
    packing = best_packing(depth, phases * outputs, run=weights.shape[3])
    panels = Panels(
        layer.packed(layout, lambda array: packing.pack(by_phase(array, op, window)), weights),
        depth,
        packing,
        op.groups,
        layer.packed(layout, lambda array: np.tile(array.reshape(op.groups, -1), phases), bias),
    )
    unpadded = Window(tuple(window), (1, 1), (1, 1), ((0, 0), (0, 0)))
    product = Product(layer, panels, unpadded, layer.epilogue())
    row_shape = len(cells[1]), op.groups * panels.columns
    fitting = target().cache_bytes // 4 // (FLOAT * math.prod(row_shape))
    step = max(min(fitting, -(-len(cells[0]) // layer.threads)), 1)
    memory = layer.scratch_per_thread((1, step, *row_shape))

    def job(image: int, first: int) -> list[Call]:
        rows = cells[0][first : first + step]
        strip = Strip(source[image : image + 1, first:], memory, range(len(rows)), in_job=True)
        calls = [*product(strip)]
        shape = len(rows), len(cells[1]), op.groups, *op.strides, outputs
        for phase in itertools.product(*map(range, op.strides)):
            made = View.dense(memory.address, shape)[:, :, :, phase[0], phase[1]]
            place = result[image].split(2, outputs)
            for axis, each in enumerate((rows, cells[1])):
                stride = op.strides[axis]
                start = each.start * stride + phase[axis] - op.crops[axis][0]
                skipped = max(-(start // stride), 0)
                place = place.along(axis, slice(start + skipped * stride, None, stride))
                count = max(min(len(each) - skipped, place.shape[axis]), 0)
                place = place.along(axis, slice(count))
                made = made.along(axis, slice(skipped, skipped + count))
            calls += copy(made, place)
        return calls

    firsts = itertools.product(range(result.shape[0]), range(0, len(cells[0]), step))
    return [*calls, in_parallel(list(itertools.starmap(job, firsts)))]

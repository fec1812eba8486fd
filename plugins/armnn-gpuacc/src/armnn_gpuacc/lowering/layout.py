"""Operators that move elements without computing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from armnn import fixed_point, ops
from armnn.graph import Array, Node, Shape, Tensor, dense_strides
from armnn.sizes import is_known_shape
from armnn_gpuacc.launch import Divisor, Launch, Target, computed, constant
from armnn_gpuacc.lowering.registry import decline_if, lowers
from armnn_gpuacc.lowering.source import Kernel
from armnn_gpuacc.lowering.strided import Walk, copy, mapping, run_length

_LEAST_RANK = 4
_MOST_PARTS = 16  # Of a concatenation, in one launch.


def _gather(node: Node, reading: Walk, target: Target) -> Iterator[Launch]:
    output = node.output
    writing = Walk(dense_strides(output.shape))
    yield copy(output.shape, node.inputs[0], reading, output, writing, target)


@lowers(ops.Reshape, quantized=True)
def reshape(op: ops.Reshape, node: Node, target: Target) -> Iterator[Launch]:
    """It runs only where it cannot be a view, as from an input straight to an output."""
    return _gather(node, Walk(dense_strides(node.output.shape)), target)


@lowers(ops.Transpose, quantized=True)
def transpose(op: ops.Transpose, node: Node, target: Target) -> Iterator[Launch]:
    strides = dense_strides(node.inputs[0].shape)
    return _gather(node, Walk(tuple(strides[axis] for axis in op.axes)), target)


@lowers(ops.Broadcast, quantized=True)
def broadcast(op: ops.Broadcast, node: Node, target: Target) -> Iterator[Launch]:
    return _gather(node, Walk.broadcasting(node.inputs[0].shape, node.output.shape), target)


@lowers(ops.Slice, quantized=True)
def take_slice(op: ops.Slice, node: Node, target: Target) -> Iterator[Launch]:
    axes = list(zip(op.spans(node.inputs[0]), dense_strides(node.inputs[0].shape), strict=True))
    strides = tuple(taken.step * stride for taken, stride in axes)
    return _gather(node, Walk(strides, sum(taken.start * stride for taken, stride in axes)), target)


@lowers(ops.Concat)
def concat(op: ops.Concat, node: Node, target: Target) -> Iterator[Launch]:
    output, parts = node.output, [part for part in node.inputs if not part.is_empty]
    rows = math.prod(output.shape[: op.axis])
    edges = (0, *itertools.accumulate(math.prod(part.shape[op.axis :]) for part in parts))
    width = run_length(output, *edges)
    for first in range(0, len(parts), _MOST_PARTS):
        some = parts[first : first + _MOST_PARTS]
        # Empty parts make the count a power of two, so that a few programs serve every count.
        slots = range(1 << (len(some) - 1).bit_length())
        own_edges = tuple(edges[first + min(k, len(some))] for k in (*slots, len(slots)))
        row_items = (own_edges[-1] - own_edges[0]) // width
        sizes = {
            "items": rows * row_items,
            "row_items": Divisor(row_items),
            "columns": edges[-1],
            "edges": own_edges,
        }
        reads = {f"x{k}": some[k % len(some)] for k in slots}
        defines = {"CHOOSE_PARTS": " ".join(f"CHOOSE_PART({k})" for k in slots)}
        kernel = Kernel("concat", reads, {"out": output}, sizes, defines, width=width, raw=True)
        yield kernel.over(rows * row_items, target)


@lowers(ops.Pad, quantized=True)
def pad(op: ops.Pad, node: Node, target: Target) -> Iterator[Launch]:
    (x,), output = node.inputs, node.output
    decline_if(output.quantization and output.quantization.per_channel, "it has several scales")
    fill = fixed_point.quantize(op.value, output) if output.quantization else op.value

    def sources(size: int, widths: tuple[int, int]) -> Array:
        if op.mode is ops.PadMode.CONSTANT:
            return np.pad(np.arange(size), widths, constant_values=-1)
        return np.asarray(np.pad(np.arange(size), widths, cast("Any", op.mode.value)))

    changed = {
        a: widths for a, widths in enumerate(op.widths) if not is_known_shape(widths, (0, 0))
    }
    yield remap(x, sources, changed, output, target, fill)


@lowers(ops.Sizes)
def spell_sizes(op: ops.Sizes, node: Node, target: Target) -> Iterator[Launch]:
    values, output, flat = computed(op.dtype, np.array, op.values), node.output, Walk((1,))
    yield copy((output.size,), values, flat, output, flat, target)


@lowers(ops.Arange)
def count_up(op: ops.Arange, node: Node, target: Target) -> Iterator[Launch]:
    yield mapping("at[0]", {}, node.output).over(op.count, target)


def remap(
    x: Tensor,
    sources: Callable[[int, Any], Array],
    changed: Mapping[int, Any],
    output: Tensor,
    target: Target,
    fill: ArrayLike = 0,
) -> Launch:
    """`sources(size, changed[axis])` gives each output index's input index, or -1 to fill."""
    is_last_whole = x.rank and x.rank - 1 not in changed
    width = run_length(x, x.shape[-1]) if is_last_whole else 1
    missing = max(_LEAST_RANK - x.rank, 0)
    lengths = [1] * missing + list(output.shape)
    lengths[-1] //= width

    def tables(shape: Shape, changes: tuple[Any, ...]) -> Array:
        given, parts = dict(zip(changed, changes, strict=True)), [np.zeros(1)] * missing
        for axis, (size, stride) in enumerate(zip(shape, dense_strides(shape), strict=True)):
            indices = sources(size, given[axis]) if axis in given else np.arange(size)
            parts.append(np.where(indices < 0, -1, indices * stride))
        parts[-1] = parts[-1][::width]
        return np.concatenate(parts)

    with np.errstate(all="ignore"):
        filler = constant(np.asarray(fill).astype(output.dtype), output.dtype)
    sizes = {
        "items": output.size // width,
        "shape": tuple(map(Divisor, lengths)),
        "table_starts": (0, *itertools.accumulate(lengths[:-1])),
    }
    distances = computed(np.int32, tables, x.shape, tuple(changed.values()))
    reads, defines = {"x": x, "tables": distances, "fill": filler}, {"RANK": len(lengths)}
    kernel = Kernel("remap", reads, {"out": output}, sizes, defines, width=width, raw=True)
    return kernel.over(output.size // width, target)

"""Launches over strided tensors: copies, and any expression of broadcast operands."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from armnn.graph import Shape, Tensor, dense_strides
from armnn.sizes import at_least, ceil_div, estimate, is_known_shape, is_known_to_be
from armnn_gpuacc.launch import Divisor, FaultReport, Launch, Target, is_multiple
from armnn_gpuacc.lowering.source import Kernel, group_size

_LEAST_RANK = 4  # Lower ranks are padded to this, and so share a program.
_TILE_BYTES = 2**13  # The most, but for padding.
_LEAST_SIDE = 16  # A narrower matrix would leave most of each tile idle.


class Walk(NamedTuple):
    """How a box's indices lead to a tensor's elements."""

    strides: Shape
    start: int = 0

    @classmethod
    def broadcasting(cls, shape: Shape, box: Shape) -> Walk:
        shape = (1,) * (len(box) - len(shape)) + shape
        steps = zip(shape, dense_strides(shape), box, strict=True)
        return cls(
            tuple(
                step if is_known_to_be(n, whole) else step * at_least(n, 2)
                for n, step, whole in steps
            )
        )


def mapping(
    expression: str,
    operands: Mapping[str, Tensor],
    output: Tensor,
    *,
    tables: Mapping[str, Tensor] | None = None,
    fault: FaultReport | None = None,
    sizes: Mapping[str, Any] | None = None,
    defines: Mapping[str, object] | None = None,
    headers: Sequence[str] = (),
) -> Kernel:
    """For a work-item to each output. `expression` names operands' elements, and whole tables."""
    tensors = (output, *operands.values())
    shape, walks = _merged(
        output.shape, [Walk.broadcasting(x.shape, output.shape) for x in tensors]
    )
    loads = (
        f"const TYPE({name}_data) {name} = GET({name}_data, at[{k}]);"
        for k, name in enumerate(operands, 1)
    )
    geometry, counts = _geometry(shape, walks)
    body = f"{' '.join(loads)} PUT(out, at[0], ({expression}));"
    return Kernel(
        "map",
        {**{f"{name}_data": tensor for name, tensor in operands.items()}, **(tables or {})},
        {"out": output, **({"fault": fault} if fault else {})},
        {**geometry, **(sizes or {})},
        {**counts, "BODY": body, **(defines or {})},
        headers,
    )


def copy(
    shape: Shape, source: Tensor, reading: Walk, output: Tensor, writing: Walk, target: Target
) -> Launch:
    """Move a box of elements as they are stored."""
    shape, walks = _merged(shape, [writing, reading])
    if (axis := _turned_axis(shape, walks, target)) is not None:
        return _turn(shape, axis, source, output, walks, target)
    width = 1
    if all(is_known_to_be(walk.strides[-1], 1) for walk in walks):
        others = (step for walk in walks for step in (*walk.strides[:-1], walk.start))
        width = run_length(output, shape[-1], *others)
        shape = (*shape[:-1], shape[-1] // width)
        walks = [Walk((*walk.strides[:-1], width), walk.start) for walk in walks]
    geometry, counts = _geometry(shape, walks)
    defines = {**counts, "BODY": "PUT_VECTOR(out, at[0], GET_VECTOR(x, at[1]));"}
    kernel = Kernel("map", {"x": source}, {"out": output}, geometry, defines, width=width, raw=True)
    return kernel.over(math.prod(shape), target)


def run_length(tensor: Tensor, *counts: int) -> int:
    """How many elements to move at once: up to 16 bytes' worth, if that divides every count."""
    widths = (size // tensor.dtype.itemsize for size in (16, 8))
    return next((n for n in widths if all(is_multiple(count, n) for count in counts)), 1)


def _turned_axis(shape: Shape, walks: Sequence[Walk], target: Target) -> int | None:
    """The axis along which a copy reads, if it writes along the last and tiles are worth while."""
    writing, reading = walks
    has_room = target.has_local_memory and target.local_memory_bytes >= 2 * _TILE_BYTES
    if not (target.is_gpu and has_room and is_known_to_be(writing.strides[-1], 1)):
        return None
    for axis, stride in enumerate(reading.strides[:-1]):
        sides = estimate(shape[axis]), estimate(shape[-1])
        if is_known_to_be(stride, 1) and min(sides) >= _LEAST_SIDE:
            return axis
    return None


def _turn(
    shape: Shape, axis: int, source: Tensor, output: Tensor, walks: Sequence[Walk], target: Target
) -> Launch:
    """`axis` has the columns of kernels/transpose.cl, and the last axis its rows."""

    def of_batch(values: Shape) -> Shape:
        return values[:axis] + values[axis + 1 : -1]

    size, (writing, reading) = output.dtype.itemsize, walks
    tile = 64 if size < 4 else 32
    row_tiles, column_tiles = ceil_div(shape[-1], tile), ceil_div(shape[axis], tile)
    batch = of_batch(shape)
    geometry, counts = _geometry(batch, [Walk(of_batch(x.strides), x.start) for x in walks])
    sizes = {
        **geometry,
        "rows": shape[-1],
        "columns": shape[axis],
        "row_tiles": Divisor(row_tiles),
        "column_tiles": Divisor(column_tiles),
        "row_stride": reading.strides[-1],
        "column_stride": writing.strides[axis],
    }
    # A row of an odd number of words puts a column in different memory banks.
    defines = {**counts, "TILE": tile, "PADDING": max(4 // size, 1)}
    kernel = Kernel("transpose", {"x": source}, {"out": output}, sizes, defines, raw=True)
    return kernel.over(math.prod(batch) * row_tiles * column_tiles * group_size(target), target)


def _merged(shape: Shape, walks: Sequence[Walk]) -> tuple[Shape, list[Walk]]:
    """The same walks over the fewest axes."""
    axes: list[tuple[int, Shape]] = []
    for size, *steps in zip(shape, *(walk.strides for walk in walks), strict=True):
        if not is_known_to_be(size, 1):
            if axes and is_known_shape(axes[-1][1], tuple(step * size for step in steps)):
                outer_size, _ = axes.pop()
                size *= outer_size
            axes.append((size, tuple(steps)))
    sizes, strides = zip(*(axes or [(1, (1,) * len(walks))]), strict=True)
    merged = zip(zip(*strides, strict=True), walks, strict=True)
    return sizes, [Walk(steps, walk.start) for steps, walk in merged]


def _geometry(shape: Shape, walks: Sequence[Walk]) -> tuple[dict[str, Any], dict[str, object]]:
    missing = max(_LEAST_RANK - len(shape), 0)
    sizes = {
        "elements": math.prod(shape),
        "shape": tuple(map(Divisor, (1,) * missing + shape)),
        "starts": tuple(walk.start for walk in walks),
        "strides": tuple(step for walk in walks for step in (0,) * missing + walk.strides),
    }
    return sizes, {"RANK": missing + len(shape), "OPERANDS": len(walks)}

"""Sharing out the lines along one axis among work-items, as kernels/lines.h expects."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from armnn.graph import Shape, dense_strides
from armnn.sizes import at_least, ceil_div, estimate, is_known_to_be, maximum, minimum
from armnn_gpuacc.launch import Divisor, Launch, Target, is_multiple
from armnn_gpuacc.lowering.source import Kernel, group_size
from armnn_gpuacc.lowering.strided import Walk, copy

_LEAST_SHARE = 4  # Elements for each work-item, below which merging costs more than it saves.
_MOST_SHARE = 1024  # Past this, a float32 sum starts to drift.
_LEAST_LANES = 8  # Neighbouring lines that fill a memory transaction.
_ITEMS_PER_UNIT = 1024


class Lines(NamedTuple):
    outer: int
    length: int
    inner: int

    @classmethod
    def along(cls, shape: Shape, first: int, last: int) -> Lines:
        """The axes from `first` to `last` count as one."""
        parts = shape[:first], shape[first : last + 1], shape[last + 1 :]
        return cls(*map(math.prod, parts))


def over_axes(kernel: Kernel, axes: Shape, target: Target) -> Iterator[Launch]:
    """Run a kernel over the lines that these axes of its `x` make, gathered first if apart.

    It takes `kernel.width` neighbouring lines as one line of vectors, if they come in such runs.
    """
    x = kernel.reads["x"]
    first, last = (min(axes), max(axes)) if axes else (0, -1)
    lines = Lines.along(x.shape, first, last)
    length = math.prod(x.shape[axis] for axis in axes)
    if not is_known_to_be(lines.length, length):
        order = sorted(range(x.rank), key=lambda axis: axis in axes)
        shape, strides = (
            tuple(xs[axis] for axis in order) for xs in (x.shape, dense_strides(x.shape))
        )
        gathered = attrs.evolve(x, shape=shape, quantization=None, constant=None)
        yield copy(shape, x, Walk(strides), gathered, Walk(dense_strides(shape)), target)
        kernel = attrs.evolve(kernel, reads={**kernel.reads, "x": gathered})
        lines = Lines(x.size // length, length, 1)
    width = kernel.width if is_multiple(lines.inner, kernel.width) else 1
    kernel, lines = attrs.evolve(kernel, width=width), lines._replace(inner=lines.inner // width)
    yield over_lines(kernel, lines, best_splits(lines, width, target), target)


def over_lines(kernel: Kernel, lines: Lines, splits: int, target: Target) -> Launch:
    items, count = group_size(target), lines.outer * lines.inner
    lanes, is_last_axis = items // splits, is_known_to_be(lines.inner, 1)
    sizes = {
        "lines": count,
        "length": lines.length,
        "inner": Divisor(lines.inner),
        "lanes": lanes,
        "splits": splits,
        # Neighbouring work-items read neighbouring elements.
        "lane_stride": splits if is_last_axis else 1,
        "split_stride": 1 if is_last_axis else lanes,
        **kernel.sizes,
    }
    kernel = attrs.evolve(kernel, sizes=sizes, headers=("lines.h", *kernel.headers))
    return kernel.over(ceil_div(count, lanes) * items, target)


def best_splits(lines: Lines, width: int, target: Target) -> int:
    """How many work-items share a line: a power of two.

    They are enough to fill the device, and to read a last axis in whole transactions.
    """
    is_last_axis, items = is_known_to_be(lines.inner, 1), group_size(target)
    elements = lines.length * (width if is_last_axis else 1)
    to_fill = target.compute_units * _ITEMS_PER_UNIT // maximum(lines.outer * lines.inner, 1)
    wanted = maximum(to_fill, 32 if is_last_axis else 1, ceil_div(lines.length, _MOST_SHARE))
    room = items // min(estimate(lines.inner), _LEAST_LANES // width)
    return power_of_two_up_to(minimum(wanted, elements // _LEAST_SHARE), room)


def power_of_two_up_to(size: int, limit: int) -> int:
    """The largest that is past neither, or else 1. `size` may be open."""
    return 1 + sum(
        2**power * at_least(size, 2 ** (power + 1)) for power in range(limit.bit_length() - 1)
    )

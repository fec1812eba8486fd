"""Strided views of memory, which is how kernels are told where a tensor lies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from armnn import ops
from armnn.sizes import is_known_shape, is_known_to_be, is_open
from armnn_cpuacc.jit.kernel import Range
from armnn_cpuacc.native.program import Address


@attrs.frozen(eq=False)
class View:
    """Like a NumPy array without data. Strides are in bytes."""

    address: Address
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int = 4

    @classmethod
    def dense(cls, address: Address, shape: Sequence[int], itemsize: int = 4) -> View:
        strides = tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return cls(address, tuple(shape), strides, itemsize)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        return is_known_shape(
            self.strides, View.dense(self.address, self.shape, self.itemsize).strides
        )

    @property
    def row_stride(self) -> int:
        """The bytes from one row (the last axis) to the next, where they are all the same."""
        outer = zip(self.shape[-2::-1], self.strides[-2::-1], strict=True)
        return next((stride for size, stride in outer if not is_known_to_be(size, 1)), 0)

    @property
    def image_size(self) -> tuple[int, int]:
        """The height and width of an NHWC view."""
        return self.shape[1], self.shape[2]

    @property
    def image_strides(self) -> tuple[int, int, int]:
        """The bytes between the images, rows and pixels of an NHWC view."""
        return self.strides[0], self.strides[1], self.strides[2]

    @property
    def rows(self) -> Rows:
        return Rows(self.address, self.row_stride)

    def locate(self, row: int) -> tuple[int, int]:
        """Return the image and the place in it of an NHWC view's row, counted image after image."""
        is_first = is_known_to_be(self.shape[0], 1) or is_known_to_be(row, 0)
        return (0, row) if is_first else divmod(row, self.shape[1])

    def image_rows(self, rows: Range) -> View:
        """Return some rows of an NHWC view, counted image after image: all, or some of one."""
        count = rows.stop - rows.start
        if is_known_to_be(count, self.shape[0] * self.shape[1]):
            return self
        image, y = self.locate(rows.start)
        return self.narrow(0, image, 1).narrow(1, y, count)

    def narrow(self, axis: int, start: int, length: int, step: int = 1) -> View:
        """Return part of an axis. Nothing is checked, so a loop's index may decide it."""
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = length, strides[axis] * step
        address = self.address + start * self.strides[axis]
        return View(address, tuple(shape), tuple(strides), self.itemsize)

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> View:
        parts = index if isinstance(index, tuple) else (index,)
        parts += (slice(None),) * (len(self.shape) - len(parts))
        offset, shape, strides = 0, [], []
        for part, size, stride in zip(parts, self.shape, self.strides, strict=True):
            if isinstance(part, slice):
                start, length, step = (0, size, 1) if _is_whole(part) else ops.Span.of(part, size)
                shape.append(length)
                strides.append(stride * step)
            else:
                start = part if is_open(part) or part >= 0 else part + size
            offset += stride * start
        return View(self.address + offset, tuple(shape), tuple(strides), self.itemsize)

    def along(self, axis: int, part: int | slice) -> View:
        return self[(*[slice(None)] * (axis % len(self.shape)), part)]

    def transposed(self, *axes: int) -> View:
        shape, strides = (tuple(each[axis] for axis in axes) for each in (self.shape, self.strides))
        return View(self.address, shape, strides, self.itemsize)

    def broadcast(self, shape: Sequence[int]) -> View:
        wanted = shape[len(shape) - len(self.shape) :]
        axes = zip(self.shape, wanted, self.strides, strict=True)
        kept = (0 if is_stretched(size, full) else stride for size, full, stride in axes)
        strides = (0,) * (len(shape) - len(self.shape)) + tuple(kept)
        return View(self.address, tuple(shape), strides, self.itemsize)

    def split(self, axis: int, inner: int) -> View:
        """Make an axis into two, the second of size `inner`."""
        size, stride = self.shape[axis], self.strides[axis]
        shape = (*self.shape[:axis], size // inner, inner, *self.shape[axis + 1 :])
        strides = (*self.strides[:axis], stride * inner, stride, *self.strides[axis + 1 :])
        return View(self.address, shape, strides, self.itemsize)


def is_stretched(size: int, full: int) -> bool:
    """Whether one element serves a whole axis. An open size may be 1 by a guard alone."""
    return is_known_to_be(size, 1) or size != full


def _is_whole(part: slice) -> bool:
    return part.start is None and part.stop is None and part.step in (None, 1)


@attrs.frozen(eq=False)
class Rows:
    """The rows of a matrix. `group_stride` leads from one group's matrix to the next's."""

    address: Address
    stride: int
    group_stride: int = 0


class StridedLoop(NamedTuple):
    """One axis of a walk over several views: its size, and each view's stride."""

    size: int
    strides: tuple[int, ...]


def around(shape: Sequence[int], first: int, stop: int) -> tuple[int, int, int]:
    """Return the sizes before, of and after some neighbouring axes."""
    return math.prod(shape[:first]), math.prod(shape[first:stop]), math.prod(shape[stop:])


def merged_loops(*views: View) -> list[StridedLoop]:
    """Return the fewest nested loops, outermost first, that walk views of one shape together."""
    loops: list[StridedLoop] = []
    for size, *strides in zip(views[0].shape, *(view.strides for view in views), strict=True):
        if is_known_to_be(size, 1):
            continue
        if loops and is_known_shape(loops[-1].strides, [stride * size for stride in strides]):
            size *= loops.pop().size
        loops.append(StridedLoop(size, tuple(strides)))
    return loops

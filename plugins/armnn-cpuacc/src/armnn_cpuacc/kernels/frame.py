"""Copying an image into a frame of padding, so that a convolution need not test for its edges."""

from __future__ import annotations

from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn.sizes import is_known_to_be, is_open, maximum, minimum
from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import join, load, shuffle, store
from armnn_cpuacc.kernels.copy import RunVariant, copy_run, pattern
from armnn_cpuacc.kernels.view import View

MOST_PLANES = 4
PLANE_PIXELS = 8  # Are interleaved at once, unless the image is narrower.


@attrs.frozen
class FrameVariant:
    run: RunVariant
    planes: int  # The channels, if each lies in a plane of its own. Otherwise 0.
    itemsize: int
    may_be_narrow: bool

    @property
    def border(self) -> RunVariant:
        return attrs.evolve(self.run, repeats=True)


class FrameParameters(NamedTuple):
    source: Word
    source_image: Word
    source_row: Word
    source_plane: Word
    source_height: Word
    source_width: Word
    top: Word
    left_bytes: Word
    inside_bytes: Word
    left_fill: Word
    right_fill: Word
    row_bytes: Word
    filler: Word
    target: Word
    target_image: Word
    height: Word


@kernel
def frame_rows(v: FrameVariant, p: FrameParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image. A thin border overshoots, and is then covered."""
    for unit in range(begin, end):
        image, y = unit // p.height, unit % p.height
        target = p.target + image * p.target_image + y * p.row_bytes
        if not 0 <= y - p.top < p.source_height:
            copy_run(v.border, p.filler, target, p.row_bytes)
            continue
        copy_run(v.border, p.filler, target, p.left_fill)
        copy_run(v.border, p.filler, target + p.row_bytes - p.right_fill, p.right_fill)
        source = p.source + image * p.source_image + (y - p.top) * p.source_row
        if v.may_be_narrow and p.source_width < PLANE_PIXELS:
            for x in range(p.source_width):
                _gather_pixel(v, p, source, target, x)
        elif v.planes:
            for x in range(0, p.source_width, PLANE_PIXELS):
                _interleave(v, p, source, target, min(x, p.source_width - PLANE_PIXELS))
        else:
            copy_run(v.run, source, target + p.left_bytes, p.inside_bytes)


@staged
def _interleave(v: FrameVariant, p: FrameParameters, source: Word, target: Word, x: Word) -> None:
    if not v.planes:
        return
    starts = (source + plane * p.source_plane + x * v.itemsize for plane in range(v.planes))
    planes = join([load(start, PLANE_PIXELS, f"u{v.itemsize}") for start in starts])
    order = np.arange(v.planes * PLANE_PIXELS).reshape(v.planes, -1).T.ravel().tolist()
    store(target + p.left_bytes + x * v.planes * v.itemsize, shuffle(planes, planes, order))


@staged
def _gather_pixel(v: FrameVariant, p: FrameParameters, source: Word, target: Word, x: Word) -> None:
    for plane in range(v.planes):
        value = load(source + plane * p.source_plane + x * v.itemsize, 1, f"u{v.itemsize}")
        store(target + p.left_bytes + (x * v.planes + plane) * v.itemsize, value)


def frame(source: View, result: View, top: int, left: int, value: NDArray[Any]) -> Call:
    """Return the call for NHWC views. `value` is the scalar that pads.

    The result's rows are dense. So are the source's, or else its channels lie in planes.
    """
    batch, height, width, channels = result.shape
    pixel_bytes = channels * result.itemsize
    inside_bytes = source.shape[2] * pixel_bytes
    planes = 0 if is_known_to_be(source.strides[2], pixel_bytes) else channels
    may_be_narrow = bool(planes) and (is_open(source.shape[2]) or source.shape[2] < PLANE_PIXELS)
    run = RunVariant.of(inside_bytes)
    variant = FrameVariant(run, planes, result.itemsize if planes else 1, may_be_narrow)
    left_bytes, row_bytes = left * pixel_bytes, width * pixel_bytes
    borders = left_bytes, row_bytes - left_bytes - inside_bytes
    left_fill, right_fill = (minimum(maximum(each, run.piece), row_bytes) for each in borders)
    parameters = FrameParameters(
        source.address,
        *source.image_strides[:2],
        source.strides[3],
        *source.image_size,
        top,
        left_bytes,
        inside_bytes,
        left_fill,
        right_fill,
        row_bytes,
        pattern(value),
        result.address,
        result.strides[0],
        height,
    )
    cycles = batch * height * (30 + row_bytes // 16)
    return frame_rows(variant, parameters, units=batch * height, cycles=cycles)

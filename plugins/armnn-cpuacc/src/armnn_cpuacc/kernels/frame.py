"""Copying an image into a frame of padding, so that a convolution need not test for its edges."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import Call, kernel, staged
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import join, load, shuffle, store
from armnn_cpuacc.kernels.copy import RunVariant, copy_run
from armnn_cpuacc.kernels.view import View

MOST_PLANES = 4
PLANE_PIXELS = 8  # Are interleaved at once, so a planar image must be this wide.


@attrs.frozen
class FrameVariant:
    run: RunVariant
    planes: int  # The channels, if each lies in a plane of its own. Otherwise 0.
    itemsize: int

    @property
    def piece(self) -> int:
        return self.run.piece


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
    row_bytes: Word
    filler: Word
    target: Word
    target_image: Word
    height: Word


@kernel
def frame_rows(v: FrameVariant, p: FrameParameters, begin: int, end: int) -> None:
    """Units are output rows, image after image. A thin border overshoots, and is then covered."""
    left, right = max(p.left_bytes, v.piece), p.row_bytes - p.left_bytes - p.inside_bytes
    right = max(right, v.piece)
    for unit in range(begin, end):
        image, y = unit // p.height, unit % p.height
        target = p.target + image * p.target_image + y * p.row_bytes
        if not 0 <= y - p.top < p.source_height:
            copy_run(v.run, p.filler, target, p.row_bytes)
            continue
        copy_run(v.run, p.filler, target, left)
        copy_run(v.run, p.filler, target + p.row_bytes - right, right)
        source = p.source + image * p.source_image + (y - p.top) * p.source_row
        if v.planes:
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


def frame(source: View, result: View, top: int, left: int, filler: Word) -> Call:
    """Return the call for NHWC views. `filler` holds a result row's worth of padding.

    The result's rows are dense. So are the source's, or else its channels lie in planes.
    """
    batch, height, width, channels = result.shape
    pixel_bytes = channels * result.itemsize
    inside_bytes = source.shape[2] * pixel_bytes
    planes = channels if source.strides[2] != pixel_bytes else 0
    variant = FrameVariant(RunVariant.of(inside_bytes), planes, result.itemsize if planes else 1)
    parameters = FrameParameters(
        source.address,
        *source.image_strides[:2],
        source.strides[3],
        *source.image_size,
        top,
        left * pixel_bytes,
        inside_bytes,
        width * pixel_bytes,
        filler,
        result.address,
        result.strides[0],
        height,
    )
    cycles = batch * height * (30 + width * pixel_bytes / 16)
    return frame_rows(variant, parameters, units=batch * height, cycles=cycles)

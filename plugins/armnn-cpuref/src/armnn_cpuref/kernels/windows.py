"""A window that slides over a channels-last image of any number of spatial axes."""

from collections.abc import Iterator

import numpy as np

from armnn import ops
from armnn.graph import Array, Shape

Windowed = ops.Conv2d | ops.Conv3d | ops.Pool2d | ops.Pool3d


def taps(
    x: Array, op: Windowed, window: Shape, positions: Shape, fill: float
) -> Iterator[tuple[Shape, Array]]:
    """Each tap of the window, with the pixels [N, *positions, C] that it reads."""
    padded = np.pad(x, ((0, 0), *op.pads, (0, 0)), constant_values=np.asarray(fill, x.dtype))
    for tap in np.ndindex(window):
        yield tap, padded[:, *tap_slices(tap, op.strides, op.dilations, positions)]


def tap_slices(tap: Shape, strides: Shape, dilations: Shape, counts: Shape) -> Iterator[slice]:
    """Along each axis, the pixels that this tap meets as the window takes `counts` positions."""
    for index, stride, dilation, count in zip(tap, strides, dilations, counts, strict=True):
        yield slice(index * dilation, index * dilation + count * stride, stride)

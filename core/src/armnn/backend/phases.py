"""A transposed convolution as an ordinary one, with an output for each phase of the stride."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import attrs
import numpy as np

from armnn.graph import Array, Shape
from armnn.sizes import ceil_div

if TYPE_CHECKING:
    from armnn import ops


@attrs.frozen
class Phases:
    """The ordinary convolution has a stride of 1. Pairs are (vertical, horizontal).

    Each of its outputs is a cell of `op.strides` pixels, and each pixel of a cell is a phase with
    a filter of its own: every stride-th tap, reversed. Phase `p` of cell `c` is the result's pixel
    `c * stride + p - crop`, where that exists.
    """

    op: ops.TransposeConv2d
    window: Shape
    cells: Shape
    pads: tuple[tuple[int, int], ...]
    """Before and after the input. A negative one leaves pixels out."""
    crops: Shape
    """Less than a stride each."""

    @classmethod
    def of(cls, op: ops.TransposeConv2d, image: Shape, weights: Shape, result: Shape) -> Self:
        """From the shapes of the transposed convolution's tensors."""
        window, cells, pads, crops = [], [], [], []
        for axis, stride in enumerate(op.strides):
            taps = (weights[1 + axis] - 1) * op.dilations[axis] // stride + 1
            skipped, crop = divmod(op.crops[axis][0], stride)
            count = ceil_div(crop + result[1 + axis], stride)
            window.append(taps)
            cells.append(count)
            pads.append((taps - 1 - skipped, skipped + count - image[1 + axis]))
            crops.append(crop)
        return cls(op, tuple(window), tuple(cells), tuple(pads), tuple(crops))

    def filters(self, weights: Array) -> Array:
        """[O, KH, KW, C] as [groups, phases * O / groups, *window, C], a phase after a phase."""
        outputs, height, width, channels = weights.shape
        (down, across), (rows, columns) = self.op.strides, self.window
        row_step, column_step = self.op.dilations
        spread = np.zeros((outputs, rows * down, columns * across, channels), weights.dtype)
        spread[:, ::row_step, ::column_step][:, :height, :width] = weights
        split = spread.reshape(self.op.groups, -1, rows, down, columns, across, channels)
        by_phase = split[:, :, ::-1, :, ::-1].transpose(0, 3, 5, 1, 2, 4, 6)
        return by_phase.reshape(self.op.groups, -1, rows, columns, channels)

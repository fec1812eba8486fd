"""What the kernels that slide a window over an image have in common."""

from __future__ import annotations

import functools

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn.sizes import at_least, is_known_to_be, is_open
from armnn_cpuacc.jit.kernel import Range
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import where
from armnn_cpuacc.native.program import aligned_zeros


@attrs.frozen
class Window:
    """Each attribute has an entry for rows and one for columns."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: tuple[tuple[int, int], ...]

    @property
    def is_padded(self) -> bool:
        return not all(is_known_to_be(pad, 0) for pair in self.pads for pad in pair)

    @property
    def is_pointwise(self) -> bool:
        return self.size == self.strides == (1, 1) and not self.is_padded

    def span(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilations[axis] + 1

    def rows_read(self, rows: Range) -> Range:
        """Return the input rows that make these output rows. Padding is below 0 or past the end."""
        first = rows.start * self.strides[0] - self.pads[0][0]
        return Range(first, first + (rows.stop - rows.start - 1) * self.strides[0] + self.span(0))


def source_row(p: Word, image: Word, row: Word, padding: Word) -> Word:
    """Staged code for the address of a row in a ring of them, or `padding` outside the image.

    `p` has `source`, `source_image`, `source_row`, `source_height` and `ring_rows`.
    """
    slot = (row.astype(np.uint32) % p.ring_rows.astype(np.uint32)).astype(np.int64)
    inside = (row >= 0) & (row < p.source_height)
    return where(inside, p.source + image * p.source_image + slot * p.source_row, padding)


def channel_lanes(channels: int, itemsize: int = 4) -> int:
    """Choose a vector width that the channels fill. A last vector may overlap the one before."""
    lanes = min(target().vector_bytes // itemsize, 1 << (channels.bit_length() - 1))
    # Half vectors beat whole ones that straddle cache lines.
    return 8 if lanes == 16 and channels < 48 and channels % 16 == 8 else lanes


def widths_for(columns: int) -> list[tuple[int, int]]:
    """Return the numbers of columns to choose variants for, each with the condition for its use.

    Vectors may overlap, so a variant serves any number of columns that fills one of them.
    """
    if not is_open(columns):
        return [(columns, 1)]
    fills_one = at_least(columns, target().lanes)
    return [(4 * target().lanes, fills_one), (1, 1 - fills_one)]


def repeated(size: int, byte: int = 0) -> NDArray[np.uint8]:
    """Return at least `size` copies of a byte, which kernels read in place of padding."""
    return _repeated(max(size.bit_length(), 12), byte)


@functools.lru_cache(32)
def _repeated(bits: int, byte: int) -> NDArray[np.uint8]:
    array = aligned_zeros(1 << bits, np.uint8)
    array[:] = byte
    return array

"""The layout of a product's right-hand matrix.

It is packed a vector of columns at a time, so a tile of any width can read it. Nothing is masked:
where the columns do not fill the last vector, it overlaps the one before.

A narrow matrix may be *folded*: each column takes several lanes, which hold as many of its rows
and are added at the end. That fills the vectors, and saves loads, which limit a narrow tile.
"""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn.sizes import ceil_div, is_open
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.native.program import Address, aligned_zeros


@attrs.frozen
class Packing:
    """How a matrix's columns are cut into vectors. An open number must fill whole ones."""

    columns: int
    fold: int = 1  # The lanes that a column takes.
    dtype: str = "float32"

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def unfolded(self) -> Packing:
        return attrs.evolve(self, fold=1)

    @property
    def width(self) -> int:
        return self.columns * self.fold

    @property
    def lanes(self) -> int:
        most = target().vector_bytes // self.itemsize
        return most if is_open(self.width) else min(most, 1 << (self.width.bit_length() - 1))

    @property
    def vectors(self) -> int:
        return ceil_div(self.width, self.lanes)

    @property
    def last_lanes(self) -> int:
        """Half a vector costs less on some CPUs. Only a matrix of one panel can use it."""
        rest = self.width % self.lanes
        halves = self.lanes == 16 and 0 < rest <= 8 and self.vectors <= 3
        return 8 if halves else self.lanes

    @property
    def is_one_panel(self) -> bool:
        """Whether a tile must span all the columns."""
        return self.fold > 1 or self.last_lanes < self.lanes

    def spans(self) -> list[range]:
        """Return which of a packed row's floats each vector holds."""
        starts = range(0, self.width, self.lanes)[:-1]
        last = range(self.width - self.last_lanes, self.width)
        return [*(range(start, start + self.lanes) for start in starts), last]

    def shape(self, groups: int, depth: int) -> tuple[int, int, int, int]:
        return groups, self.vectors, depth // self.fold, self.lanes

    def pack(self, matrices: NDArray[Any]) -> NDArray[Any]:
        """Pack [groups, depth, columns]."""
        packed = aligned_zeros(self.shape(*matrices.shape[:2]), self.dtype)
        groups, vectors, steps, lanes = packed.shape
        rows = matrices.reshape(groups, steps, self.fold, -1).mT.reshape(groups, steps, -1)
        whole = rows[..., : (vectors - 1) * lanes].reshape(groups, steps, vectors - 1, lanes)
        packed[:, :-1] = whole.transpose(0, 2, 1, 3)
        packed[:, -1, :, : self.last_lanes] = rows[..., -self.last_lanes :]
        return packed


@attrs.frozen
class Panels:
    """`groups` packed matrices of `depth` rows."""

    address: Address
    depth: int
    packing: Packing
    groups: int = 1
    bias: Address | None = None  # [groups * columns]

    @property
    def columns(self) -> int:
        return self.packing.columns

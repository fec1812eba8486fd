"""The ways in which a tile of a product multiplies, one for each family of instructions.

A step takes `depth` lanes of operands from each row, and as many lanes of each column's weights.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import attrs
import numpy as np

from armnn.graph import Array
from armnn.sizes import ceil_div
from armnn_cpuacc.integer.kernels import neon
from armnn_cpuacc.integer.kernels.vector import LANE, dot, operand_type
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, Word, splat
from armnn_cpuacc.jit.vector import broadcast, in_order, lane, load, pinned, shuffle

Sums: TypeAlias = list[list[Value]]

_MOST_ROWS = 8  # Each takes a general register.
_LEAST_FOR_AMX = 4_000_000  # Multiplications. Models of smaller layers were 5% to 10% slower on it.


@attrs.frozen
class Broadcasting:
    """x86: a row's lane is repeated as it is loaded. The other ways differ from this one."""

    depth: int = 1

    def heights(self, vectors: int) -> tuple[int, ...]:
        """Return the numbers of rows that are worth trying, the best first."""
        spare = target().registers - vectors - operand_type().itemsize
        most = min(spare // vectors, _MOST_ROWS)
        return most, most - 1

    def arrange(self, weights: Array) -> Array:
        """Lay out the lanes of [..., column, depth] as `add` reads them."""
        return weights.swapaxes(-1, -2)

    def start(self, first_sums: Word, rows: int, vectors: int) -> Sums:
        """Return a tile's registers, given the address of what each column's sums begin at."""
        return [_registers(first_sums, vectors)] * rows

    def add(self, sums: Sums, rows: Sequence[Word], weights: Word) -> Sums:
        """Make a step, with the addresses of each row's operands and of the weights."""
        rights = _registers(weights, len(sums[0]))
        added = []
        for totals, row in zip(sums, rows, strict=True):
            left = broadcast(row, target().lanes, np.int32)
            pairs = zip(totals, rights, strict=True)
            added.append([in_order(dot(total, left, right)) for total, right in pairs])
        return added

    def by_row(self, sums: Sums) -> Sums:
        """Return the tile as [row, vector of columns]."""
        return sums


@attrs.frozen
class ByElement(Broadcasting):
    """SDOT, which picks a lane of the row's register itself."""

    def heights(self, vectors: int) -> tuple[int, ...]:
        most = min((target().registers - vectors - 2) // (vectors + 1), _MOST_ROWS)
        return most, most - 1

    def start(self, first_sums: Word, rows: int, vectors: int) -> Sums:
        # A load leaves the vector pipes free, and a copy from another register does not.
        return [list(map(in_order, _registers(first_sums, vectors))) for _ in range(rows)]

    def add(self, sums: Sums, rows: Sequence[Word], weights: Word) -> Sums:
        lefts = [neon.whole(load(row, self.depth, np.int32)) for row in rows]
        vectors = len(sums[0])
        for index in range(self.depth):
            rights = _registers(weights + index * vectors * target().vector_bytes, vectors)
            picked = (splat(lane(left, index), 4) for left in lefts)
            sums = [
                [neon.sdot(total, right, left) for total, right in zip(totals, rights, strict=True)]
                for totals, left in zip(sums, picked, strict=True)
            ]
        return sums


@attrs.frozen
class Widening(ByElement):
    """NEON without dot products: bytes are multiplied into 16 bits, and pairs summed into 32."""

    def heights(self, vectors: int) -> tuple[int, ...]:
        most = min(16 // vectors, _MOST_ROWS)  # The products in flight need registers too.
        return most, most - 1

    def arrange(self, weights: Array) -> Array:
        pairs = np.ascontiguousarray(weights).view(np.int16).reshape(*weights.shape[:-2], -1, 4, 2)
        return np.ascontiguousarray(pairs.swapaxes(-1, -2)).view(np.int32)

    def add(self, sums: Sums, rows: Sequence[Word], weights: Word) -> Sums:
        rights = list(map(neon.halves, _registers(weights, len(sums[0]))))
        added, lefts = [], self._pairs(rows[0])
        for totals, following in zip(sums, [*rows[1:], None], strict=True):
            pairs = zip(totals, rights, strict=True)
            totals = [neon.widening_dot(total, lefts, right) for total, right in pairs]
            if following is not None:
                lefts = self._pairs(following)
            added.append(list(map(in_order, totals)))
        return added

    def _pairs(self, row: Word) -> list[Value]:
        """Repeat each pair of a row's lane in the half of a register where its weights lie."""
        repeated = (pinned(broadcast(row + 2 * half, 8, np.int16)) for half in (0, 1))
        return [neon.halves(each)[half] for half, each in enumerate(repeated)]


@attrs.frozen
class Matrices(ByElement):
    """I8MM: a register of sums is two rows by two columns."""

    depth: int = 2

    def heights(self, vectors: int) -> tuple[int, ...]:
        most = min(24 // vectors // 2 * 2, _MOST_ROWS)
        return most, most - 2

    def arrange(self, weights: Array) -> Array:
        return weights

    def start(self, first_sums: Word, rows: int, vectors: int) -> Sums:
        pairs = [first_sums + 2 * LANE * pair for pair in range(2 * vectors)]
        return [
            [in_order(broadcast(pair, 2, np.int64).view(np.int32)) for pair in pairs]
            for _ in range(rows // 2)
        ]

    def add(self, sums: Sums, rows: Sequence[Word], weights: Word) -> Sums:
        lefts = [neon.load_halves(*rows[at : at + 2]) for at in range(0, len(rows), 2)]
        columns = [
            [
                neon.smmla(totals[pair], left, right)
                for totals, left in zip(sums, lefts, strict=True)
            ]
            for pair, right in enumerate(_registers(weights, len(sums[0])))
        ]
        return [list(totals) for totals in zip(*columns, strict=True)]

    def by_row(self, sums: Sums) -> Sums:
        rows: Sums = []
        for totals in sums:
            pairs = list(zip(totals[::2], totals[1::2], strict=True))
            # The upper row is made in the place of its sources, so the lower comes first.
            lower = [in_order(shuffle(left, right, (2, 3, 6, 7))) for left, right in pairs]
            upper = [in_order(shuffle(left, right, (0, 1, 4, 5))) for left, right in pairs]
            rows += [upper, lower]
        return rows


@attrs.frozen
class TileRegisters(Broadcasting):
    """AMX, whose sums are not in vector registers. It has a kernel of its own."""

    depth: int = 16
    along_line: int = 0  # If windows are read where they lie: how many a register holds.

    def heights(self, vectors: int) -> tuple[int, ...]:
        return (2 * self.along_line,) if self.along_line else (32, 28)


def choose_amx(rows: int, columns: int, depth: int, run: int, line: int) -> TileRegisters | None:
    """Return how to use AMX, if a product repays waking it and moving the sums out of it.

    A row is read in runs of `run` operands. If rows are windows, `line` lie side by side.
    """
    is_large = rows * columns * depth >= _LEAST_FOR_AMX and min(2 * rows, columns) >= 32
    if not is_large or not target().has("amx-int8"):
        return None
    along_line = next((count for count in range(16, 9, -1) if line and not line % count), 0)
    # Otherwise each window is first gathered into a row, which short runs make slow.
    return TileRegisters(along_line=along_line) if run >= (16 if along_line else 32) else None


def choose_tiling(run: int, has_one_row: bool) -> Broadcasting:
    """Choose among vector instructions, for rows that are read in runs of this many operands."""
    cpu = target()
    if cpu.isa != "neon":
        return Broadcasting()
    if not cpu.has("dotprod"):
        return Widening()
    # A run is padded to whole steps.
    lanes = ceil_div(run, LANE)
    if cpu.has("i8mm") and not has_one_row and lanes > 1:
        return Matrices()
    return ByElement(depth=1 if lanes % 2 and lanes < 16 else 2)


def _registers(address: Word, count: int) -> list[Value]:
    cpu = target()
    return [load(address + cpu.vector_bytes * index, cpu.lanes, np.int32) for index in range(count)]

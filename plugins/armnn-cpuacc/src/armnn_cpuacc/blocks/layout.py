"""How a narrow matrix is packed, and the staged code that reads it.

Rows are packed a vector at a time, one to a lane, and the last vector overlaps the one before. A
vector is its blocks in turn. A block is its scales, its zero points if they vary, and its codes,
32 bits of a row to a lane. Weights of 16 bits have neither scales nor zero points.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum

import attrs
import numpy as np

from armnn.graph import Array
from armnn.sizes import ceil_div
from armnn_cpuacc.blocks import dots
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import call_llvm, fma, load, where
from armnn_cpuacc.native.program import aligned_zeros

WORD = 4  # Bytes.
LONGEST_STEP = 32


class FloatFormat(Enum):
    """A way to store floats."""

    BFLOAT16 = "uint16"
    FLOAT16 = "float16"
    FLOAT32 = "float32"

    @property
    def itemsize(self) -> int:
        return np.dtype(self.value).itemsize

    def holds(self, floats: Array) -> bool:
        """Return whether storing these float32 so would lose nothing."""
        if self is FloatFormat.BFLOAT16:
            return not np.bitwise_or.reduce(floats.view(np.uint32), axis=None) & 0xFFFF
        with np.errstate(over="ignore"):
            return np.array_equal(self.narrow(floats), floats)

    def narrow(self, floats: Array) -> Array:
        if self is FloatFormat.BFLOAT16:
            return floats.view(np.uint16)[..., 1::2]
        return floats.astype(self.value, copy=False)

    def load(self, address: Word) -> Value:
        stored = load(address, target().lanes, self.value)
        if self is FloatFormat.BFLOAT16:
            return (stored.astype(np.uint32) << 16).view(np.float32)
        return stored.astype(np.float32)


@attrs.frozen
class Layout:
    """Kernels take `step` weights of each row at a time, and a block has `steps` of those."""

    real: FloatFormat  # Of the scales and zero points, or else of the weights.
    bits: int = 16
    step: int = LONGEST_STEP
    steps: int = 1
    zero_point: int | None = 0  # None if each block has its own.
    levels: tuple[float, ...] = ()

    @property
    def is_coded(self) -> bool:
        return self.bits < 16

    @property
    def header_bytes(self) -> int:
        fields = 2 if self.zero_point is None else 1
        return fields * target().lanes * self.real.itemsize if self.is_coded else 0

    @property
    def step_bytes(self) -> int:
        return target().lanes * self.step * self.bits // 8

    @property
    def block_bytes(self) -> int:
        return self.header_bytes + self.steps * self.step_bytes

    def blocks(self, width: int) -> int:
        return ceil_div(width, self.step * self.steps)

    def pack_codes(self, codes: Array, scales: Array, zero_points: Array) -> Array:
        header = [scales]
        if self.zero_point is None:
            header.append(np.broadcast_to(zero_points, scales.shape).copy())
        fields = [self.real.narrow(each)[..., None] for each in header]
        return _interleave([*fields, codes.view(np.uint32)])

    def pack_floats(self, weights: Array) -> Array:
        halves = self.real.narrow(weights)
        if missing := -weights.shape[1] % self.step:
            halves = np.pad(halves, ((0, 0), (0, missing)))
        return _interleave([halves.reshape(len(halves), -1, self.step)])

    def header(self, block: Word) -> tuple[Value, Value]:
        """Load a block's scales and zero points."""
        scales = self.real.load(block)
        if self.zero_point is None:
            return scales, self.real.load(block + self.header_bytes // 2)
        return scales, constant(self.zero_point, np.float32, scales.lanes)

    def weights(self, block: Word, start: Word) -> Iterator[Value]:
        """Yield the weights of the step at `start`, as float32, each when it is asked for."""
        if not self.is_coded:
            for offset in range(0, self.step_bytes, self.step_bytes // self.step):
                yield self.real.load(start + offset)
            return
        scales, zero_points = self.header(block)
        offsets = -zero_points * scales
        for words in self._words(start):
            for index in range(8 * WORD // self.bits):
                yield fma(self._level(words, index), scales, offsets)

    def codes(self, start: Word) -> Iterator[Value]:
        """Yield the codes of a step, one to a byte: of each word, every byte's first, and so on."""
        for words in self._words(start):
            octets = words.view(np.uint8) ^ dots.lift(self.bits)
            for shift in range(0, 8, self.bits):
                # Only Arm can shift bytes.
                lanes = octets if target().isa == "neon" else octets.view(np.uint32)
                yield ((lanes >> shift).view(np.uint8) & (2**self.bits - 1)).view(np.int32)

    def _words(self, start: Word) -> Iterator[Value]:
        for offset in range(0, self.step_bytes, target().vector_bytes):
            yield load(start + offset, target().lanes, np.uint32)

    def _level(self, words: Value, index: int) -> Value:
        """Return what code `index` of each word stands for, before zero point and scale."""
        shifted = words >> (index * self.bits)
        if self.bits <= 4 and target().isa == "avx512":
            return _look_up(np.resize(self.levels or range(2**self.bits), 16), shifted)
        codes: Value = shifted & (2**self.bits - 1)
        if self.levels:
            return _look_up(np.resize(self.levels, 16), codes)
        return codes.view(np.int32).astype(np.float32)


def _interleave(fields: list[Array]) -> Array:
    """Pack fields [rows, blocks, items] into bytes [vectors, blocks, *]."""
    (rows, blocks, _), lanes = fields[0].shape, target().lanes
    sizes = [lanes * field.shape[2] * field.itemsize for field in fields]
    packed = aligned_zeros((ceil_div(rows, lanes), blocks, sum(sizes)), np.uint8)
    for field, room in zip(fields, np.split(packed, np.cumsum(sizes)[:-1], axis=2), strict=True):
        by_lane = room.view(field.dtype).reshape(len(packed), blocks, -1, lanes)
        by_row = by_lane.transpose(0, 3, 1, 2)
        by_row[: rows // lanes] = field[: rows - rows % lanes].reshape(-1, *by_row.shape[1:])
        by_row[-1] = field[-lanes:]
    return packed


def _look_up(table: Array, codes: Value) -> Value:
    """Map each lane through 16 floats. AVX-512 alone ignores a code's upper bits."""
    isa, lanes = target().isa, target().lanes
    pieces = [constant(piece, np.float32, lanes) for piece in table.reshape(-1, lanes)]
    if isa == "neon":
        picks = (codes * 0x04040404 + 0x03020100).view(np.uint8).ir
        octets = (piece.view(np.uint8).ir for piece in pieces)
        picked = call_llvm("llvm.aarch64.neon.tbl4.v16i8", picks.type, *octets, picks)
        return Value(picked, np.uint8).view(np.float32)
    name = "llvm.x86.avx2.permps" if isa == "avx2" else "llvm.x86.avx512.permvar.sf.512"
    found = [Value(call_llvm(name, each.ir.type, each.ir, codes.ir), np.float32) for each in pieces]
    return where(codes < 8, *found) if isa == "avx2" else found[0]

"""Weights of a few bits, with a scale for each block of a row, which backends can keep packed.

A matrix [rows, width] is three tensors:

- `codes`, uint8 [rows, blocks, bytes]. A byte holds `8 // bits` codes, the first in its low bits.
  The last block may reach past `width`.
- `scales`, float [rows, blocks].
- `zero_points`, floats like the scales, or a scalar that serves every block.

A weight is `scale * (code - zero_point)`. If there are `levels`, `levels[code]` stands for `code`.
"""

import attrs
import numpy as np

from armnn.graph import Array, Builder, Operator, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import require_indices, require_rank, require_same_dtype
from armnn.ops.elementwise import Binary, BinaryKind, Cast
from armnn.ops.indexing import Gather
from armnn.ops.layout import Reshape, Slice
from armnn.ops.linear import FullyConnected


@attrs.frozen
class BlockDequantize(Operator):
    """codes, scales, zero points -> the matrix that they stand for.

    A product or a `Gather` of its constant result becomes one of the two operators below.
    """

    bits: int
    width: int
    levels: tuple[float, ...] = attrs.field(default=(), converter=tuple[float, ...])

    def pack(self, codes: Array, block_size: int) -> Array:
        """Codes, uint8 [rows, width], as this operator takes them."""
        padded = np.pad(codes, ((0, 0), (0, -self.width % block_size)))
        fields = padded.reshape(len(codes), -1, block_size * self.bits // 8, 8 // self.bits)
        packed = fields[..., 0].copy()
        for index in range(1, 8 // self.bits):
            packed |= fields[..., index] << (index * self.bits)
        return packed

    def block_size(self, codes: Tensor) -> int:
        return codes.shape[2] * 8 // self.bits

    def infer(self, codes: Tensor, scales: Tensor, zero_points: Tensor) -> Tensor:
        refuse_if(self.bits not in (2, 4, 8), f"codes have 2, 4 or 8 bits, not {self.bits}")
        refuse_if(len(self.levels) not in (0, 2**self.bits), "there must be a level for each code")
        require_rank(3, codes=codes)
        refuse_if(codes.dtype != np.uint8 or codes.quantization, "the codes must be plain uint8")
        refuse_if(scales.dtype.kind != "f", "the scales must be floats")
        require_same_dtype(scales, zero_points)
        refuse_if(differ(scales.shape, codes.shape[:2]), "there must be a scale for each block")
        misfit = zero_points.rank > 0 and differ(zero_points.shape, scales.shape)
        refuse_if(misfit, "there must be one zero point, or one for each block")
        blocks, size = codes.shape[1], self.block_size(codes)
        fits = self.width > 0 and (blocks - 1) * size < self.width <= blocks * size
        refuse_if(not fits, f"{blocks} blocks of {size} do not make rows of {self.width}")
        return scales.like((codes.shape[0], self.width))

    def decompose(
        self, builder: Builder, codes: Tensor, scales: Tensor, zero_points: Tensor
    ) -> Tensor:
        def reshape(x: Tensor, *shape: int) -> Tensor:
            return builder.apply(Reshape(shape), x)

        rows, blocks, _ = codes.shape
        size = self.block_size(codes)
        table = builder.constant(self.levels_by_byte(), scales.dtype)
        levels = builder.apply(Gather(), table, builder.apply(Cast(np.int32), codes))
        if zero_points.rank:
            zero_points = reshape(zero_points, rows, blocks, 1)
        steps = reshape(levels, rows, blocks, size)
        steps = builder.apply(Binary(BinaryKind.SUB), steps, zero_points)
        real = builder.apply(Binary(BinaryKind.MUL), steps, reshape(scales, rows, blocks, 1))
        real = reshape(real, rows, blocks * size)
        return builder.apply(Slice.along(1, slice(0, self.width), 2), real)

    def levels_by_byte(self) -> Array:
        """[256, 8 // bits]: what the codes in each possible byte stand for."""
        codes = np.arange(256)[:, None] >> np.arange(0, 8, self.bits) & (2**self.bits - 1)
        return np.asarray(np.take(self.levels or range(2**self.bits), codes), np.float32)


@attrs.frozen
class BlockFullyConnected(Operator):
    """x [..., width], codes, scales, zero points, bias [rows] -> [..., rows].

    If it `may_round`, a backend is free to round each block of `x` to 8 bits on its own scale.
    """

    weights: BlockDequantize
    may_round: bool = False

    def infer(
        self, x: Tensor, codes: Tensor, scales: Tensor, zero_points: Tensor, bias: Tensor
    ) -> Tensor:
        refuse_if(x.dtype.kind != "f", "the input must be floats")
        return FullyConnected().infer(x, self.weights.infer(codes, scales, zero_points), bias)

    def decompose(
        self,
        builder: Builder,
        x: Tensor,
        codes: Tensor,
        scales: Tensor,
        zero_points: Tensor,
        bias: Tensor,
    ) -> Tensor:
        weights = builder.apply(self.weights, codes, scales, zero_points)
        return builder.apply(FullyConnected(), x, weights, bias)


@attrs.frozen
class BlockGather(Operator):
    """indices [...], codes, scales, zero points -> [..., width]: those rows, as `Gather` picks."""

    table: BlockDequantize
    wraps: bool = True

    def infer(self, indices: Tensor, codes: Tensor, scales: Tensor, zero_points: Tensor) -> Tensor:
        require_indices(indices)
        return self.table.infer(codes, scales, zero_points).like((*indices.shape, self.table.width))

    def decompose(self, builder: Builder, indices: Tensor, *matrix: Tensor) -> Tensor:
        flat = builder.apply(Reshape((indices.size,)), indices)
        pick = Gather(wraps=self.wraps)
        picked = (builder.apply(pick, each, flat) if each.rank else each for each in matrix)
        rows = builder.apply(self.table, *picked)
        return builder.apply(Reshape((*indices.shape, self.table.width)), rows)

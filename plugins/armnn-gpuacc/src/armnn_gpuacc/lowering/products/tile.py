"""The shape of a work-group's share of a matrix product. kernels/gemm/tile.h explains the terms."""

from __future__ import annotations

import enum

import attrs

from armnn_gpuacc.launch import Target


class Arithmetic(enum.Enum):
    FLOAT = "float"
    """Ordinary multiply-adds, on any device and whatever the storage type."""
    TF32 = "tf32"
    HALF = "half"

    @classmethod
    def best(cls, target: Target) -> Arithmetic:
        if target.ptx and target.fp16:
            return cls.HALF
        return cls.TF32 if target.ptx and target.fast_math else cls.FLOAT

    @property
    def chunk(self) -> int:
        """Elements in 16 bytes of local memory."""
        return 8 if self is Arithmetic.HALF else 4


@attrs.frozen
class Tile:
    item_m: int
    item_n: int
    warps_m: int
    warps_n: int
    slices: int
    chunks: int
    stages: int

    def __str__(self) -> str:
        return "-".join(map(str, attrs.astuple(self)))

    @property
    def rows(self) -> int:
        return 8 * self.item_m * self.warps_m

    @property
    def columns(self) -> int:
        return 4 * self.item_n * self.warps_n

    @property
    def sums(self) -> int:
        """Those that each work-item holds."""
        return self.item_m * self.item_n

    @property
    def warps(self) -> int:
        return self.warps_m * self.warps_n * self.slices

    @property
    def items(self) -> int:
        return 32 * self.warps

    @property
    def local_bytes(self) -> int:
        pipeline = 16 * self.stages * self.chunks * (self.rows + self.columns)
        partial_sums = 4 * self.slices * self.rows * self.columns if self.slices > 1 else 0
        return max(pipeline, partial_sums)

    @property
    def defines(self) -> dict[str, int]:
        return {name.upper(): value for name, value in attrs.asdict(self).items()}

"""The shape of a work-group's share of a matrix product. kernels/gemm/tile.h explains the terms."""

from __future__ import annotations

import enum
import itertools
from typing import ClassVar, TypeAlias

import attrs

from armnn_gpuacc.launch import Target


class Arithmetic(enum.Enum):
    FLOAT = "float"
    """Ordinary multiply-adds, on any device and whatever the storage type."""
    TF32 = "tf32"
    HALF = "half"
    BYTES = "bytes"

    @classmethod
    def best(cls, target: Target) -> Arithmetic:
        """For floats."""
        if target.ptx and target.fp16:
            return cls.HALF
        return cls.TF32 if target.ptx and target.fast_math else cls.FLOAT

    @property
    def chunk(self) -> int:
        """Elements in 16 bytes of local memory."""
        return {Arithmetic.HALF: 8, Arithmetic.BYTES: 16}.get(self, 4)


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
        return max(pipeline, partial_sums + 8 * self.rows)

    @property
    def can_merge(self) -> bool:
        """As `Launch` has it."""
        return type(self) is Tile and self.sums <= 32 and self.items <= 256

    def needs_hopper(self, target: Target) -> bool:
        return self.local_bytes > target.local_memory_bytes

    def parts(self, arithmetic: Arithmetic, target: Target) -> tuple[str, ...]:
        """The files that give the geometry, and then those that give the kernel."""
        on_tensor_cores = target.ptx and arithmetic is not Arithmetic.FLOAT
        return "tile.h", f"multiply_{'tensor' if on_tensor_cores else 'portable'}.h", "tiled.cl"

    def defines(self, arithmetic: Arithmetic) -> dict[str, object]:
        return _in_capitals(self)


@attrs.frozen
class WarpgroupTile(Tile):
    """For Hopper, in halves or bytes. It may take more local memory than the driver reports."""

    item_m: int = attrs.field(default=2, init=False)
    warps_n: int = attrs.field(default=1, init=False)
    slices: int = attrs.field(default=1, init=False)

    def __str__(self) -> str:
        return f"warpgroups {self.rows}x{self.columns}-{self.chunks}-{self.stages}"

    def needs_hopper(self, target: Target) -> bool:
        return True

    def parts(self, arithmetic: Arithmetic, target: Target) -> tuple[str, ...]:
        return "tile.h", "multiply_warpgroup.h", "tiled.cl"

    def defines(self, arithmetic: Arithmetic) -> dict[str, object]:
        """The instruction names each sum, which is more than C's macros can spell."""
        pairs = itertools.product(range(0, self.item_n, 2), range(2), range(2))
        operands = ", ".join(f"SUM_OPERAND(sums[{i}][{j + k}])" for j, i, k in pairs)
        sums = ", ".join(f"%{number}" for number in range(self.sums))
        types, factors = "k16.f32.f16.f16", ", 1, 1, 0, 0"
        if arithmetic is Arithmetic.BYTES:
            types, factors = 'k32.s32." JOIN(BYTE_, A) ".s8', ""
        instruction = (
            f"wgmma.mma_async.sync.aligned.m64n{self.columns}{types} "
            f"{{{sums}}}, %{self.sums}, %{self.sums + 1}, 1{factors};"
        )
        statement = f'asm volatile(HOPPER_ONLY "{instruction}" : {operands} : "l"(a), "l"(b))'
        return {**_in_capitals(self), "WARPGROUP_PRODUCT(a, b)": statement}


@attrs.frozen
class RegisterTile:
    """kernels/gemm/registers.h explains the terms."""

    item_m: int
    item_n: int
    down: int
    across: int
    can_merge: ClassVar[bool] = True

    def __str__(self) -> str:
        return f"registers {'-'.join(map(str, attrs.astuple(self)))}"

    @property
    def rows(self) -> int:
        return self.item_m * self.down

    @property
    def columns(self) -> int:
        return self.item_n * self.across

    @property
    def items(self) -> int:
        return self.down * self.across

    def needs_hopper(self, target: Target) -> bool:
        return False

    def parts(self, arithmetic: Arithmetic, target: Target) -> tuple[str, ...]:
        return "registers.h", "registers.cl"

    def defines(self, arithmetic: Arithmetic) -> dict[str, object]:
        return _in_capitals(self)


AnyTile: TypeAlias = Tile | RegisterTile


def _in_capitals(tile: AnyTile) -> dict[str, object]:
    return {name.upper(): value for name, value in attrs.asdict(tile).items()}

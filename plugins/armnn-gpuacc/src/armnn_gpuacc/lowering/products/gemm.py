"""Launches of the kernels in kernels/gemm, which all dense products come down to."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Array, Tensor
from armnn.sizes import ceil_div, estimate, is_known_to_be, is_open, round_up
from armnn_gpuacc.launch import (
    Divisor,
    Launch,
    SizeStruct,
    Target,
    Variants,
    constant,
    for_hopper,
    is_multiple,
    packed,
    program,
    read_source,
    storage_type,
)
from armnn_gpuacc.lowering.epilogue import Epilogue
from armnn_gpuacc.lowering.products.ranking import Staging, Workload, estimates
from armnn_gpuacc.lowering.products.tile import AnyTile, Arithmetic
from armnn_gpuacc.lowering.products.window import FilterWindow
from armnn_gpuacc.lowering.source import c_type
from armnn_gpuacc.operators import Norm

_LARGEST_CHUNK = 8  # Of floats.
# Work-groups that all read so few weights queue for them, unless each unit caches its own.
_CROWDED_BYTES = 2**14
_EPILOGUES_AT_ONCE = 4  # With 8, their registers cost an H200 more than their overlap gains.


@attrs.frozen
class Batch:
    """Matrix `i` of a batch starts at element `i // repeats % count * stride`."""

    count: int = 1
    stride: int = 0
    repeats: int = 1

    def sizes(self, operand: str) -> dict[str, int | Divisor]:
        return {
            f"{operand}_repeats": Divisor(self.repeats),
            f"{operand}_matrices": Divisor(self.count),
            f"{operand}_matrix_stride": self.stride,
        }


@attrs.frozen
class Depthwise:
    """A depthwise convolution whose result is the left operand."""

    filter: Tensor
    """[taps + 1, channels]: the last row is the bias."""
    clamp: tuple[float, float]


@attrs.frozen
class Normalization:
    """Each row counts as if `op` had run on it, with no gain or bias."""

    op: Norm
    column_sums: Tensor
    moments: Tensor | None = None
    """An output: the mean and the reciprocal deviation of each row."""


@attrs.frozen
class Rows:
    """The left operand: for each output pixel, `channels` channels of each tap of its window."""

    tensor: Tensor
    window: FilterWindow
    channels: int
    batch: Batch = Batch()
    depthwise: Depthwise | None = None
    gate: Tensor | None = None
    """A factor for each channel of each image."""
    order: Tensor | None = None
    """Which of a matrix's rows each one is."""
    norm: Normalization | None = None

    @property
    def depth(self) -> int:
        return self.channels * (1 if self.depthwise else self.window.taps)

    def in_chunks(self, chunk: int) -> bool:
        return is_multiple(self.channels, chunk) and not self.window.planar

    @property
    def parameters(self) -> tuple[Tensor, ...]:
        """The kernel's other tensors that go with this one."""
        if self.depthwise:
            return (self.depthwise.filter,)
        of_norm = (self.norm.column_sums, self.norm.moments) if self.norm else ()
        return tuple(filter(None, (self.gate, self.order, *of_norm)))

    def is_gated_in_place(self, chunk: int) -> bool:
        """Halves are copied as they are, and scaled once they are in local memory."""
        if not self.gate or chunk != Arithmetic.HALF.chunk:
            return False
        return self.gate.dtype == self.tensor.dtype == np.float16

    def kind(self, chunk: int) -> str:
        """Which kernels/gemm/rows_*.h stages it."""
        if self.depthwise:
            return "depthwise"
        if self.gate:
            return "gated"
        return "dense" if self.window.is_pointwise and self.in_chunks(chunk) else "window"


@attrs.frozen
class BlockScaling:
    """What makes weights of codes. `size` of them share a scale."""

    op: ops.BlockDequantize
    size: int
    scales: Tensor
    zero_points: Tensor

    @property
    def parameters(self) -> tuple[Tensor, ...]:
        levels = [constant(self.op.levels, np.float32)] if self.op.levels else []
        return self.scales, self.zero_points, *levels

    @property
    def sizes(self) -> dict[str, int | Divisor]:
        return {"block_size": Divisor(self.size), "zero_stride": int(self.zero_points.rank > 0)}

    def defines(self, chunk: int) -> dict[str, object]:
        return {
            "BITS": self.op.bits,
            "Codes": c_type(f"u{chunk * self.op.bits // 8}"),
            "SCALE": storage_type(self.scales),
            "LEVELS": bool(self.op.levels),
        }


@attrs.frozen
class Columns:
    """The right operand, with element (column, k) at `column * stride + k * depth_stride`."""

    tensor: Tensor
    count: int
    stride: int
    depth_stride: int = 1
    batch: Batch = Batch()
    blocks: BlockScaling | None = None

    @classmethod
    def of_weights(cls, weights: Tensor, groups: int, target: Target) -> Columns:
        """From weights whose first axis is the groups' columns, and whose others are the depth."""
        count, depth = weights.shape[0], weights.size // weights.shape[0]
        if weights.is_constant:
            depth = round_up(depth, _LARGEST_CHUNK)
            dtype = np.float16 if target.fp16 else np.float32
            weights = packed("padded rows", (count, depth), dtype, _pad_rows, weights)
        return cls(weights, count // groups, depth, batch=Batch(groups, count // groups * depth))

    def in_chunks(self, chunk: int) -> bool:
        return is_known_to_be(self.depth_stride, 1) and is_multiple(self.stride, chunk)


def _pad_rows(weights: Array) -> Array:
    rows = weights.reshape(len(weights), -1)
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % _LARGEST_CHUNK)))


@attrs.frozen
class Product:
    """A batch of products, which lie side by side in the output's channels or are stacked."""

    rows: Rows
    columns: Columns
    output: Tensor
    epilogue: Epilogue
    groups: int = 1
    stacked: int = 1
    scatter: Mapping[str, int | Divisor] | None = None
    """The sizes that `place_of` needs for a transposed convolution."""
    gapped: bool = False
    """The output may have gaps between its rows, which `Launch.with_row_gap` then gives."""

    @property
    def extent(self) -> int:
        return self.stacked * self.rows.window.pixels

    @property
    def is_asymmetric(self) -> bool:
        """Its weights are bytes with a zero point."""
        return bool(self.epilogue.defines.get("ASYMMETRIC"))

    def times(self, target: Target, extent: int) -> dict[str, float]:
        """What each tile is expected to take if `self.extent` were this, the likeliest first."""
        work = self._workload(target)
        if is_open(self.rows.window.pixels):
            work = attrs.evolve(work, rows=ceil_div(extent, estimate(self.stacked)))
        else:
            work = attrs.evolve(work, matrices=self.groups * ceil_div(extent, work.rows))
        return {str(tile): time for tile, time in estimates(work, target).items()}

    def variants(self, target: Target) -> Variants:
        work = self._workload(target)
        problem = (
            f"gemm {work.arithmetic.value} {work.staging.name.lower()} "
            f"{storage_type(self.rows.tensor)} {self.rows.window} "
            f"to {work.matrices}x{work.rows}x{work.columns}"
        )
        ways = {str(tile): partial(self.launches, tile, target) for tile in estimates(work, target)}
        typical = estimate(self.stacked) * work.rows
        return Variants(problem, ways, self.extent, partial(self.times, target), typical)

    def launches(self, tile: AnyTile, target: Target) -> tuple[Launch, ...]:
        arithmetic, blocks = self.arithmetic(target), self.columns.blocks
        row_tiles = ceil_div(self.rows.window.pixels, tile.rows)
        column_tiles = ceil_div(self.columns.count, tile.columns)
        sizes = self._sizes(row_tiles, column_tiles)
        kind = self.rows.kind(arithmetic.chunk)
        geometry, *kernel = tile.parts(arithmetic, target)
        files = [
            geometry,
            "chunks.h",
            *([] if kind in ("dense", "gated") else ["window.h"]),
            f"rows_{kind}.h",
            "columns_blocks.h" if blocks else "columns_dense.h",
            *(["moments.h"] if self.rows.norm else []),
            "product.h",
            *kernel,
        ]
        source = program(
            target,
            self._defines(tile, arithmetic, target),
            sizes.declaration,
            read_source("ptx.h") if target.ptx else "",
            self.epilogue.source,
            *(read_source(f"gemm/{name}") for name in files),
        )
        operands = (self.rows.tensor, self.columns.tensor, self.output)
        parameters = (*self.rows.parameters, *(blocks.parameters if blocks else ()))
        arguments = (*operands, sizes, *parameters, *self.epilogue.arguments)
        work_groups = self.groups * self.stacked * row_tiles * column_tiles
        ranges = (work_groups * tile.items,), (tile.items,)
        can_merge = tile.can_merge and not self._workload(target).is_long
        return (Launch(source, "gemm", arguments, *ranges, can_merge),)

    def arithmetic(self, target: Target) -> Arithmetic:
        return Arithmetic.best(target) if self.rows.tensor.dtype.kind == "f" else Arithmetic.BYTES

    def _workload(self, target: Target) -> Workload:
        arithmetic = self.arithmetic(target)
        return Workload(
            matrices=estimate(self.groups * self.stacked),
            rows=self.rows.window.typical_pixels,
            columns=estimate(self.columns.count),
            depth=estimate(self.rows.depth),
            staging=self._staging(arithmetic.chunk),
            arithmetic=arithmetic,
            asymmetric=self.is_asymmetric,
        )

    def _staging(self, chunk: int) -> Staging:
        if self.rows.depthwise:
            return Staging.DEPTHWISE
        if self.rows.gate and not self.rows.is_gated_in_place(chunk):
            return Staging.GATED
        if self.columns.blocks:
            return Staging.BLOCKS
        copied = self.rows.in_chunks(chunk) and self.columns.in_chunks(chunk)
        return Staging.CHUNKS if copied else Staging.ELEMENTS

    def _defines(self, tile: AnyTile, arithmetic: Arithmetic, target: Target) -> dict[str, object]:
        def copy(operand: Rows | Columns) -> str | bool:
            if not operand.in_chunks(arithmetic.chunk):
                return False
            as_stored = operand.tensor.dtype.itemsize * arithmetic.chunk == 16
            if not (target.ptx and as_stored):
                return "COPY_CONVERTING"
            is_weights = operand is self.columns
            is_crowded = is_weights and estimate(operand.tensor.nbytes) <= _CROWDED_BYTES
            # A sector of the shared cache is two chunks, and reading half of one is slow.
            run = self.columns.stride if is_weights else self.rows.channels
            splits_sectors = not is_multiple(run, 2 * arithmetic.chunk)
            return "COPY_CACHED" if is_crowded or splits_sectors else "COPY_ASYNC"

        # The widest store, up to 16 bytes, that stays within a group and within a work-item.
        channels = self.output.shape[-1] // self.groups
        widths = (min(16 // self.output.dtype.itemsize, 8), 4, 1)
        width = next(
            width for width in widths if is_multiple(channels, width) and tile.item_n % width == 0
        )
        filter_height, filter_width = self.rows.window.filter_size
        return {
            **tile.defines(arithmetic),
            **self.epilogue.defines,
            **(self.columns.blocks.defines(arithmetic.chunk) if self.columns.blocks else {}),
            **for_hopper(target.hopper and tile.needs_hopper(target)),
            "EARLY_COLUMNS": target.ptx and self.columns.tensor.is_constant,
            "AT_ONCE": max(tile.item_m, _EPILOGUES_AT_ONCE if target.ptx else 1),
            "NORMALIZED": self.rows.norm is not None,
            "CENTRED": bool(self.rows.norm and isinstance(self.rows.norm.op, ops.LayerNorm)),
            "KEEPS_MOMENTS": bool(self.rows.norm and self.rows.norm.moments),
            "ORDERED": self.rows.order is not None,
            "CHUNK": arithmetic.chunk,
            "WIDTH": width,
            "A": storage_type(self.rows.tensor),
            "B": storage_type(self.columns.tensor),
            "GATE": self.rows.gate is not None and storage_type(self.rows.gate),
            "GATED_IN_PLACE": self.rows.is_gated_in_place(arithmetic.chunk),
            "OUT": storage_type(self.output),
            "COPY_A": copy(self.rows),
            "COPY_B": copy(self.columns),
            "GAPPED": self.gapped,
            "SCATTERED": self.scatter is not None,
            "FILTER_HEIGHT": self.rows.depthwise is not None and filter_height,
            "FILTER_WIDTH": self.rows.depthwise is not None and filter_width,
        }

    def _sizes(self, row_tiles: int, column_tiles: int) -> SizeStruct:
        group_channels = self.output.shape[-1] // self.groups if self.groups > 1 else 0
        low, high = self.rows.depthwise.clamp if self.rows.depthwise else (0, 0)
        return SizeStruct(
            {
                "rows": self.rows.window.pixels,
                "columns": self.columns.count,
                "depth": self.rows.depth,
                "row_tiles": Divisor(row_tiles),
                "column_tiles": Divisor(column_tiles),
                "channels": Divisor(self.rows.channels),
                **self.rows.window.sizes,
                **self.rows.batch.sizes("a"),
                **self.columns.batch.sizes("b"),
                "b_column_stride": self.columns.stride,
                "b_depth_stride": self.columns.depth_stride,
                "out_row_stride": self.output.shape[-1],
                "out_matrix_stride": group_channels
                if self.groups > 1
                else self.rows.window.pixels * self.columns.count,
                "row_gap": 0,
                "channel_matrix_stride": group_channels,
                "depthwise_low": float(low),
                "depthwise_high": float(high),
                "epsilon": float(self.rows.norm.op.epsilon if self.rows.norm else 0),
                **(self.scatter or {}),
                **self.epilogue.sizes,
                **(self.columns.blocks.sizes if self.columns.blocks else {}),
            }
        )

"""Which tiles suit a product, by a model of a GPU's time.

The costs are in microseconds, fitted to an H100 and an H200 over convolutions and matrix products
of many shapes. Only the order that they give matters, and the tuner can correct that.
"""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import attrs

from armnn.sizes import ceil_div
from armnn_gpuacc.launch import Target
from armnn_gpuacc.lowering.products.tile import (
    AnyTile,
    Arithmetic,
    RegisterTile,
    Tile,
    WarpgroupTile,
)

# Few, since each costs a build: a hundred more made the average layer 2% faster.
_FLOAT_TILES = (
    Tile(8, 8, 2, 2, slices=1, chunks=8, stages=2),
    Tile(8, 8, 2, 1, slices=1, chunks=2, stages=2),
    Tile(4, 8, 2, 2, slices=1, chunks=8, stages=3),
    Tile(4, 8, 4, 1, slices=1, chunks=8, stages=2),
    Tile(4, 8, 4, 1, slices=1, chunks=4, stages=2),
    Tile(4, 4, 4, 1, slices=1, chunks=8, stages=2),
    Tile(2, 8, 2, 2, slices=1, chunks=8, stages=2),
    Tile(2, 4, 4, 1, slices=1, chunks=8, stages=4),
    Tile(8, 8, 1, 1, slices=4, chunks=16, stages=2),
    Tile(4, 8, 1, 1, slices=4, chunks=16, stages=3),
    Tile(2, 8, 1, 1, slices=4, chunks=16, stages=4),
    Tile(2, 4, 1, 1, slices=4, chunks=16, stages=4),
    Tile(2, 8, 1, 1, slices=8, chunks=32, stages=2),
    Tile(2, 4, 1, 1, slices=16, chunks=32, stages=3),
    Tile(1, 4, 1, 1, slices=8, chunks=32, stages=4),
)
_TENSOR_TILES = (
    Tile(8, 16, 2, 2, slices=1, chunks=4, stages=3),
    Tile(8, 8, 2, 2, slices=1, chunks=8, stages=2),
    Tile(8, 8, 2, 2, slices=1, chunks=4, stages=2),
    Tile(8, 8, 1, 2, slices=1, chunks=8, stages=2),
    Tile(4, 8, 2, 2, slices=1, chunks=8, stages=3),
    Tile(4, 8, 4, 1, slices=1, chunks=4, stages=2),
    Tile(4, 8, 4, 1, slices=1, chunks=2, stages=2),
    Tile(4, 8, 2, 1, slices=1, chunks=8, stages=4),
    Tile(4, 8, 1, 2, slices=1, chunks=8, stages=4),
    Tile(4, 4, 4, 1, slices=1, chunks=4, stages=4),
    Tile(2, 4, 4, 1, slices=1, chunks=4, stages=2),
    Tile(4, 8, 1, 1, slices=4, chunks=16, stages=3),
    Tile(2, 8, 1, 1, slices=8, chunks=32, stages=2),
    Tile(2, 4, 1, 1, slices=8, chunks=32, stages=3),
)
# For Hopper's larger local memory. A small layer is soonest done by one such group on each unit.
_HOPPER_TILES = (
    Tile(2, 8, 4, 2, slices=1, chunks=8, stages=6),
    Tile(4, 8, 2, 4, slices=1, chunks=8, stages=4),
    Tile(4, 8, 2, 1, slices=4, chunks=16, stages=4),
    Tile(2, 8, 1, 1, slices=8, chunks=32, stages=4),
    Tile(4, 4, 1, 1, slices=8, chunks=32, stages=4),
)
_WARPGROUP_TILES = (
    WarpgroupTile(item_n=24, warps_m=12, chunks=8, stages=5),
    WarpgroupTile(item_n=32, warps_m=8, chunks=8, stages=3),
    WarpgroupTile(item_n=32, warps_m=8, chunks=8, stages=2),
    WarpgroupTile(item_n=24, warps_m=8, chunks=8, stages=3),
    WarpgroupTile(item_n=16, warps_m=8, chunks=8, stages=4),
    WarpgroupTile(item_n=32, warps_m=4, chunks=8, stages=6),
    WarpgroupTile(item_n=32, warps_m=4, chunks=8, stages=3),
    WarpgroupTile(item_n=32, warps_m=4, chunks=4, stages=3),
    WarpgroupTile(item_n=16, warps_m=4, chunks=8, stages=4),
    WarpgroupTile(item_n=16, warps_m=4, chunks=8, stages=2),
)
# Sums down and across, and the most work-items across. Mali keeps all its threads only for kernels
# of at most 32 registers, and half of them up to 64.
_REGISTER_BLOCKS = ((4, 4, 4), (2, 4, 4), (4, 8, 4), (1, 4, 64))
_REGISTER_ITEMS = 64
_MOST_PORTABLE_ITEMS, _MOST_PORTABLE_SUMS = 256, 32  # Mobile GPUs have few registers.


class _Costs(NamedTuple):
    multiply: float  # A sum's multiply-adds, for one chunk of depth.
    read: float  # A warp's read of a chunk from local memory.
    stage: float  # Staging a chunk.
    store: float  # Finishing and storing a sum.
    start: float  # Starting a work-group.
    wait: float  # Awaiting memory.
    step: float = 0  # A turn of the pipeline.
    lone: float = 1.55  # How much slower a lone warp is than a full unit.
    lone_gathering: float = 1.55  # The same, where it stages through its registers.
    launch: float = 3.0


_NARROW_COSTS = _Costs(5.2e-6, 1.5e-5, 6.3e-5, 1e-4, 1.2, 0.22, 0.16, 0.08, 8.6, 3.8)
_COSTS = {
    Arithmetic.FLOAT: _Costs(1.9e-5, 4.4e-4, 7e-5, 8e-5, 1.0, 0.35),
    Arithmetic.TF32: _Costs(2.6e-6, 2.7e-4, 7e-5, 8e-5, 1.0, 0.35),
    Arithmetic.HALF: _NARROW_COSTS,
    Arithmetic.BYTES: _NARROW_COSTS,
}
_WARPGROUP_COSTS = _NARROW_COSTS._replace(multiply=9.1e-7, read=0, stage=9.4e-5, store=1.3e-4)
_LAUNCH, _LONE_WARPGROUP_SHARE = 3.0, 0.4
# In a megakernel a launch costs little, unless its groups leave no room for the next to get ready.
_MERGED_LAUNCH, _MERGED_GROUPS, _CROWDING, _CROWDING_SHARE = 1.1, 2, 0.8, 0.2
# The narrow costs were fitted mostly to small launches. In a large one, `_HOPPER_TILES` are slower
# than that, and so are all tiles but the warpgroups' where the result is wide.
_OUTDONE_SLOWDOWN, _WIDE_COLUMNS = 1.5, 128
# A short kernel that cannot join a megakernel mostly waits for the host.
_HOST_LAUNCH, _HOST_SHARE, _LONG_PRODUCTS = 10.0, 0.7, 25_000_000
_PLAIN_STEP, _UNCROWDED_SUMS, _GROUPS_TO_FILL = (
    5e-3,
    16,
    4,
)  # Reasoned from Mali's guide, not fitted.
_UNIT_LOCAL_BYTES, _UNIT_REGISTERS, _UNIT_BYTES_PER_MICROSECOND = 227_000, 2**16, 22_000


class Staging(enum.Enum):
    """How rows reach local memory. The value is the cost, relative to a plain copy."""

    CHUNKS = 1
    BLOCKS = 2
    GATED = 3
    ELEMENTS = 6
    DEPTHWISE = 18


@attrs.frozen
class Workload:
    matrices: int
    rows: int
    columns: int
    depth: int
    staging: Staging
    arithmetic: Arithmetic
    asymmetric: bool = False

    @property
    def is_narrow(self) -> bool:
        return self.arithmetic in (Arithmetic.HALF, Arithmetic.BYTES)

    @property
    def is_long(self) -> bool:
        """It outlasts a launch of its own, and needs more warps on a unit than a megakernel has."""
        products = self.matrices * self.rows * self.columns * self.depth
        return self.arithmetic is Arithmetic.FLOAT and products >= _LONG_PRODUCTS


@functools.lru_cache(4096)
def estimates(work: Workload, target: Target) -> Mapping[AnyTile, float]:
    """The tiles that the device can run, with their expected times, the likeliest first."""
    tiled = _in_order({x: _microseconds(work, x, target) for x in _staged_tiles(work, target)})
    if target.ptx:
        return tiled
    plain = _in_order({x: _plain_microseconds(work, x, target) for x in _register_tiles(target)})
    return {**tiled, **plain} if target.has_local_memory else {**plain, **tiled}


def _in_order(times: dict[AnyTile, float]) -> dict[AnyTile, float]:
    return dict(sorted(times.items(), key=lambda item: item[1]))


def pass_microseconds(moved_bytes: int, target: Target) -> float:
    """The time of a kernel that does little but read and write."""
    return _LAUNCH + moved_bytes / (_UNIT_BYTES_PER_MICROSECOND * target.compute_units)


def _register_tiles(target: Target) -> Iterator[RegisterTile]:
    items = min(_REGISTER_ITEMS, target.largest_power_of_two_group)
    # On a CPU, builds are slow, and one shape lets layers share them.
    for item_m, item_n, across in _REGISTER_BLOCKS if target.is_gpu else _REGISTER_BLOCKS[:1]:
        yield RegisterTile(item_m, item_n, ceil_div(items, across), min(across, items))


def _staged_tiles(work: Workload, target: Target) -> list[Tile]:
    if not target.is_gpu:
        return []
    on_tensor_cores = target.ptx and work.arithmetic is not Arithmetic.FLOAT
    # Only asynchronous copies gain from a longer pipeline.
    asynchronous = target.ptx and work.staging is Staging.CHUNKS

    def sized(tiles: Iterable[Tile]) -> list[Tile]:
        return [tile if asynchronous else attrs.evolve(tile, stages=2) for tile in tiles]

    def fits(tile: Tile) -> bool:
        modest = tile.items <= _MOST_PORTABLE_ITEMS and tile.sums <= _MOST_PORTABLE_SUMS
        return (
            tile.items <= target.max_work_group_size
            and tile.local_bytes <= target.local_memory_bytes
            and (target.ptx or modest)
        )

    usual = list(filter(fits, sized(_TENSOR_TILES if on_tensor_cores else _FLOAT_TILES)))
    if not (target.hopper and work.is_narrow):
        return usual
    if not _has_warpgroups(work, target):
        return [*usual, *sized(_HOPPER_TILES)]
    return [*(tile for tile in usual if tile.can_merge), *_HOPPER_TILES, *_WARPGROUP_TILES]


def _has_warpgroups(work: Workload, target: Target) -> bool:
    is_copied = work.staging is Staging.CHUNKS and not work.asymmetric
    return target.hopper and work.is_narrow and is_copied


def _plain_microseconds(work: Workload, tile: RegisterTile, target: Target) -> float:
    """Loads and multiply-adds, counted, on a device that is full with a few groups to a unit."""
    groups = work.matrices * ceil_div(work.rows, tile.rows) * ceil_div(work.columns, tile.columns)
    sums = tile.item_m * tile.item_n
    per_chunk = sums + 2 * (work.staging.value * tile.item_m + tile.item_n)
    crowding = 2 if sums > _UNCROWDED_SUMS else 1
    turns = max(groups / target.compute_units, _GROUPS_TO_FILL)
    return _LAUNCH + _PLAIN_STEP * turns * crowding * per_chunk * work.depth / work.arithmetic.chunk


def _microseconds(work: Workload, tile: Tile, target: Target) -> float:
    """A compute unit is limited by its throughput, or else by how long each work-group waits."""
    arithmetic, in_warpgroups = work.arithmetic, isinstance(tile, WarpgroupTile)
    costs = _WARPGROUP_COSTS if in_warpgroups else _COSTS[arithmetic]
    steps = ceil_div(work.depth, tile.chunks * arithmetic.chunk)
    per_chunk = (
        costs.multiply * tile.rows * tile.columns
        + costs.read * tile.warps_m * tile.warps_n * (tile.item_m + tile.item_n)
        + costs.stage * (work.staging.value * tile.rows + tile.columns)
    )
    busy = steps * tile.chunks * per_chunk + costs.store * tile.items * tile.sums
    waits = steps / (tile.stages - 1)
    if work.staging is Staging.DEPTHWISE:  # Each of a work-item's chunks is several waits.
        waits *= 2 * ceil_div(tile.rows * tile.chunks, tile.items)
    lone = costs.lone if work.staging is Staging.CHUNKS else costs.lone_gathering
    share = _LONE_WARPGROUP_SHARE if in_warpgroups else lone / tile.warps
    alone = costs.start + steps * costs.step + waits * costs.wait + share * busy

    groups = work.matrices * ceil_div(work.rows, tile.rows) * ceil_div(work.columns, tile.columns)
    unit_groups = ceil_div(groups, target.compute_units)

    def working(resident: int) -> float:
        return math.hypot(unit_groups * busy, ceil_div(unit_groups, resident) * alone)

    if target.ptx and tile.can_merge and not work.is_long and unit_groups <= _MERGED_GROUPS:
        crowding = max(_CROWDING, _CROWDING_SHARE * working(2)) * (unit_groups - 1)
        return _MERGED_LAUNCH + crowding + working(2)
    registers = tile.items * (56 + tile.sums if in_warpgroups else 64 + 3 * tile.sums // 2)
    resident = max(1, min(_UNIT_LOCAL_BYTES // tile.local_bytes, _UNIT_REGISTERS // registers))
    is_wide = _has_warpgroups(work, target) and work.columns >= _WIDE_COLUMNS
    is_outdone = tile in _HOPPER_TILES or (is_wide and not in_warpgroups)
    time = costs.launch + working(resident) * (_OUTDONE_SLOWDOWN if is_outdone else 1)
    return time + _HOST_SHARE * max(_HOST_LAUNCH - time, 0) if target.ptx else time

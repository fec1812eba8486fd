"""Plans a matrix product: its packing, its tile, and how it is cut up for the caches."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import attrs

from armnn.sizes import ceil_div, estimate, is_open, maximum, minimum
from armnn_cpuacc.jit.kernel import Call, Range
from armnn_cpuacc.jit.target import Target, target
from armnn_cpuacc.kernels.formula import Epilogue
from armnn_cpuacc.kernels.gemm import GemmParameters, GemmVariant, gemm
from armnn_cpuacc.kernels.panels import Packing, Panels
from armnn_cpuacc.kernels.view import Rows, View
from armnn_cpuacc.native.program import CACHE_LINE, Address

USUAL_ROWS = 168  # Every tile's height divides it, or nearly.

_MOST_ROWS = 8  # Each takes a general register, and a way of the L1 cache at worst.
_MOST_VECTORS = 5
_MOST_UNROLLED = 9
_SLICE_DEPTH = 768
_BLOCK_IN_L1 = 24 << 10
# Shares of the L2 cache: for a block of rows, for weights that count as few, and for a whole
# product whose rows need no prefetching.
_BLOCK_IN_L2, _FEW_WEIGHTS, _NEAR = 0.4, 0.25, 0.75
_MOST_FETCHED = 1024  # Bytes of each coming row. The hardware follows the rest.
_NEVER = 1 << 40


class Tile(NamedTuple):
    rows: int
    vectors: int


@attrs.frozen(eq=False)
class Windows:
    """Rows that are the windows of some images, each made of equal runs at the offsets `taps`."""

    address: Address
    shape: tuple[int, int, int]  # How many images there are, and windows down and across each.
    strides: tuple[int, int, int]
    taps: Sequence[int]
    group_stride: int = 0

    @property
    def stride(self) -> int:
        return self.strides[2]

    def words(self) -> dict[str, int]:
        """Return the kernel's parameters for walking from window to window."""
        (_, height, width), (image, line, window) = self.shape, self.strides
        last = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        return {
            "width": width,
            "height": height,
            "line_gap": line - width * window,
            "image_gap": image - height * line,
            "last_window": last,
        }


def _step_cost(rows: int, packing: Packing, tile: Tile) -> float:
    """Estimate one step of depth for all the tiles, in multiply-adds of vectors.

    A tile is held back by its arithmetic, its loads, or the latency of too few sums.
    """
    height, width = tile
    load = 1.9 if target().isa == "avx512" else 1.2  # Ice Lake loads 512 bits at this cost.
    one = max(height * width, load * (height + width), 10) + 0.1 * (height + 2 * width)
    return ceil_div(rows, height) * ceil_div(packing.vectors, width) * one


def tile_shape(rows: int, packing: Packing) -> Tile:
    """Choose the tile that takes the fewest cycles for the whole product."""
    return _tile_shape(estimate(rows), packing, target())


@functools.lru_cache(1024)
def _tile_shape(rows: int, packing: Packing, cpu: Target) -> Tile:
    vectors = packing.vectors
    if rows == 1:
        widest = max(count for count in (1, 2, 4, 8) if count <= vectors)
        return Tile(1, vectors if packing.is_one_panel else widest)
    widths = [vectors] if packing.is_one_panel else range(1, min(vectors, _MOST_VECTORS) + 1)
    tiles = []
    for width in widths:
        tallest = min((cpu.registers - 1) // width - 1, _MOST_ROWS)
        tiles += [Tile(height, width) for height in range(max(tallest - 2, 2), tallest + 1)]
    return min(tiles, key=functools.partial(_step_cost, rows, packing))


def best_packing(depth: int, columns: int, run: int, dtype: str) -> Packing:
    """Choose how to pack constant weights. The left rows are contiguous for `run` floats."""
    plain, *folded = (Packing(columns, fold, dtype) for fold in (1, 2, 4, 8, 16))
    widest = min(_MOST_VECTORS, target().registers // 5)
    lanes = target().vector_bytes // plain.itemsize
    usable = [p for p in folded if p.fold <= lanes and not run % p.fold and p.vectors <= widest]

    def cost(packing: Packing) -> float:
        step = _step_cost(USUAL_ROWS, packing, tile_shape(USUAL_ROWS, packing))
        rounds = range(1, packing.fold.bit_length())
        unfolding = sum(5 * math.ceil(packing.vectors / 2**each) for each in rounds)
        return step * depth / packing.fold + unfolding * USUAL_ROWS

    return min([plain, *usable], key=cost)


class _Slice(NamedTuple):
    """Part of the depth: `run` floats at each of the offsets `taps`."""

    taps: tuple[int, ...]
    run: int


def _slices(whole: _Slice, unit: int, itemsize: int) -> Iterator[_Slice]:
    """Cut the depth so that a block of rows and two panels fit in the cache together."""
    taps, run = whole
    if run > _SLICE_DEPTH:
        units, parts = run // unit, ceil_div(run, _SLICE_DEPTH)
        edges = [units * part // parts * unit for part in range(parts + 1)]
        for tap, (start, stop) in itertools.product(taps, itertools.pairwise(edges)):
            yield _Slice((tap + itemsize * start,), stop - start)
    else:
        count = _SLICE_DEPTH // run
        for first in range(0, len(taps), count):
            yield _Slice(taps[first : first + count], run)


def _unrolling(steps: int, tile: Tile) -> int:
    """Choose how many steps the inner loop makes at once. A short run needs no loop at all."""
    if steps % 4 and steps <= _MOST_UNROLLED and tile.vectors <= 2:
        return steps
    # NEON's steps are short, so it takes more while that leaves a trip for fetching each row.
    longer = [n for n in (16, 8) if target().isa == "neon" and steps >= n * tile.rows]
    return next(count for count in (*longer, 4, 3, 5, 2, 1) if steps % count == 0)


def multiply(
    left: Rows | Windows,
    right: Panels,
    result: Rows,
    rows: Range,
    tile: Tile,
    epilogue: Epilogue = Epilogue(),  # noqa: B008 - It is immutable.
    *,
    scratch: Callable[[Sequence[int], int], View] | None = None,
    unroll: bool = True,
) -> list[Call]:
    """Return the calls that compute `left @ right`. `rows` numbers them for the epilogue.

    Given a source of `scratch` memory, a deep product is done in slices, with the same bits.
    """
    packing, cache, itemsize = right.packing, target().cache_bytes, right.packing.itemsize
    windows = left if isinstance(left, Windows) else None
    taps = tuple(windows.taps) if windows else (0,)
    whole = _Slice(taps, right.depth // len(taps))
    steps = whole.run // packing.fold
    count = rows.stop - rows.start
    tiles, panels = ceil_div(count, tile.rows), ceil_div(packing.vectors, tile.vectors)
    is_deep = not is_open(right.depth) and right.depth > 1.5 * _SLICE_DEPTH
    variant = GemmVariant(
        tile.rows,
        widths=(*[packing.lanes] * (tile.vectors - 1), packing.last_lanes),
        folded=packing if packing.fold > 1 else None,
        unroll=_unrolling(steps, tile) if unroll and not is_open(steps) else 1,
        windowed=windows is not None,
        biased=right.bias is not None,
        sliced=bool(scratch) and is_deep and min(tile.rows, estimate(panels)) > 1,
        epilogue=epilogue.form,
    )
    slices = [whole]
    if variant.sliced:
        slices = list(_slices(whole, variant.unroll * packing.fold, itemsize))

    # With few weights, a block's rows stay in L1 from panel to panel. With many, in L2.
    vector_bytes = itemsize * right.depth // packing.fold * packing.lanes
    weight_bytes = estimate(packing.vectors * vector_bytes)
    few_weights = weight_bytes <= _FEW_WEIGHTS * cache
    row_bytes = estimate(itemsize * right.depth) // len(slices)
    if windows:
        row_bytes = min(row_bytes, estimate(left.stride) or row_bytes)
    if few_weights:
        block_rows = _BLOCK_IN_L1 // (row_bytes + itemsize * sum(variant.widths))
    else:
        block_rows = int(_BLOCK_IN_L2 * cache) // row_bytes
    block_rows, has_panels = max(block_rows, 1), estimate(panels) > 1
    blocks = (count + block_rows // 2) // block_rows if has_panels else 1
    block_tiles = maximum(ceil_div(tiles, maximum(blocks, 1)), 1)
    blocks = ceil_div(tiles, block_tiles) if has_panels else 1
    units = right.groups * blocks * panels * block_tiles

    sums = scratch((units, variant.tile_bytes), 1).address if scratch and variant.sliced else None
    touched = estimate(count * (row_bytes + itemsize * packing.columns))
    rows_are_far = right.groups * (touched + weight_bytes) > _NEAR * cache
    loop_bytes = itemsize * packing.lanes * variant.unroll
    ahead_step = minimum(ceil_div(loop_bytes, block_tiles), CACHE_LINE)
    calls, weights = [], right.address
    for number, (offsets, run) in enumerate(slices):
        loops = len(offsets) * run // packing.fold // variant.unroll
        is_last = number == len(slices) - 1
        parameters = GemmParameters(
            rows=count,
            columns=packing.columns,
            vectors=packing.vectors,
            panels=panels,
            blocks=blocks,
            block_tiles=block_tiles,
            source=left.address + (0 if windows else offsets[0]),
            source_stride=left.stride,
            source_group=left.group_stride,
            taps=len(offsets),
            tap_offsets=offsets,
            run_bytes=itemsize * run,
            weights=weights,
            vector_bytes=vector_bytes,
            bias=right.bias,
            target=result.address,
            target_stride=result.stride,
            group_columns=result.group_stride // itemsize,
            operands=epilogue.table(rows.start),
            resumed_sums=sums if number else None,
            unfinished_sums=None if is_last else sums,
            ahead_tile=ahead_step * loops,
            ahead_step=ahead_step,
            row_period=loops * loop_bytes // tile.rows if rows_are_far and is_last else _NEVER,
            source_lead=tile.rows * left.stride + (offsets[-1] if windows else 0),
            source_fetch=minimum(itemsize * run, _MOST_FETCHED),
            target_lead=tile.rows * (block_tiles if few_weights and has_panels else 1),
            **(windows.words() if windows else {}),
        )
        cycles = units * max(tile.rows, 4) * tile.vectors * (loops * variant.unroll + 4) // 2
        calls.append(gemm(variant, parameters, units=units, cycles=cycles))
        weights += loops * loop_bytes
    return calls

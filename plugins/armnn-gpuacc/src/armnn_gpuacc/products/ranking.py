"""Which tile to try first for a product."""

from __future__ import annotations

import attrs

from armnn_gpuacc.launch import Target, ceil_div
from armnn_gpuacc.products.tile import Arithmetic, Tile

_CPU_TILE = Tile(4, 8, 1, 1, 1, 4, 2)
_TILES = [Tile(4, 8, 2, 2, 1, 8, 2), Tile(2, 4, 1, 1, 4, 16, 4)]


@attrs.frozen
class Workload:
    matrices: int
    rows: int
    columns: int
    depth: int
    staging: str


def ranked_tiles(work: Workload, arithmetic: Arithmetic, target: Target) -> list[Tile]:
    if not target.is_gpu:
        return [_CPU_TILE]
    return _TILES if ceil_div(work.rows, 64) * ceil_div(work.columns, 64) > 100 else _TILES[::-1]

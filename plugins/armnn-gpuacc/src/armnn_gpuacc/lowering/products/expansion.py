"""Launches of kernels/expansion.cl."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from armnn.graph import Array, Node, Tensor
from armnn.sizes import at_least, ceil_div, maximum, round_up
from armnn_gpuacc.launch import (
    Divisor,
    Launch,
    SizeStruct,
    Target,
    for_hopper,
    packed,
    program,
    read_source,
    storage_type,
    with_most_registers,
)
from armnn_gpuacc.lowering.epilogue import Epilogue
from armnn_gpuacc.lowering.products.panels import ITEMS, PANEL, in_panels
from armnn_gpuacc.lowering.products.window import FilterWindow, span
from armnn_gpuacc.lowering.registry import lowers
from armnn_gpuacc.operators import ExpandedDepthwise

_STRIPS = (7, 8)  # One or the other divides the width of most images.
_MOST_STRIPS_ACROSS, _MOST_TILE_HEIGHT = 2, 16
_TEAMS = ITEMS // (PANEL // 2)
_PIXEL_BYTES = 2 * PANEL
_HOPPER_PATCH_BYTES = 72 * 2**10  # So three work-groups fit a unit.
# A small filter after a shallow layer can do with so few registers that three work-groups fit too.
_SMALL_TAPS, _FEW_REGISTERS, _MANY_REGISTERS = 9, 80, 128
_PATCH_BYTES = 44 * 2**10
_GROUPS_PER_UNIT = 2  # They all run at once, also in a megakernel.
_CHUNK_DEPTH = 32  # Channels in the two steps for which a lane loads one chunk.


class PatchTiling(NamedTuple):
    """kernels/expansion.cl explains the terms."""

    strip: int
    strips_across: int
    height: int
    patch: tuple[int, int]
    tiles: tuple[int, int]

    @property
    def patch_pixels(self) -> int:
        """An odd number puts neighbouring teams in different memory banks."""
        return math.prod(self.patch) | 1

    @classmethod
    def of(cls, window: FilterWindow, target: Target) -> PatchTiling:
        """The largest tile of which two panels fit, evened out over the image."""
        out_height, out_width = window.out_size
        strip = min(_STRIPS, key=lambda length: round_up(out_width, length))
        across = min(ceil_div(out_width, strip), _MOST_STRIPS_ACROSS)
        patch_width = span(across * strip, window.strides[1], window.filter_size[1])
        patch_rows = _patch_capacity(target) // 2 // patch_width
        tallest = (patch_rows - window.filter_size[0]) // window.strides[0] + 1
        tiles_y = ceil_div(out_height, min(tallest, _MOST_TILE_HEIGHT))
        height = ceil_div(out_height, tiles_y)
        patch = span(height, window.strides[0], window.filter_size[0]), patch_width
        return cls(strip, across, height, patch, (tiles_y, ceil_div(out_width, across * strip)))


def _patch_capacity(target: Target) -> int:
    """In pixels of one panel."""
    return (_HOPPER_PATCH_BYTES if target.hopper else _PATCH_BYTES) // _PIXEL_BYTES


def _panels_per_group(tiles: int, all_panels: int, tiling: PatchTiling, target: Target) -> int:
    """So many that all the work-groups run at once, if they fit. Else few, to even out turns."""
    most = min(_patch_capacity(target) // tiling.patch_pixels, _TEAMS)
    to_fill_teams = max(_TEAMS // (tiling.height * tiling.strips_across), 1)
    parts = _GROUPS_PER_UNIT * target.compute_units // maximum(tiles, 1)
    fits = at_least(parts * most, all_panels)
    at_once = ceil_div(all_panels, maximum(parts, 1))
    # `fits` is 0 or 1, and where the batch is open it is known only in a run.
    return fits * at_once + (1 - fits) * min(to_fill_teams, most, all_panels)


@lowers(ExpandedDepthwise)
def expansion(op: ExpandedDepthwise, node: Node, target: Target) -> tuple[Launch]:
    image, weights, bias, taps, taps_bias = node.inputs
    output, *means = node.outputs
    batch, height, width, depth = image.shape
    window = FilterWindow.of(op.depthwise, image.shape, taps.shape, output.shape)
    tiling, channels = PatchTiling.of(window, target), output.shape[3]
    tiles, all_panels = math.prod(tiling.tiles), ceil_div(channels, PANEL)

    panels = _panels_per_group(batch * tiles, all_panels, tiling, target)
    parts = ceil_div(all_panels, panels)

    sizes = SizeStruct(
        {
            "parts": Divisor(parts),
            "panels": Divisor(panels),
            "teams": _TEAMS // panels,
            "tiles_y": Divisor(tiling.tiles[0]),
            "tiles_x": Divisor(tiling.tiles[1]),
            "tile_height": tiling.height,
            "strips_across": Divisor(tiling.strips_across),
            "patch_height": tiling.patch[0],
            "patch_width": tiling.patch[1],
            "patch_pixels": tiling.patch_pixels,
            "height": height,
            "width": width,
            "depth": depth,
            "channels": channels,
            "padded_channels": all_panels * PANEL,
            "out_height": window.out_size[0],
            "out_width": window.out_size[1],
            "pad_top": window.padding_before[0],
            "pad_left": window.padding_before[1],
            "tiles_per_pixel": tiles / math.prod(window.out_size),
        }
    )
    defines = {
        **for_hopper(target.hopper),
        "ITEMS": ITEMS,
        "WIDTH": 1,
        "CHUNK": 8,
        "STEPS": 2 * ceil_div(depth, _CHUNK_DEPTH),
        "STRIP": tiling.strip,
        "PATCH_PIXELS": _patch_capacity(target),
        "FILTER_HEIGHT": window.filter_size[0],
        "FILTER_WIDTH": window.filter_size[1],
        "STRIDE_Y": window.strides[0],
        "STRIDE_X": window.strides[1],
        "IN": storage_type(image),
        "OUT": storage_type(output),
        "AVERAGED": bool(means),
        "MEANS": bool(means) and storage_type(means[0]),
    }
    hidden, epilogue = Epilogue.of(op.hidden, output, "hidden"), Epilogue.of(op.epilogue, output)
    files = map(read_source, ("ptx.h", "panel.h", "expansion.cl"))
    source = program(target, defines, sizes.declaration, hidden.source, epilogue.source, *files)
    is_small = window.taps <= _SMALL_TAPS and depth <= _CHUNK_DEPTH
    source = with_most_registers(source, _FEW_REGISTERS if is_small else _MANY_REGISTERS)
    tensors = image, _panels(weights), _filter(taps, taps_bias, bias), output
    arguments = (*tensors, sizes, *means, *hidden.arguments, *epilogue.arguments)
    return (Launch(source, "expansion", arguments, (batch * tiles * parts * ITEMS,), (ITEMS,)),)


def _panels(weights: Tensor) -> Tensor:
    channels, _, _, depth = weights.shape

    def pack(values: Array) -> Array:
        rows = np.pad(values.reshape(channels, depth), ((0, 0), (0, -depth % _CHUNK_DEPTH)))
        by_step = rows.reshape(channels, -1, 4, 2, 4).swapaxes(2, 3)  # A chunk has half of each.
        return in_panels(by_step.reshape(rows.shape).astype(np.float16))

    shape = round_up(channels, PANEL), round_up(depth, _CHUNK_DEPTH)
    return packed("panels by chunk", shape, np.float16, pack, weights)


def _filter(taps: Tensor, *biases: Tensor) -> Tensor:
    channels = taps.shape[0]

    def pack(weights: Array, *rows: Array) -> Array:
        table = np.vstack([weights.reshape(channels, -1).T, *rows])
        return np.pad(table, ((0, 0), (0, -channels % PANEL)))

    shape = taps.size // channels + len(biases), round_up(channels, PANEL)
    return packed("taps and biases in panels", shape, np.float32, pack, taps, *biases)

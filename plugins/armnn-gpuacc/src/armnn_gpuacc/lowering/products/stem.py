"""Launches of kernels/stem.cl: a network's first convolution, on tensor cores."""

from __future__ import annotations

import math
from functools import partial

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Array, Quantization, Shape, Tensor
from armnn.sizes import ceil_div, is_open, round_up
from armnn_gpuacc.launch import (
    Divisor,
    Launch,
    SizeStruct,
    Target,
    Variants,
    packed,
    program,
    read_source,
    storage_type,
    with_most_registers,
)
from armnn_gpuacc.lowering.products.gemm import Product
from armnn_gpuacc.lowering.products.panels import ITEMS, PANEL, STEP_BYTES, in_panels
from armnn_gpuacc.lowering.products.tile import Arithmetic
from armnn_gpuacc.lowering.products.window import span

NAME = "stem"
"""Of its variant."""
PIXEL_CHANNELS = 4
_TILE_SIDE = 16
_MOST_PATCH_PIXELS = 16 * ITEMS  # A work-item holds all that it fetches at once.
_MOST_STEPS = 16  # They are unrolled.
_REGISTERS = 80  # So three work-groups fit a unit.
_NO_POOL = ops.Pool2d(ops.PoolKind.MAX, (1, 1))


@attrs.frozen
class StemConvolution:
    """Does the work of `direct`, and perhaps that of the nodes on either side of it."""

    direct: Product
    output: Tensor
    pool: ops.Pool2d | None = None
    floats: Tensor | None = None
    """The image, if it has yet to be quantised."""

    def applies(self, target: Target) -> bool:
        direct, rows, window = self.direct, self.direct.rows, self.direct.rows.window
        is_narrow = direct.arithmetic(target) in (Arithmetic.HALF, Arithmetic.BYTES)
        if not (target.ptx and is_narrow and direct.columns.tensor.is_constant):
            return False
        if (
            window.taps == 1
            or is_open(rows.channels)
            or rows.channels > PIXEL_CHANNELS
            or rows.parameters
        ):
            return False
        return (
            (direct.groups, window.dilations) == (1, (1, 1))
            and not direct.is_asymmetric
            and direct.columns.count % 8 == 0
            and window.filter_size[0] * self._row_taps * self._pixel_bytes
            <= _MOST_STEPS * STEP_BYTES
            and self._patch_pixels <= _MOST_PATCH_PIXELS
            and self._local_bytes <= target.local_memory_bytes
        )

    def variants(self, target: Target) -> Variants:
        """Its own if it applies, and then those of `direct` if they do the same work."""
        own = {NAME: partial(self.launches, target)} if self.applies(target) else {}
        if self.pool or self.floats:
            return Variants(NAME, own)
        direct = self.direct.variants(target)
        return Variants(direct.problem, {**own, **direct.ways}) if own else direct

    def launches(self, target: Target) -> tuple[Launch]:
        direct, window, pool = self.direct, self.direct.rows.window, self.pool or _NO_POOL
        image, weights = self.floats or direct.rows.tensor, self._weights()
        batch, height, width, columns = self.output.shape
        tiles_y, tiles_x = map(ceil_div, (height, width), self._out_tile)
        sizes = {
            **window.sizes,
            **direct.epilogue.sizes,
            "tiles_y": Divisor(tiles_y),
            "tiles_x": Divisor(tiles_x),
            "columns": columns,
            "pool_pad_top": pool.pads[0][0],
            "pool_pad_left": pool.pads[1][0],
            "pooled_height": height,
            "pooled_width": width,
        }
        defines = {
            **direct.epilogue.defines,
            **_pair("OUT_HEIGHT", "OUT_WIDTH", self._out_tile),
            **_pair("FILTER_HEIGHT", "FILTER_WIDTH", window.filter_size),
            **_pair("STRIDE_Y", "STRIDE_X", window.strides),
            **_pair("POOL_HEIGHT", "POOL_WIDTH", pool.window),
            **_pair("POOL_STRIDE_Y", "POOL_STRIDE_X", pool.strides),
            **({"RECTIFIED": False} if self.pool else {}),  # The pool needs values in range.
            "POOLED": self.pool is not None,
            "ITEMS": ITEMS,
            "WIDTH": 8,
            "CHANNELS": direct.rows.channels,
            "CHUNK": direct.arithmetic(target).chunk,
            "Sum": "int" if weights.dtype == np.int8 else "float",
            "IN": storage_type(image),
            "A": storage_type(direct.rows.tensor),
            "B": storage_type(weights),
            "OUT": storage_type(self.output),
        }
        if self.floats and (quantization := direct.rows.tensor.quantization):
            sizes |= _quantizing(quantization, direct.rows.tensor)
            defines["QUANTIZES"] = True
        ptx, *kernel = map(read_source, ("ptx.h", "panel.h", "stem.cl"))
        parts = SizeStruct(sizes).declaration, ptx, direct.epilogue.source, *kernel
        source = program(target, defines, *parts)
        source = with_most_registers(source, _REGISTERS)
        arguments = (image, weights, self.output, SizeStruct(sizes), *direct.epilogue.arguments)
        return (Launch(source, "stem", arguments, (batch * tiles_y * tiles_x * ITEMS,), (ITEMS,)),)

    def _weights(self) -> Tensor:
        matrix, rows = self.direct.columns.tensor, self.direct.rows
        taps = (*rows.window.filter_size, rows.channels)
        padding = (0, 0), (0, 0), (0, self._row_taps - taps[1]), (0, PIXEL_CHANNELS - taps[2])

        def pack(values: Array) -> Array:
            by_tap = values[:, : math.prod(taps)].reshape(-1, *taps)
            return in_panels(np.pad(by_tap, padding).reshape(len(values), -1))

        shape = round_up(matrix.shape[0], PANEL), taps[0] * self._row_taps * PIXEL_CHANNELS
        return packed(f"panels of {taps}", shape, matrix.dtype, pack, matrix)

    @property
    def _pixel_bytes(self) -> int:
        return PIXEL_CHANNELS * self.direct.columns.tensor.dtype.itemsize

    @property
    def _row_taps(self) -> int:
        """Those of a row of the filter, padded to whole steps."""
        return round_up(self.direct.rows.window.filter_size[1], STEP_BYTES // self._pixel_bytes)

    @property
    def _out_tile(self) -> Shape:
        """The most output pixels that come from at most `ITEMS` of the convolution's."""
        pool = self.pool or _NO_POOL
        height = (_TILE_SIDE - pool.window[0]) // pool.strides[0] + 1
        room = ITEMS // span(height, pool.strides[0], pool.window[0])
        return height, (room - pool.window[1]) // pool.strides[1] + 1

    @property
    def _patch_pixels(self) -> int:
        pool, window = self.pool or _NO_POOL, self.direct.rows.window
        tile = map(span, self._out_tile, pool.strides, pool.window)
        height, width = map(span, tile, window.strides, window.filter_size)
        return height * width

    @property
    def _local_bytes(self) -> int:
        results = 2 * PANEL * ITEMS if self.pool else 0
        return self._patch_pixels * self._pixel_bytes + results


def _quantizing(quantization: Quantization, stored: Tensor) -> dict[str, int | float]:
    scale, zero = np.float32(quantization.scale), int(quantization.zero_point)
    limits = np.iinfo(stored.dtype)
    return {
        "input_scale": float(scale),
        "input_reciprocal": float(1 / scale),
        "input_zero": zero,
        "least_input": float((limits.min - zero) * scale),
        "greatest_input": float((limits.max - zero) * scale),
    }


def _pair(vertical: str, horizontal: str, sizes: Shape) -> dict[str, int]:
    return {vertical: sizes[0], horizontal: sizes[1]}

"""Launches of kernels/depthwise.cl."""

from __future__ import annotations

import math
from functools import partial

import attrs
import numpy as np

from armnn.graph import Tensor
from armnn.sizes import ceil_div, estimate, round_up
from armnn_gpuacc.formulas import Expression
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
)
from armnn_gpuacc.lowering.epilogue import Epilogue
from armnn_gpuacc.lowering.products.window import FilterWindow, span

_BLOCKS = ((4, 2), (4, 1), (2, 2), (2, 1), (1, 1))
# Larger blocks are faster while their pixels fit in registers and their work-items fill the device.
_LIGHT_SPAN_BYTES, _ITEMS_PER_UNIT = 96, 256
_GROUP_SIZES = (128, 64, 256)
_LARGEST_SPAN = 128  # In pixels. Past this the kernel's loops are not unrolled.


@attrs.frozen
class DepthwiseConvolution:
    image: Tensor
    weights: Tensor
    window: FilterWindow
    output: Tensor
    epilogue: Expression

    def variants(self, target: Target) -> Variants:
        typical = self.window.typical_pixels
        blocks = self._ranked_blocks(target, typical)
        group_sizes = dict.fromkeys(min(size, target.max_work_group_size) for size in _GROUP_SIZES)
        ways = {
            f"{block[0]}x{block[1]}-{size}": partial(self.launches, block, size, target)
            for size in group_sizes
            for block in blocks
        }
        problem = f"depthwise {storage_type(self.image)} {self.window} to {self.output.size}"

        def times(pixels: int) -> dict[str, float]:
            """Only their order is known."""
            first, *_ = group_sizes
            ranked = self._ranked_blocks(target, pixels)
            return {f"{y}x{x}-{first}": 2**rank for rank, (y, x) in enumerate(ranked)}

        return Variants(problem, ways, self.window.pixels, times, typical)

    def _ranked_blocks(self, target: Target, pixels: int) -> list[tuple[int, int]]:
        """The likeliest first, if the output had this many pixels."""
        vectors = pixels * estimate(self.output.shape[3]) // self._width

        def drawbacks(block: tuple[int, int]) -> tuple[bool, bool]:
            heavy = self._span(block) * self.image.dtype.itemsize > _LIGHT_SPAN_BYTES
            starves = vectors // math.prod(block) < _ITEMS_PER_UNIT * target.compute_units
            return block[1] > 1 and (heavy or starves), heavy

        # On a CPU, the smallest block saves more in building than others would in running.
        return sorted(filter(self._suits, _BLOCKS), key=drawbacks if target.is_gpu else sum)

    def launches(self, block: tuple[int, int], group_size: int, target: Target) -> tuple[Launch]:
        window, channels = self.window, self.output.shape[3]
        _, height, width, in_channels = window.image_shape
        sizes = SizeStruct(
            {
                "items": self._items(block),
                "vectors": Divisor(channels // self._width),
                "blocks_y": Divisor(ceil_div(window.out_size[0], block[0])),
                "blocks_x": Divisor(ceil_div(window.out_size[1], block[1])),
                "multiplier": Divisor(channels // in_channels),
                "height": height,
                "width": width,
                "in_channels": in_channels,
                "channels": channels,
                "out_height": window.out_size[0],
                "out_width": window.out_size[1],
                "pad_top": window.padding_before[0],
                "pad_left": window.padding_before[1],
                "dilation_y": window.dilations[0],
                "dilation_x": window.dilations[1],
            }
        )
        defines = {
            "IN": storage_type(self.image),
            "OUT": storage_type(self.output),
            "WIDTH": self._width,
            "BLOCK_Y": block[0],
            "BLOCK_X": block[1],
            "STRIDE_Y": window.strides[0],
            "STRIDE_X": window.strides[1],
            "FILTER_HEIGHT": window.filter_size[0],
            "FILTER_WIDTH": window.filter_size[1],
            "UNROLL_SPAN": "UNROLL" if self._span(block) <= _LARGEST_SPAN else "",
        }
        epilogue = Epilogue.of(self.epilogue, self.output)
        parts = (sizes.declaration, epilogue.source, read_source("depthwise.cl"))
        taps = packed(
            "taps",
            (window.taps, channels),
            np.float32,
            lambda w: w.reshape(channels, -1).T,
            self.weights,
        )
        arguments = (self.image, taps, self.output, sizes, *epilogue.arguments)
        global_size = round_up(self._items(block), group_size)
        source = program(target, defines, *parts)
        ranges, can_merge = ((global_size,), (group_size,)), block[1] == 1
        return (Launch(source, "depthwise", arguments, *ranges, can_merge),)

    @property
    def _width(self) -> int:
        channels = self.output.shape[3]
        return 4 if channels % 4 == 0 and channels == self.image.shape[3] else 1

    def _items(self, block: tuple[int, int]) -> int:
        batch, height, width, channels = self.output.shape
        blocks = batch * ceil_div(height, block[0]) * ceil_div(width, block[1])
        return blocks * (channels // self._width)

    def _span(self, block: tuple[int, int]) -> int:
        return math.prod(map(span, block, self.window.strides, self.window.filter_size))

    def _suits(self, block: tuple[int, int]) -> bool:
        shares_pixels = self.window.dilations == (1, 1) and self._span(block) <= _LARGEST_SPAN
        return block == (1, 1) or shares_pixels

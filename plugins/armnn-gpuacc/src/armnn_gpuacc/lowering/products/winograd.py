"""Winograd's method: a 3x3 convolution as 36 matrix products, with a quarter of the work."""

from __future__ import annotations

import math
from functools import partial

import attrs
import numpy as np

from armnn.graph import Array, Tensor
from armnn.sizes import ceil_div, estimate, is_open, maximum, round_up
from armnn_gpuacc.formulas import RESULT
from armnn_gpuacc.launch import (
    Divisor,
    Launch,
    SizeStruct,
    Target,
    Variants,
    Way,
    packed,
    program,
    read_source,
    storage_type,
)
from armnn_gpuacc.lowering.epilogue import Epilogue
from armnn_gpuacc.lowering.products.gemm import Batch, Columns, Product, Rows
from armnn_gpuacc.lowering.products.ranking import pass_microseconds
from armnn_gpuacc.lowering.products.tile import Arithmetic
from armnn_gpuacc.lowering.products.window import FilterWindow

_SIDE, _POINTS = 4, 36  # A tile is 4 x 4 output pixels, from 6 x 6 input pixels.
_LARGEST_SPECTRUM = 2**26  # In elements: bounds the working memory.
_THREE_LAUNCHES = 24  # Microseconds of the host's time, which a faster device cannot win back.
_FILTER_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)


@attrs.frozen
class Winograd:
    """Offers its own variants beside those of the `direct` convolution."""

    direct: Product
    weights: Tensor

    def applies(self, target: Target) -> bool:
        window = self.direct.rows.window
        geometry = (window.filter_size, window.strides, window.dilations, self.direct.groups)
        channels = (window.image_shape[3], self.direct.columns.count)
        largest = min(_LARGEST_SPECTRUM, target.largest_buffer // 4)
        # The transforms magnify rounding errors, which only full precision can afford.
        precise = Arithmetic.best(target) is Arithmetic.FLOAT and not target.fp16
        return (
            geometry == ((3, 3), (1, 1), (1, 1), 1)
            and precise
            and target.is_gpu
            and self.weights.is_constant
            and self.direct.rows.in_chunks(Arithmetic.FLOAT.chunk)
            and not self.direct.rows.depthwise
            and _POINTS * maximum(self._tiles, min(channels)) * max(channels) <= largest
            and (is_open(self.direct.extent) or self._is_worth_it(target, self.direct.extent))
        )

    def variants(self, target: Target) -> Variants:
        product, direct = self._product(target), self.direct.variants(target)
        ways = dict(direct.ways)
        for name, way in product.variants(target).ways.items():
            ways[f"winograd {name}"] = partial(self._launches, product, way, target)
        times = partial(self._times, product, target)
        ranked = {name: ways[name] for name in times(direct.typical_extent)}
        return attrs.evolve(direct, ways=ranked, times=times)

    def _is_worth_it(self, target: Target, extent: int) -> bool:
        return min(self.direct.times(target, extent).values()) > _THREE_LAUNCHES

    def _times(self, product: Product, target: Target, extent: int) -> dict[str, float]:
        _, height, width, outputs = map(estimate, self.direct.output.shape)
        tiles = ceil_div(extent * ceil_div(height, _SIDE) * ceil_div(width, _SIDE), height * width)
        times = self.direct.times(target, extent)
        transforms = sum(
            pass_microseconds(4 * channels * (extent + _POINTS * tiles), target)
            for channels in (self.weights.shape[3], outputs)
        )
        if not self._is_worth_it(target, extent):
            transforms = math.inf
        for name, time in product.times(target, _POINTS * tiles).items():
            times[f"winograd {name}"] = transforms + time
        # The kind of kernel that suits the device stays first, whatever the times say.
        suits_registers = not target.has_local_memory
        names = sorted(times, key=lambda x: (("registers" in x) != suits_registers, times[x]))
        return {name: times[name] for name in names}

    @property
    def _tiles(self) -> int:
        batch, height, width, _ = self.direct.output.shape
        return batch * ceil_div(height, _SIDE) * ceil_div(width, _SIDE)

    def _product(self, target: Target) -> Product:
        outputs, _, _, channels = self.weights.shape
        tiles = self._tiles
        shape = (_POINTS * outputs, channels)
        filters = packed("winograd", shape, np.float32, _transform_filters, self.weights)
        spectrum = Tensor((_POINTS, tiles, channels), np.float32)
        batch = Batch(_POINTS, tiles * channels)
        results = Tensor((_POINTS, tiles, outputs), np.float32)
        return Product(
            Rows(spectrum, FilterWindow.of_matrix(tiles, channels), channels, batch),
            Columns.of_weights(filters, _POINTS, target),
            results,
            Epilogue.of(RESULT, results),
            stacked=_POINTS,
        )

    def _launches(self, product: Product, way: Way, target: Target) -> tuple[Launch, ...]:
        image, output = self.direct.rows.tensor, self.direct.output
        epilogue = self.direct.epilogue
        before = self._sizes(image, self.direct.rows.window.padding_before)
        after = self._sizes(output, (0, 0))
        text = read_source("winograd.cl")
        inward = program(target, {"IN": storage_type(image)}, before.declaration, text)
        defines = {"OUT": storage_type(output), "WIDTH": 1}
        outward = program(target, defines, after.declaration, epilogue.source, text)
        group_size = min(128, target.max_work_group_size)

        def over(tensor: Tensor) -> tuple[tuple[int], tuple[int]]:
            return (round_up(self._tiles * tensor.shape[3], group_size),), (group_size,)

        results = (product.output, output, after, *epilogue.arguments)
        return (
            Launch(inward, "to_spectrum", (image, product.rows.tensor, before), *over(image)),
            *way(),
            Launch(outward, "from_spectrum", results, *over(output)),
        )

    def _sizes(self, image: Tensor, padding: tuple[int, ...]) -> SizeStruct:
        _, height, width, channels = image.shape
        tiles_y, tiles_x = (ceil_div(size, _SIDE) for size in self.direct.output.shape[1:3])
        return SizeStruct(
            {
                "items": self._tiles * channels,
                "channels": Divisor(channels),
                "tiles_y": Divisor(tiles_y),
                "tiles_x": Divisor(tiles_x),
                "height": height,
                "width": width,
                "pad_top": padding[0],
                "pad_left": padding[1],
            }
        )


def _transform_filters(weights: Array) -> Array:
    """[outputs, 3, 3, channels] -> [36, outputs * channels]."""
    taps = weights.transpose(1, 2, 0, 3).reshape(9, -1)
    spectra: Array = np.kron(_FILTER_TRANSFORM, _FILTER_TRANSFORM).astype(np.float32) @ taps
    return spectra

"""Launches of kernels/squeeze.cl."""

from __future__ import annotations

import attrs
import numpy as np

from armnn.graph import Array, Tensor
from armnn.sizes import ceil_div, is_open, round_up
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

# Past either, an H100 is sooner done with a launch for each step.
_ELEMENTS_PER_ITEM, _PIXELS_PER_ITEM = 400, 2
_ELEMENTS_WHERE_LAUNCHES_MERGE = 105  # There those launches cost little.
_MOST_ITEMS = 256  # So it can join a megakernel.
_MOST_SLICES = 32  # One work-item adds them up.


def fits(image: Tensor, narrowing: Tensor, widening: Tensor, target: Target) -> bool:
    """Whether an image and both layers' weights are little enough for one work-group."""
    _, height, width, channels = image.shape
    pixels, items = height * width, _items(target)
    most = _ELEMENTS_WHERE_LAUNCHES_MERGE if target.ptx else _ELEMENTS_PER_ITEM
    return (
        channels % 4 == 0
        and max(channels, narrowing.shape[0], widening.shape[0]) <= 4 * items
        and not is_open(pixels)
        and pixels <= _PIXELS_PER_ITEM * items
        and pixels * channels + narrowing.size + widening.size <= most * items
    )


def _items(target: Target) -> int:
    return min(_MOST_ITEMS, target.max_work_group_size, target.local_memory_bytes // 32)


@attrs.frozen
class Squeeze:
    image: Tensor
    narrowing: Tensor
    hidden: Expression
    """What follows the first layer's sums, as `epilogue` follows the second's."""
    widening: Tensor
    output: Tensor
    epilogue: Expression

    def variants(self, target: Target) -> Variants:
        return Variants("squeeze", {"plain": lambda: self.launches(target)})

    def launches(self, target: Target) -> tuple[Launch]:
        batch, height, width, channels = self.image.shape
        units, outputs, items = self.narrowing.shape[0], self.widening.shape[0], _items(target)
        rows = (height * width, channels, units)
        vectors = [ceil_div(columns, 4) for columns in (channels, units, outputs)]
        sizes = SizeStruct(
            {
                "rows": rows,
                "vectors": tuple(map(Divisor, vectors)),
                "slices": tuple(
                    min(count, items // each, _MOST_SLICES)
                    for count, each in zip(rows, vectors, strict=True)
                ),
                "outputs": outputs,
            }
        )
        layers = [_by_input(weights, target) for weights in (self.narrowing, self.widening)]
        hidden = Epilogue.of(self.hidden, Tensor((units,), np.float32), "hidden")
        epilogue = Epilogue.of(self.epilogue, self.output)
        defines = {
            "ITEMS": items,
            "WIDTH": 1,
            "IN": storage_type(self.image),
            "WEIGHT": storage_type(layers[0]),
            "OUT": storage_type(self.output),
        }
        parts = (sizes.declaration, hidden.source, epilogue.source, read_source("squeeze.cl"))
        tensors = (self.image, *layers, self.output)
        arguments = (*tensors, sizes, *hidden.arguments, *epilogue.arguments)
        source = program(target, defines, *parts)
        return (Launch(source, "squeeze", arguments, (batch * items,), (items,)),)


def _by_input(weights: Tensor, target: Target) -> Tensor:
    outputs, inputs = weights.shape[0], weights.shape[3]

    def pack(values: Array) -> Array:
        return np.pad(values.reshape(outputs, inputs).T, ((0, 0), (0, -outputs % 4)))

    dtype = np.float16 if target.fp16 else np.float32
    return packed("rows by input", (inputs, round_up(outputs, 4)), dtype, pack, weights)

"""Launches of kernels/quantized/dot_products.cl, the fast way for layers of 8 bits."""

from __future__ import annotations

from functools import partial

import attrs
import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Array, Node, Tensor
from armnn_gpuacc.launch import Divisor, Launch, Target, ceil_div, packed
from armnn_gpuacc.lowering.lines import Lines, over_lines, splits_near
from armnn_gpuacc.lowering.quantized.constants import require_narrow
from armnn_gpuacc.lowering.source import Kernel
from armnn_gpuacc.lowering.window import window_sizes

_PIXELS = 4
_ITEMS_PER_UNIT = 256
_LEAST_STEPS = 2  # For each work-item of a split sum.
_MOST_TERMS = 2**15  # In a sum that cannot overflow an int.


def suits(x: Tensor, weights: Tensor) -> bool:
    is_bytes = x.dtype.itemsize == weights.dtype.itemsize == 1
    return is_bytes and weights.is_constant and weights.size // weights.shape[0] <= _MOST_TERMS


def signed(tensor: Tensor, values: Array | int) -> Array:
    """Values of an 8-bit tensor as the kernel counts them."""
    return np.asarray(values, np.int32) - (128 if tensor.dtype == np.uint8 else 0)


def launch(kernel: Kernel, geometry: Node, weights: Tensor, target: Target) -> Launch:
    """`kernel` has `x`, `bias` and the ending. `geometry` is the layer as a `Conv2d`."""
    op, (image, filters, _) = geometry.op, geometry.inputs
    assert isinstance(op, ops.Conv2d)
    require_narrow(weights)
    outputs, height, width, channels = filters.shape
    zeros = signed(weights, np.array(fixed_point.quantization_of(weights).zero_points))
    words, quads = 4 if channels % 16 == 0 else 1, ceil_div(outputs, 4)
    tap_words, pixels = ceil_div(channels, 4), geometry.output.size // outputs
    lines = Lines(ceil_div(pixels, _PIXELS), height * width * tap_words // words, quads)

    def by_word(values: Array) -> Array:
        taps = signed(weights, values).astype(np.int8).reshape(outputs, -1, channels)
        padded = np.pad(taps, ((0, -outputs % 4), (0, 0), (0, -channels % 4)))
        return padded.reshape(4 * quads, -1, 4).transpose(1, 0, 2)

    shape, terms = (height * width * tap_words, 4 * quads, 4), partial(_terms, weights, zeros)
    reads = {
        "weights": packed(f"words of {channels} channels", shape, np.int8, by_word, weights),
        "terms": packed(f"terms for {zeros.tolist()}", (2, 4 * quads), np.int32, terms, weights),
    }
    sizes = {
        **window_sizes(op, geometry, (height, width), outputs),
        "pixels": pixels,
        "outputs": outputs,
        "tap_steps": Divisor(tap_words // words),
        "window_width": Divisor(width),
        "flip": -0x7F7F7F80 if image.dtype == np.uint8 else 0,  # The top bit of each byte.
    }
    to_fill = target.compute_units * _ITEMS_PER_UNIT // (lines.outer * lines.inner)
    splits = splits_near(min(to_fill, lines.length // _LEAST_STEPS), lines, target)
    defines = {
        "WORDS": words,
        "WHOLE_WORDS": channels % 4 == 0,
        "ASYMMETRIC": bool(zeros.any()),
        "SPLIT": splits > 1,
    }
    kernel = attrs.evolve(
        kernel,
        reads={**kernel.reads, **reads},
        sizes={**kernel.sizes, **sizes},
        defines={**kernel.defines, **defines},
        headers=(*kernel.headers, "window.h"),
        width=4 if outputs % 4 == 0 else 1,
    )
    return over_lines(kernel, lines, splits, target)


def _terms(weights: Tensor, zeros: Array, values: Array) -> Array:
    sums = (signed(weights, values).reshape(len(values), -1) - zeros[:, None]).sum(1)
    return np.pad(np.broadcast_arrays(zeros, sums), ((0, 0), (0, -len(sums) % 4)))

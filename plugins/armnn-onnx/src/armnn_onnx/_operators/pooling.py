"""Pools, over a window or the whole image."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import integers
from armnn.ops import PoolKind, ReduceKind, Window
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.indexing import gather_elements
from armnn_onnx._operators.registry import translates
from armnn_onnx._operators.windows import (
    from_image,
    planar,
    tap_sources,
    to_image,
    window_of,
)


@translates("MaxPool")
def max_pool(
    net: Context,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    storage_order: int = 0,
    strides: Sequence[int] = (),
) -> list[Tensor]:
    window = window_of(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    window = window.rounded_up() if ceil_mode else window
    largest = _pool(net, PoolKind.MAX, x, window)
    if net.outputs == 1:
        return [largest]
    return [largest, _places_of(net, largest, x, window, column_major=bool(storage_order))]


def _places_of(
    net: Context, largest: Tensor, x: Tensor, window: Window, column_major: bool
) -> Tensor:
    """Where in the whole of `x` each maximum first occurs."""
    planes, pixels = math.prod(x.shape[:2]), math.prod(window.sizes)
    sources = tap_sources(net, window)
    taps = net.gather(net.reshape(x, (planes, pixels)), net.minimum(sources, pixels - 1), 1)
    wins = net.equal(taps, net.reshape(largest, (planes, sources.shape[0], 1)))
    wins = net.cast(net.both(wins, net.less(sources, pixels)), np.int32)
    places = tap_sources(net, window, column_major=True) if column_major else sources
    first = net.apply(ops.ArgReduce(keep_dims=True), wins)
    places = gather_elements(net, net.broadcast(places, taps.shape), first, axis=2)
    starts = net.multiply(net.positions(places.shape, 0), pixels)
    return net.reshape(net.add(places, starts), largest.shape)


@translates("AveragePool")
def average_pool(
    net: Context,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    window = window_of(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    rounded = window.rounded_up() if ceil_mode else window
    ends = zip(rounded.pads, window.pads, strict=True)
    overhang = tuple((0, more - less) for (_, more), (_, less) in ends)
    overhanging = attrs.evolve(window, pads=overhang)
    # Runtimes disagree on whether a dilated window without pads counts what hangs over the end.
    # ONNX's own tests count it.
    counts_overhang = not pads and max(window.dilations) > 1
    if counts_overhang or not (count_include_pad and overhanging.is_padded):
        return _pool(net, PoolKind.AVERAGE, x, rounded, bool(count_include_pad))
    # The padding counts, but not what the last window hangs over it.
    x = net.pad(x, [(0, 0), (0, 0), *window.pads])
    return _pool(net, PoolKind.AVERAGE, x, overhanging)


@translates("LpPool")
def lp_pool(
    net: Context,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    p: float = 2,
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    refuse_if(p <= 0, "p must be positive")
    window = window_of(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    window = window.rounded_up() if ceil_mode else window
    mean = _pool(net, PoolKind.AVERAGE, net.power(net.absolute(x), p), window, counts_padding=True)
    return net.power(net.multiply(mean, math.prod(kernel_shape)), 1 / p)


def _pool(
    net: Context, kind: PoolKind, x: Tensor, window: Window, counts_padding: bool = False
) -> Tensor:
    window = planar(window)
    pool = ops.Pool3d if x.rank == 5 else ops.Pool2d
    counts_padding = counts_padding and window.is_padded
    op = pool(kind, window.taps, window.strides, window.pads, window.dilations, counts_padding)
    return from_image(net, net.apply(op, to_image(net, x)), x.rank)


@translates("GlobalAveragePool", kind=ReduceKind.MEAN)
@translates("GlobalMaxPool", kind=ReduceKind.MAX)
def global_pool(net: Context, x: Tensor, *, kind: ReduceKind) -> Tensor:
    return net.reduce(kind, x, range(2, x.rank), keep_dims=True)


@translates("GlobalLpPool")
def global_lp_pool(net: Context, x: Tensor, *, p: float = 2) -> Tensor:
    refuse_if(p <= 0, "p must be positive")
    return net.power(global_pool(net, net.power(net.absolute(x), p), kind=ReduceKind.SUM), 1 / p)


@translates("MaxUnpool")
def max_unpool(
    net: Context,
    x: Tensor,
    indices: Tensor,
    output_shape: Tensor | None = None,
    *,
    kernel_shape: Sequence[int],
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    window = window_of(x.shape[2:], kernel_shape, strides, pads=pads)
    axes = zip(window.sizes, window.strides, window.taps, window.pads, strict=True)
    sizes = [(size - 1) * stride + taps - sum(crop) for size, stride, taps, crop in axes]
    shape = integers(output_shape) or [*x.shape[:2], *sizes]
    canvas = net.full((math.prod(shape),), 0, x.dtype)
    scatter = ops.ScatterNd(wraps=False)
    return net.reshape(net.apply(scatter, canvas, net.unsqueeze(indices, -1), x), shape)

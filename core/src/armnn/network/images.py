"""Layers over channels-last images that model formats have, and that need no core operator."""

import functools
import math
import operator
from collections.abc import Sequence

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network.expansion import Expansion
from armnn.sizes import ceil_div, maximum


def depth_to_space(net: Expansion, x: Tensor, side: int, *, by_channel: bool = False) -> Tensor:
    """The depth holds a block's pixels in turn, or `by_channel` each channel's block in turn."""
    _require_blocks(x, side)
    batch, height, width, depth = x.shape
    channels = depth // side**2
    if by_channel:
        blocks, order = (channels, side, side), (0, 1, 4, 2, 5, 3)
    else:
        blocks, order = (side, side, channels), (0, 1, 3, 2, 4, 5)
    x = net.transpose(net.reshape(x, (batch, height, width, *blocks)), order)
    return net.reshape(x, (batch, height * side, width * side, channels))


def space_to_depth(net: Expansion, x: Tensor, side: int, *, by_channel: bool = False) -> Tensor:
    """The inverse of `depth_to_space`."""
    _require_blocks(x, side)
    batch, height, width, channels = x.shape
    rows, columns = height // side, width // side
    x = net.reshape(x, (batch, rows, side, columns, side, channels))
    x = net.transpose(x, (0, 1, 3, 5, 2, 4) if by_channel else (0, 1, 3, 2, 4, 5))
    return net.reshape(x, (batch, rows, columns, channels * side**2))


def space_to_batch(
    net: Expansion, x: Tensor, blocks: Sequence[int], pads: Sequence[Sequence[int]]
) -> Tensor:
    """Each place in a block becomes an image of its own."""
    refuse_if(min(blocks) < 1, "block sizes start at 1")
    count = len(blocks)
    x = net.pad(x, [(0, 0), *pads, *[(0, 0)] * (x.rank - 1 - count)])
    batch, inner = x.shape[0], x.shape[1 + count :]
    sizes = [size // block for size, block in zip(x.shape[1:], blocks, strict=False)]
    x = net.reshape(x, (batch, *_interleave(sizes, blocks), math.prod(inner)))
    x = net.transpose(x, (*range(2, x.rank - 1, 2), 0, *range(1, x.rank, 2)))
    return net.reshape(x, (batch * math.prod(blocks), *sizes, *inner))


def batch_to_space(
    net: Expansion, x: Tensor, blocks: Sequence[int], crops: Sequence[Sequence[int]]
) -> Tensor:
    """The inverse of `space_to_batch`."""
    refuse_if(min(blocks) < 1, "block sizes start at 1")
    count, batch = len(blocks), x.shape[0] // math.prod(blocks)
    sizes, inner = x.shape[1 : 1 + count], x.shape[1 + count :]
    x = net.reshape(x, (*blocks, batch, *sizes, math.prod(inner)))
    order = _interleave(range(count + 1, 2 * count + 1), range(count))
    x = net.transpose(x, (count, *order, x.rank - 1))
    grown = [size * block for size, block in zip(sizes, blocks, strict=True)]
    parts = []
    for size, (before, after) in zip(grown, crops, strict=True):
        refuse_if(before < 0 or after < 0 or before + after > size, "the crops do not fit")
        parts.append(slice(before, size - after))
    x = net.reshape(x, (batch, *grown, *inner))
    return net.sliced(x, [slice(None), *parts, *[slice(None)] * len(inner)])


def transposed_conv3d(
    net: Expansion, x: Tensor, weights: Tensor, bias: Tensor, window: ops.Window, groups: int = 1
) -> Tensor:
    """A plain convolution with outputs for each phase of the strides, which are then interleaved.

    The weights are [O, *taps, C / groups].
    """
    outputs, phases = weights.shape[0], math.prod(window.strides)
    taps = list(map(ceil_div, window.spans, window.strides))
    pads, kept = [], []
    axes = zip(window.strides, window.dilations, window.pads, window.transposed_sizes, strict=True)
    for axis, (stride, dilation, (crop, _), size) in enumerate(axes):
        weights = net.spread(weights, axis + 1, dilation)
        cells = ceil_div(crop + size, stride)
        pads.append((taps[axis] - 1, maximum(cells - window.sizes[axis], 0)))
        kept.append(slice(crop, crop + size))
    spare = ((0, -span % stride) for span, stride in zip(window.spans, window.strides, strict=True))
    weights = net.pad(weights, [(0, 0), *spare, (0, 0)])
    split = (groups, outputs // groups, *_interleave(taps, window.strides), weights.shape[4])
    weights = net.transpose(net.reshape(weights, split), (0, 3, 5, 7, 1, 2, 4, 6, 8))
    weights = net.reshape(weights, (phases * outputs, *taps, split[-1]))
    weights = functools.reduce(net.flip, (1, 2, 3), weights)
    bias = net.tile(net.reshape(bias, (groups, outputs // groups)), (1, phases))
    plain = ops.Conv3d(padding=tuple(pads), groups=groups)
    y = net.apply(plain, x, weights, net.reshape(bias, (phases * outputs,)))

    batch, *grid, _ = y.shape
    y = net.reshape(y, (batch, *grid, groups, *window.strides, outputs // groups))
    y = net.transpose(y, (0, 1, 5, 2, 6, 3, 7, 4, 8))
    y = net.reshape(y, (batch, *map(operator.mul, grid, window.strides), outputs))
    return net.apply(ops.Slice.of(slice(None), *kept, slice(None)), y)


def local_mean_square(net: Expansion, x: Tensor, before: int, after: int) -> Tensor:
    """Over each channel's neighbours, with zeros past the ends: a pool along a row of channels."""
    squares = net.reshape(net.multiply(x, x), (1, math.prod(x.shape[:-1]), x.shape[-1], 1))
    window, padding = (1, before + 1 + after), ((0, 0), (before, after))
    pool = ops.Pool2d(ops.PoolKind.AVERAGE, window, padding=padding, counts_padding=True)
    return net.reshape(net.apply(pool, squares), x.shape)


def _require_blocks(x: Tensor, side: int) -> None:
    refuse_if(x.rank != 4 or side < 1, "it takes 4 dimensions and a block size from 1 up")


def _interleave(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [item for pair in zip(first, second, strict=True) for item in pair]

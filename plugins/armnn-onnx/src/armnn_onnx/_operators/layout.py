"""Shapes, and operators that make or move elements without computing."""

from collections.abc import Callable, Sequence

import numpy as np

from armnn import ops
from armnn.graph import Array, Tensor, broadcast, positive_axis, refuse_if
from armnn.network import Integers, images, integer, integers
from armnn.sizes import ceil_div, is_known_to_be, maximum, minimum
from armnn_onnx._dtypes import numpy_dtype
from armnn_onnx._operators.context import Context, choose
from armnn_onnx._operators.registry import prepares, translates


@translates("Shape")
def shape_of(net: Context, x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return net.sizes(x.shape[start:end])


@translates("Size")
def size_of(net: Context, x: Tensor) -> Tensor:
    return net.scalar(x.size)


@translates("ConstantOfShape")
def constant_of_shape(net: Context, shape: Tensor, *, value: Array | None = None) -> Tensor:
    value = np.zeros(1, np.float32) if value is None else value
    return net.full(integers(shape), value.reshape(()), value.dtype)


@prepares("Range", outputs=1)
def count_range(
    net: Context, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1
) -> Tensor:
    start, limit, delta = (_stashed(net, x, stash_type) for x in (start, limit, delta))
    return net.count_range(start, limit, delta)


@translates("Range")
def range_of(
    net: Context, count: Tensor, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1
) -> Tensor:
    first, step = (_stashed(net, x, stash_type) for x in (start, delta))
    return net.cast(net.progression(first, step, integer(count)), start.dtype)


def _stashed(net: Context, x: Tensor, stash_type: int) -> Tensor:
    """Floats at no less than the precision that ONNX's `stash_type` asks for."""
    if x.dtype.kind != "f":
        return x
    return net.cast(x, np.promote_types(x.dtype, numpy_dtype(stash_type)))


@translates("EyeLike")
def eye_like(net: Context, x: Tensor, *, dtype: int | None = None, k: int = 0) -> Tensor:
    ones = net.equal(_diagonals(net, x), k)
    return net.cast(ones, x.dtype if dtype is None else numpy_dtype(dtype))


@translates("Trilu")
def trilu(net: Context, x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    side = ops.CompareKind.GREATER_EQUAL if upper else ops.CompareKind.LESS_EQUAL
    diagonal = net.reshape(k, ()) if k else 0
    is_kept = net.compare(side, _diagonals(net, x), diagonal)
    return net.where(is_kept, x, 0)


def _diagonals(net: Context, x: Tensor) -> Tensor:
    """For each element of the last two axes, how far it lies above the main diagonal."""
    refuse_if(x.rank < 2, "the input must have at least 2 dimensions")
    return net.subtract(net.positions(x.shape[-2:], 1), net.positions(x.shape[-2:], 0))


@translates("Reshape")
def reshape(net: Context, x: Tensor, shape: Integers, *, allowzero: int = 0) -> Tensor:
    sizes = integers(shape)
    if not allowzero:
        refuse_if(0 in sizes[x.rank :], f"{sizes} copies a dimension that the input lacks")
        for axis, (size, old) in enumerate(zip(sizes, x.shape, strict=False)):
            sizes[axis] = old if is_known_to_be(size, old) or size == 0 else size
    return net.reshape(x, sizes)


@translates("Flatten")
def flatten(net: Context, x: Tensor, *, axis: int = 1) -> Tensor:
    return net.flatten(x, axis if axis == x.rank else positive_axis(axis, x.rank))


@translates("Squeeze")
def squeeze(net: Context, x: Tensor, axes: Integers | None = None) -> Tensor:
    return net.squeeze(x, *integers(axes))


@translates("Unsqueeze")
def unsqueeze(net: Context, x: Tensor, axes: Integers) -> Tensor:
    return net.unsqueeze(x, *integers(axes))


@translates("Transpose")
def transpose(net: Context, x: Tensor, *, perm: Sequence[int] = ()) -> Tensor:
    return net.transpose(x, perm or range(x.rank)[::-1])


@translates("Expand")
def expand(net: Context, x: Tensor, shape: Tensor) -> Tensor:
    return net.broadcast(x, broadcast(x.shape, tuple(integers(shape))))


@translates("Tile")
def tile(net: Context, x: Tensor, repeats: Tensor) -> Tensor:
    return net.tile(x, integers(repeats))


@translates("Concat")
def concat(net: Context, *parts: Tensor, axis: int) -> Tensor:
    return net.concat([part for part in parts if not part.is_empty] or parts, axis)


@translates("Split")
def split(
    net: Context,
    x: Tensor,
    split: Integers | None = None,
    *,
    axis: int = 0,
    num_outputs: int | None = None,
) -> list[Tensor]:
    size, count = x.shape[positive_axis(axis, x.rank)], net.outputs
    refuse_if(num_outputs not in (None, count), f"the node has {count} outputs, not {num_outputs}")
    step = ceil_div(size, count)
    sizes = integers(split) or [minimum(step, maximum(size - i * step, 0)) for i in range(count)]
    refuse_if(len(sizes) != count, f"the node has {count} outputs, not {len(sizes)}")
    return net.split(x, sizes, axis)


@translates("idiom::SplitAt")
def split_at(
    net: Context,
    index: Tensor,
    x: Tensor,
    split: Tensor | None = None,
    *,
    axis: int = 0,
    keepdims: int = 1,
) -> Tensor:
    """One part of `x`. `split` has each part's size, or one size for all, and is by default 1."""
    axis = positive_axis(axis, x.rank)
    size, sizes = x.shape[axis], integers(split) or [1]
    which = integer(index)
    if split and split.rank:
        fits = sum(sizes) == size and not any(each < 0 for each in sizes)
        refuse_if(not fits, f"{sizes} do not add up to {size}")
        count = len(sizes)
    else:
        refuse_if(sizes[0] < 1, "the parts must not be empty")
        count = ceil_div(size, sizes[0])
    refuse_if(not -count <= which < count, f"there is no part {which} of {count}")
    if which < 0:
        which += count
    if split and split.rank:
        start, length = sum(sizes[:which]), sizes[which]
    else:
        start, length = which * sizes[0], sizes[0]
    part = net.take(x, axis, start, start + length)
    return part if split or keepdims else net.reshape(part, x.shape[:axis] + x.shape[axis + 1 :])


@translates("Slice")
def slice_of(
    net: Context,
    x: Tensor,
    starts: Integers,
    ends: Integers,
    axes: Integers | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    firsts, lasts = integers(starts), integers(ends)
    strides = integers(steps) or [1] * len(firsts)
    sliced_axes = integers(axes) or range(len(firsts))
    slices = [slice(None)] * x.rank
    for axis, start, end, step in zip(sliced_axes, firsts, lasts, strides, strict=True):
        size = x.shape[positive_axis(axis, x.rank)]
        # Unlike Python, a backward slice that starts before the beginning takes the first element.
        slices[axis] = slice(maximum(start, -size) if step < 0 else start, end, step)
    return net.sliced(x, slices)


@translates("Pad")
def pad(
    net: Context,
    x: Tensor,
    pads: Integers,
    value: Tensor | float | None = None,
    axes: Tensor | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    modes = {name: ops.PadMode(name) for name in ("constant", "reflect", "edge", "wrap")}
    amounts, padded = integers(pads), integers(axes) or range(x.rank)
    refuse_if(len(amounts) != 2 * len(padded), "there must be two pads for each axis")
    widths = [(0, 0)] * x.rank
    for axis, before, after in zip(padded, amounts, amounts[len(padded) :], strict=False):
        widths[positive_axis(axis, x.rank)] = before, after
    if isinstance(value, Tensor):
        if mode == "constant" and value.size:
            return net.pad_with(x, widths, value)
        value = 0
    return net.pad_or_crop(x, widths, choose("mode", mode, modes), value or 0)


@translates("DepthToSpace", move=images.depth_to_space)
@translates("SpaceToDepth", move=images.space_to_depth)
def move_blocks(
    net: Context, x: Tensor, *, move: Callable[..., Tensor], blocksize: int, mode: str = "DCR"
) -> Tensor:
    """Done channels-last, so that the transposes cancel with those of the layers around it."""
    by_channel = choose("mode", mode, {"DCR": False, "CRD": True})
    return net.channels_first(move(net, net.channels_last(x), blocksize, by_channel=by_channel))

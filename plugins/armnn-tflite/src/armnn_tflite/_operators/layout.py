"""Operators that move elements: joining, cutting, padding and reordering."""

import numpy as np

from armnn import fixed_point, ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.network import images, integer, integers
from armnn_tflite._operators.context import Context, pairs
from armnn_tflite._operators.lowering import lowers


@lowers("TRANSPOSE")
def transpose(net: Context, x: Tensor, axes: Tensor) -> Tensor:
    return net.transpose(x, integers(axes))


@lowers("REVERSE_V2")
def reverse(net: Context, x: Tensor, axes: Tensor) -> Tensor:
    for axis in integers(axes):
        x = net.flip(x, axis)
    return x


@lowers("TILE")
def tile(net: Context, x: Tensor, multiples: Tensor) -> Tensor:
    return net.tile(x, integers(multiples))


@lowers("CONCATENATION")
def concatenation(net: Context, *parts: Tensor) -> Tensor:
    rescaled = [_on_output_scale(net, part) for part in parts]
    if parts[0].rank == 0:  # Scalars are joined into a vector.
        rescaled = [net.reshape(part, (1,)) for part in rescaled]
    return net.activate(net.concat(rescaled, net.options.axis))


def _on_output_scale(net: Context, x: Tensor) -> Tensor:
    old, new = x.quantization, net.output.quantization
    if old is None or new is None or old == new or x.dtype.itemsize > 2:
        return net.relabel(x, new)
    if x.dtype != np.uint8:
        return net.apply(ops.Quantize(x.dtype, new), x)
    # LiteRT rescales uint8 in float32. A table of its 256 results has the same roundings.
    scale = np.float32(old.scale) * (1 / np.float32(new.scale))
    real = np.arange(256, dtype=np.float32) * scale - np.float32(old.zero_point) * scale
    table = fixed_point.saturate(fixed_point.round_away(real) + new.zero_point, x.dtype)
    return net.to_output(ops.Lookup(table.tolist()), x)


@lowers("PACK")
def pack(net: Context, *parts: Tensor) -> Tensor:
    return net.stack([_on_output_scale(net, part) for part in parts], net.options.axis)


@lowers("UNPACK")
def unpack(net: Context, x: Tensor) -> list[Tensor]:
    return net.unstack(x, net.options.axis)


@lowers("SPLIT")
def split(net: Context, axis: Tensor, x: Tensor) -> list[Tensor]:
    along, count = positive_axis(integer(axis), x.rank), len(net.outputs)
    return net.split(x, [x.shape[along] // count] * count, along)


@lowers("SPLIT_V")
def split_v(net: Context, x: Tensor, sizes: Tensor, axis: Tensor) -> list[Tensor]:
    along, given = positive_axis(integer(axis), x.rank), integers(sizes)
    refuse_if(len(given) != len(net.outputs), "it needs one size for each output")
    rest = x.shape[along] - sum(size for size in given if size != -1)
    return net.split(x, [rest if size == -1 else size for size in given], along)


@lowers("SLICE")
def slice_(net: Context, x: Tensor, begin: Tensor, sizes: Tensor) -> Tensor:
    parts = []
    for start, size, whole in zip(integers(begin), integers(sizes), x.shape, strict=True):
        stop = whole if size == -1 else start + size
        refuse_if(not 0 <= start <= stop <= whole, f"{start}:{stop} is outside an axis of {whole}")
        parts.append(slice(start, stop))
    return net.sliced(x, parts)


@lowers("STRIDED_SLICE")
def strided_slice(net: Context, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> Tensor:
    options = net.options
    entries = list(zip(integers(begin), integers(end), integers(strides), strict=True))
    ellipsis = options.ellipsis_mask
    new_axes = options.new_axis_mask & ~ellipsis
    takes_no_axis = ellipsis | new_axes
    named = sum(not takes_no_axis & (1 << entry) for entry in range(len(entries)))
    refuse_if(named > x.rank or ellipsis.bit_count() > 1, f"the slice does not fit {x}")
    parts: list[slice] = []
    kept: list[int | None] = []  # For each axis of the result, the one of `x` that it is.
    for entry, (start, stop, stride) in enumerate(entries):
        bit, axis = 1 << entry, len(parts)
        if ellipsis & bit:
            parts += [slice(None)] * (x.rank - named)
            kept += range(axis, len(parts))
        elif new_axes & bit:
            kept.append(None)
        elif options.shrink_mask & bit:
            index = 0 if options.begin_mask & bit else start
            size = x.shape[axis]
            refuse_if(not -size <= index < size, f"index {index} is outside an axis of {size}")
            if index < 0:
                index += size
            parts.append(slice(index, index + 1))
        else:
            first = None if options.begin_mask & bit else start
            if options.offset:  # `stop` is a length.
                stop += ops.Span.of(slice(first, None, stride), x.shape[axis]).start
            parts.append(slice(first, None if options.end_mask & bit else stop, stride))
            kept.append(axis)
    kept += range(len(parts), x.rank)
    sliced = net.sliced(x, [*parts, *[slice(None)] * (x.rank - len(parts))])
    return net.reshape(sliced, [1 if axis is None else sliced.shape[axis] for axis in kept])


@lowers("PAD", "PADV2")
def pad(net: Context, x: Tensor, paddings: Tensor, value: Tensor | None = None) -> Tensor:
    widths = pairs(paddings)
    x = net.relabel(x, net.output.quantization)
    refuse_if(any(width < 0 for pair in widths for width in pair), "padding cannot be negative")
    return net.pad(x, widths) if value is None else net.pad_with(x, widths, value)


@lowers("MIRROR_PAD")
def mirror_pad(net: Context, x: Tensor, paddings: Tensor) -> Tensor:
    modes = {0: ops.PadMode.REFLECT, 1: ops.PadMode.SYMMETRIC}
    if net.options.mode not in modes:
        raise UnsupportedError(f"padding mode number {net.options.mode} is unknown")
    return net.apply(ops.Pad(pairs(paddings), modes[net.options.mode]), x)


@lowers("DILATE")
def dilate(net: Context, x: Tensor, strides: Tensor, filler: Tensor) -> Tensor:
    is_given = net.broadcast(net.constant(True), x.shape)
    for axis, stride in zip(range(x.rank), integers(strides), strict=True):
        x, is_given = net.spread(x, axis, stride), net.spread(is_given, axis, stride)
    return net.where(is_given, x, net.reshape(filler, ()))


@lowers("DEPTH_TO_SPACE")
def depth_to_space(net: Context, x: Tensor) -> Tensor:
    return images.depth_to_space(net, x, net.options.block)


@lowers("SPACE_TO_DEPTH")
def space_to_depth(net: Context, x: Tensor) -> Tensor:
    return images.space_to_depth(net, x, net.options.block)


@lowers("SPACE_TO_BATCH_ND")
def space_to_batch(net: Context, x: Tensor, blocks: Tensor, paddings: Tensor) -> Tensor:
    return images.space_to_batch(net, x, integers(blocks), pairs(paddings))


@lowers("BATCH_TO_SPACE_ND")
def batch_to_space(net: Context, x: Tensor, blocks: Tensor, crops: Tensor) -> Tensor:
    return images.batch_to_space(net, x, integers(blocks), pairs(crops))

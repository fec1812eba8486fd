"""Operators that move elements: joining, cutting, padding and reordering."""

import math
from collections.abc import Sequence

import numpy as np

from armnn import fixed_point, ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.shapes import with_new_axis
from armnn_tflite._operators.step import Step, integer, integers, pairs


@lowers("TRANSPOSE")
def transpose(step: Step, x: Tensor, axes: Tensor) -> Tensor:
    return step.transpose(x, *integers(axes))


@lowers("REVERSE_V2")
def reverse(step: Step, x: Tensor, axes: Tensor) -> Tensor:
    for axis in integers(axes):
        x = step.slice(x, axis, None, None, -1)
    return x


@lowers("TILE")
def tile(step: Step, x: Tensor, multiples: Tensor) -> Tensor:
    counts = list(zip(integers(multiples), x.shape, strict=True))
    x = step.reshape(x, [size for _, old in counts for size in (1, old)])
    x = step.broadcast(x, [size for pair in counts for size in pair])
    return step.reshape(x, list(map(math.prod, counts)))


@lowers("CONCATENATION")
def concatenation(step: Step, *parts: Tensor) -> Tensor:
    rescaled = [_on_output_scale(step, part) for part in parts]
    if parts[0].rank == 0:  # Scalars are joined into a vector.
        rescaled = [step.reshape(part, (1,)) for part in rescaled]
    return step.activate(step.network.concat(rescaled, step.options.axis))


def _on_output_scale(step: Step, x: Tensor) -> Tensor:
    old, new = x.quantization, step.output.quantization
    if old is None or new is None or old == new or x.dtype.itemsize > 2:
        return step.relabel(x, new)
    if x.dtype != np.uint8:
        return step.apply(ops.Quantize(x.dtype, new), x)
    scale = np.float32(old.scale) * (1 / np.float32(new.scale))
    real = np.arange(256, dtype=np.float32) * scale - np.float32(old.zero_point) * scale
    table = fixed_point.saturate(fixed_point.round_away(real) + new.zero_point, x.dtype)
    return step.finish(ops.Lookup(table.tolist()), x)


@lowers("PACK")
def pack(step: Step, *parts: Tensor) -> Tensor:
    axis = step.options.axis
    slabs = [with_new_axis(step, _on_output_scale(step, part), axis) for part in parts]
    return step.network.concat(slabs, axis)


@lowers("UNPACK")
def unpack(step: Step, x: Tensor) -> list[Tensor]:
    axis = positive_axis(step.options.axis, x.rank)
    slabs = step.network.split(x, [1] * len(step.outputs), axis)
    return [step.reshape(slab, x.shape[:axis] + x.shape[axis + 1 :]) for slab in slabs]


@lowers("SPLIT")
def split(step: Step, axis: Tensor, x: Tensor) -> list[Tensor]:
    along, count = positive_axis(integer(axis), x.rank), len(step.outputs)
    return step.network.split(x, [x.shape[along] // count] * count, along)


@lowers("SPLIT_V")
def split_v(step: Step, x: Tensor, sizes: Tensor, axis: Tensor) -> list[Tensor]:
    along, given = positive_axis(integer(axis), x.rank), integers(sizes)
    refuse_if(len(given) != len(step.outputs), "it needs one size for each output")
    rest = x.shape[along] - sum(size for size in given if size != -1)
    return step.network.split(x, [rest if size == -1 else size for size in given], along)


@lowers("SLICE")
def slice_(step: Step, x: Tensor, begin: Tensor, sizes: Tensor) -> Tensor:
    parts = []
    for start, size, whole in zip(integers(begin), integers(sizes), x.shape, strict=True):
        stop = whole if size == -1 else start + size
        refuse_if(not 0 <= start <= stop <= whole, f"{start}:{stop} is outside an axis of {whole}")
        parts.append(slice(start, stop))
    return step.apply(ops.Slice.of(*parts), x)


@lowers("STRIDED_SLICE")
def strided_slice(step: Step, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> Tensor:
    options = step.options
    entries = list(zip(integers(begin), integers(end), integers(strides), strict=True))
    ellipsis, new_axes = options.ellipsis_mask, options.new_axis_mask & ~options.ellipsis_mask
    named = sum(not (ellipsis | new_axes) >> entry & 1 for entry in range(len(entries)))
    refuse_if(named > x.rank or ellipsis.bit_count() > 1, f"the slice does not fit {x}")
    parts: list[slice] = []
    shape: list[int] = []
    for entry, (start, stop, stride) in enumerate(entries):
        bit, axis = 1 << entry, len(parts)
        if ellipsis & bit:
            parts += [slice(None)] * (x.rank - named)
            shape += x.shape[axis : len(parts)]
        elif new_axes & bit:
            shape.append(1)
        elif options.shrink_mask & bit:
            index, size = 0 if options.begin_mask & bit else start, x.shape[axis]
            refuse_if(not -size <= index < size, f"index {index} is outside an axis of {size}")
            parts.append(slice(index % size, index % size + 1))
        else:
            first = None if options.begin_mask & bit else start
            if options.offset:  # `stop` is a length.
                stop += slice(first, None, stride).indices(x.shape[axis])[0]
            parts.append(slice(first, None if options.end_mask & bit else stop, stride))
            shape.append(len(range(x.shape[axis])[parts[-1]]))
    rest = x.shape[len(parts) :]
    sliced = step.apply(ops.Slice.of(*parts, *[slice(None)] * len(rest)), x)
    return step.reshape(sliced, (*shape, *rest))


@lowers("PAD", "PADV2")
def pad(step: Step, x: Tensor, paddings: Tensor, value: Tensor | None = None) -> Tensor:
    widths, x = pairs(paddings), step.relabel(x, step.output.quantization)
    if value is None:
        return step.apply(ops.Pad(widths), x)
    value = step.relabel(step.reshape(value, ()), x.quantization)
    if value.is_constant:
        real = value.value.item()
        if x.quantization:
            real = x.quantization.scale * (real - x.quantization.zero_point)
        return step.apply(ops.Pad(widths, value=real), x)
    inside = step.apply(ops.Pad(widths), step.broadcast(step.constant(True), x.shape))
    return step.select(inside, step.apply(ops.Pad(widths), x), value)


@lowers("MIRROR_PAD")
def mirror_pad(step: Step, x: Tensor, paddings: Tensor) -> Tensor:
    modes = {0: ops.PadMode.REFLECT, 1: ops.PadMode.SYMMETRIC}
    if step.options.mode not in modes:
        raise UnsupportedError(f"padding mode number {step.options.mode} is unknown")
    return step.apply(ops.Pad(pairs(paddings), modes[step.options.mode]), x)


@lowers("DILATE")
def dilate(step: Step, x: Tensor, strides: Tensor, filler: Tensor) -> Tensor:
    is_given = step.broadcast(step.constant(True), x.shape)
    for axis, stride in zip(range(x.rank), integers(strides), strict=True):
        x, is_given = (spread(step, each, axis, stride, 0, 0) for each in (x, is_given))
    return step.select(is_given, x, step.reshape(filler, ()))


def spread(step: Step, x: Tensor, axis: int, stride: int, before: int, after: int) -> Tensor:
    """Put the elements of one axis `stride` apart, with zeros between and around them."""
    outer, size, inner = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]

    def pad(tensor: Tensor, along: int, widths: tuple[int, int]) -> Tensor:
        return step.network.pad(
            tensor, [widths if i == along else (0, 0) for i in range(tensor.rank)]
        )

    x = pad(step.reshape(x, (*outer, size, 1, *inner)), axis + 1, (0, stride - 1))
    x = pad(step.reshape(x, (*outer, size * stride, *inner)), axis, (before, max(after, 0)))
    return step.slice(x, axis, 0, before + (size - 1) * stride + 1 + after)


@lowers("DEPTH_TO_SPACE")
def depth_to_space(step: Step, x: Tensor) -> Tensor:
    (batch, height, width, channels), block = x.shape, _block(step)
    depth = channels // block**2
    x = step.reshape(x, (batch, height, width, block, block, depth))
    x = step.transpose(x, 0, 1, 3, 2, 4, 5)
    return step.reshape(x, (batch, height * block, width * block, depth))


@lowers("SPACE_TO_DEPTH")
def space_to_depth(step: Step, x: Tensor) -> Tensor:
    (batch, height, width, channels), block = x.shape, _block(step)
    x = step.reshape(x, (batch, height // block, block, width // block, block, channels))
    x = step.transpose(x, 0, 1, 3, 2, 4, 5)
    return step.reshape(x, (batch, height // block, width // block, channels * block**2))


def _block(step: Step) -> int:
    refuse_if(step.options.block < 1, "the block size starts at 1")
    return int(step.options.block)


@lowers("SPACE_TO_BATCH_ND")
def space_to_batch(step: Step, x: Tensor, block_shape: Tensor, paddings: Tensor) -> Tensor:
    blocks = _blocks(block_shape)
    count = len(blocks)
    x = step.apply(ops.Pad(((0, 0), *pairs(paddings), *[(0, 0)] * (x.rank - 1 - count))), x)
    batch, inner = x.shape[0], x.shape[1 + count :]
    sizes = [size // block for size, block in zip(x.shape[1:], blocks, strict=False)]
    x = step.reshape(x, (batch, *_interleave(sizes, blocks), math.prod(inner)))
    x = step.transpose(x, *range(2, x.rank - 1, 2), 0, *range(1, x.rank, 2))
    return step.reshape(x, (batch * math.prod(blocks), *sizes, *inner))


@lowers("BATCH_TO_SPACE_ND")
def batch_to_space(step: Step, x: Tensor, block_shape: Tensor, crops: Tensor) -> Tensor:
    blocks = _blocks(block_shape)
    count, batch = len(blocks), x.shape[0] // math.prod(blocks)
    sizes, inner = x.shape[1 : 1 + count], x.shape[1 + count :]
    x = step.reshape(x, (*blocks, batch, *sizes, math.prod(inner)))
    order = _interleave(range(count + 1, 2 * count + 1), range(count))
    x = step.transpose(x, count, *order, x.rank - 1)
    grown = [size * block for size, block in zip(sizes, blocks, strict=True)]
    parts = []
    for size, (before, after) in zip(grown, pairs(crops), strict=True):
        refuse_if(min(before, after) < 0 or before + after > size, "the crops do not fit")
        parts.append(slice(before, size - after))
    whole = ops.Slice.of(slice(None), *parts, *[slice(None)] * len(inner))
    return step.apply(whole, step.reshape(x, (batch, *grown, *inner)))


def _blocks(block_shape: Tensor) -> list[int]:
    blocks = integers(block_shape)
    refuse_if(min(blocks) < 1, "block sizes start at 1")
    return blocks


def _interleave(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [item for pair in zip(first, second, strict=True) for item in pair]

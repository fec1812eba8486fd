"""Operators that move elements: joining, cutting, padding and reordering."""

import numpy as np

from armnn import fixed_point, ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.network import images, integer, integers
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step, pairs


@lowers("TRANSPOSE")
def transpose(step: Step, x: Tensor, axes: Tensor) -> Tensor:
    return step.transpose(x, integers(axes))


@lowers("REVERSE_V2")
def reverse(step: Step, x: Tensor, axes: Tensor) -> Tensor:
    for axis in integers(axes):
        x = step.flip(x, axis)
    return x


@lowers("TILE")
def tile(step: Step, x: Tensor, multiples: Tensor) -> Tensor:
    return step.tile(x, integers(multiples))


@lowers("CONCATENATION")
def concatenation(step: Step, *parts: Tensor) -> Tensor:
    rescaled = [_on_output_scale(step, part) for part in parts]
    if parts[0].rank == 0:  # Scalars are joined into a vector.
        rescaled = [step.reshape(part, (1,)) for part in rescaled]
    return step.activate(step.concat(rescaled, step.options.axis))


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
    return step.stack([_on_output_scale(step, part) for part in parts], step.options.axis)


@lowers("UNPACK")
def unpack(step: Step, x: Tensor) -> list[Tensor]:
    return step.unstack(x, step.options.axis)


@lowers("SPLIT")
def split(step: Step, axis: Tensor, x: Tensor) -> list[Tensor]:
    along, count = positive_axis(integer(axis), x.rank), len(step.outputs)
    return step.split(x, [x.shape[along] // count] * count, along)


@lowers("SPLIT_V")
def split_v(step: Step, x: Tensor, sizes: Tensor, axis: Tensor) -> list[Tensor]:
    along, given = positive_axis(integer(axis), x.rank), integers(sizes)
    refuse_if(len(given) != len(step.outputs), "it needs one size for each output")
    rest = x.shape[along] - sum(size for size in given if size != -1)
    return step.split(x, [rest if size == -1 else size for size in given], along)


@lowers("SLICE")
def slice_(step: Step, x: Tensor, begin: Tensor, sizes: Tensor) -> Tensor:
    parts = []
    for start, size, whole in zip(integers(begin), integers(sizes), x.shape, strict=True):
        stop = whole if size == -1 else start + size
        refuse_if(not 0 <= start <= stop <= whole, f"{start}:{stop} is outside an axis of {whole}")
        parts.append(slice(start, stop))
    return step.sliced(x, parts)


@lowers("STRIDED_SLICE")
def strided_slice(step: Step, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> Tensor:
    options = step.options
    entries = list(zip(integers(begin), integers(end), integers(strides), strict=True))
    ellipsis, new_axes = options.ellipsis_mask, options.new_axis_mask & ~options.ellipsis_mask
    named = sum(not (ellipsis | new_axes) >> entry & 1 for entry in range(len(entries)))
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
            index, size = 0 if options.begin_mask & bit else start, x.shape[axis]
            refuse_if(not -size <= index < size, f"index {index} is outside an axis of {size}")
            index += size if index < 0 else 0
            parts.append(slice(index, index + 1))
        else:
            first = None if options.begin_mask & bit else start
            if options.offset:  # `stop` is a length.
                stop += ops.Span.of(slice(first, None, stride), x.shape[axis]).start
            parts.append(slice(first, None if options.end_mask & bit else stop, stride))
            kept.append(axis)
    kept += range(len(parts), x.rank)
    sliced = step.sliced(x, [*parts, *[slice(None)] * (x.rank - len(parts))])
    return step.reshape(sliced, [1 if axis is None else sliced.shape[axis] for axis in kept])


@lowers("PAD", "PADV2")
def pad(step: Step, x: Tensor, paddings: Tensor, value: Tensor | None = None) -> Tensor:
    widths, x = pairs(paddings), step.relabel(x, step.output.quantization)
    refuse_if(any(width < 0 for pair in widths for width in pair), "padding cannot be negative")
    return step.pad(x, widths) if value is None else step.pad_with(x, widths, value)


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
        x, is_given = step.spread(x, axis, stride), step.spread(is_given, axis, stride)
    return step.where(is_given, x, step.reshape(filler, ()))


@lowers("DEPTH_TO_SPACE")
def depth_to_space(step: Step, x: Tensor) -> Tensor:
    return images.depth_to_space(step, x, step.options.block)


@lowers("SPACE_TO_DEPTH")
def space_to_depth(step: Step, x: Tensor) -> Tensor:
    return images.space_to_depth(step, x, step.options.block)


@lowers("SPACE_TO_BATCH_ND")
def space_to_batch(step: Step, x: Tensor, blocks: Tensor, paddings: Tensor) -> Tensor:
    return images.space_to_batch(step, x, integers(blocks), pairs(paddings))


@lowers("BATCH_TO_SPACE_ND")
def batch_to_space(step: Step, x: Tensor, blocks: Tensor, crops: Tensor) -> Tensor:
    return images.batch_to_space(step, x, integers(blocks), pairs(crops))

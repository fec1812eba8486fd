"""Layers that move elements."""

import itertools

import numpy as np

from armnn import ops
from armnn.graph import Tensor, positive_axis, refuse_if
from pyarmnn._building import descriptors as d
from pyarmnn._building.step import Step, choose
from pyarmnn._building.views import ConcatDescriptor, SplitterDescriptor

_PAD_MODES = ops.PadMode.CONSTANT, ops.PadMode.REFLECT, ops.PadMode.SYMMETRIC


def rank(step: Step, x: Tensor) -> Tensor:
    return step.constant(x.rank, np.int32)


def shape(step: Step, x: Tensor) -> Tensor:
    return step.constant(x.shape, np.int32)


def reshape(step: Step, descriptor: d.ReshapeDescriptor, x: Tensor) -> Tensor:
    return step.reshape(x, tuple(descriptor.m_TargetShape))


def permute(step: Step, descriptor: d.PermuteDescriptor, x: Tensor) -> Tensor:
    return step.transpose(x, np.argsort(descriptor.m_DimMappings).tolist())


def transpose(step: Step, descriptor: d.TransposeDescriptor, x: Tensor) -> Tensor:
    return step.transpose(x, descriptor.m_DimMappings)


def channel_shuffle(step: Step, descriptor: d.ChannelShuffleDescriptor, x: Tensor) -> Tensor:
    axis = positive_axis(descriptor.m_Axis, x.rank)
    before, after = (int(np.prod(sizes)) for sizes in (x.shape[:axis], x.shape[axis + 1 :]))
    return _rearrange(step, x, (before, descriptor.m_NumGroups, -1, after), (0, 2, 1, 3), x.shape)


def pad(step: Step, descriptor: d.PadDescriptor, x: Tensor) -> Tensor:
    widths = tuple((before, after) for before, after in descriptor.m_PadList)
    mode = choose(_PAD_MODES, descriptor.m_PaddingMode)
    value = descriptor.m_PadValue
    if stored := step.stored_inputs[0].quantization:  # Arm NN stores the number as it is.
        value = (value - stored.zero_point) * stored.scale
    return step.apply(ops.Pad(widths, mode, value), x)


def gather(step: Step, descriptor: d.GatherDescriptor, x: Tensor, indices: Tensor) -> Tensor:
    return step.apply(ops.Gather(descriptor.m_Axis), x, indices)


def box(step: Step, descriptor: d.SliceDescriptor, x: Tensor) -> Tensor:
    spans = zip(descriptor.m_Begin, descriptor.m_Size, strict=True)
    part = step.apply(ops.Slice.of(*(slice(start, start + size) for start, size in spans)), x)
    refuse_if(part.shape != tuple(descriptor.m_Size), f"a part lies outside {x}")
    return part


def strided_slice(step: Step, descriptor: d.StridedSliceDescriptor, x: Tensor) -> Tensor:
    refuse_if(descriptor.m_EllipsisMask or descriptor.m_NewAxisMask, "it has no use for such masks")
    slices, kept = [slice(None)] * x.rank, list(range(x.rank))
    for axis in range(len(descriptor.m_Begin)):
        slices[axis] = descriptor._slice(axis)
        if descriptor.m_ShrinkAxisMask >> axis & 1:
            start = slices[axis].indices(x.shape[axis])[0]
            slices[axis] = slice(start, start + 1)
            kept.remove(axis)
    part = step.apply(ops.Slice.of(*slices), x)
    return step.reshape(part, [part.shape[axis] for axis in kept])


def split(step: Step, descriptor: SplitterDescriptor, x: Tensor) -> list[Tensor]:
    views = zip(descriptor._origins, descriptor._sizes, strict=True)
    return [box(step, d.SliceDescriptor(*view), x) for view in views]


def concat(step: Step, descriptor: ConcatDescriptor, *parts: Tensor) -> Tensor:
    """The origins decide: the axis may never have been set."""
    origins = np.array(descriptor._origins)
    axes = np.flatnonzero(origins.any(0)).tolist() or [0]
    ordered = [parts[view] for view in np.argsort(origins[:, axes[0]])]
    starts = [0, *itertools.accumulate(part.shape[axes[0]] for part in ordered[:-1])]
    adjoin = len(axes) == 1 and starts == sorted(origins[:, axes[0]])
    refuse_if(not adjoin, "its views must follow each other along one dimension")
    return step.concat(ordered, axes[0])


def stack(step: Step, descriptor: d.StackDescriptor, *parts: Tensor) -> Tensor:
    axis = positive_axis(descriptor.m_Axis, parts[0].rank + 1)
    return step.concat(
        [step.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in parts], axis
    )


def space_to_depth(step: Step, descriptor: d.SpaceToDepthDescriptor, x: Tensor) -> Tensor:
    x, side = step.channels_last(x, descriptor.m_DataLayout), descriptor.m_BlockSize
    n, rows, columns = x.shape[0], x.shape[1] // side, x.shape[2] // side
    blocks = n, rows, side, columns, side * x.shape[3]
    y = _rearrange(step, x, blocks, (0, 1, 3, 2, 4), (n, rows, columns, -1))
    return step.in_layout(y, descriptor.m_DataLayout)


def depth_to_space(step: Step, descriptor: d.SpaceToDepthDescriptor, x: Tensor) -> Tensor:
    x, side = step.channels_last(x, descriptor.m_DataLayout), descriptor.m_BlockSize
    n, rows, columns, _ = x.shape
    image = n, rows * side, columns * side, -1
    y = _rearrange(step, x, (n, rows, columns, side, -1), (0, 1, 3, 2, 4), image)
    return step.in_layout(y, descriptor.m_DataLayout)


def space_to_batch(step: Step, descriptor: d.SpaceToBatchNdDescriptor, x: Tensor) -> Tensor:
    x, (high, wide) = step.channels_last(x, descriptor.m_DataLayout), descriptor.m_BlockShape
    x = step.pad(x, [(0, 0), *descriptor.m_PadList, (0, 0)])
    n, rows, columns, channels = x.shape[0], x.shape[1] // high, x.shape[2] // wide, x.shape[3]
    blocks = n, rows, high, columns, wide, channels
    y = _rearrange(step, x, blocks, (2, 4, 0, 1, 3, 5), (-1, rows, columns, channels))
    return step.in_layout(y, descriptor.m_DataLayout)


def batch_to_space(step: Step, descriptor: d.BatchToSpaceNdDescriptor, x: Tensor) -> Tensor:
    x, (high, wide) = step.channels_last(x, descriptor.m_DataLayout), descriptor.m_BlockShape
    image = -1, x.shape[1] * high, x.shape[2] * wide, x.shape[3]
    y = _rearrange(step, x, (high, wide, -1, *x.shape[1:]), (2, 3, 0, 4, 1, 5), image)
    crops = (slice(before, -after or None) for before, after in descriptor.m_Crops)
    y = step.apply(ops.Slice.of(slice(None), *crops, slice(None)), y)
    return step.in_layout(y, descriptor.m_DataLayout)


def _rearrange(
    step: Step, x: Tensor, split: tuple[int, ...], axes: tuple[int, ...], joined: tuple[int, ...]
) -> Tensor:
    return step.reshape(step.transpose(step.reshape(x, split), axes), joined)

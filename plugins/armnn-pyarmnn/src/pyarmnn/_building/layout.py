"""Layers that move elements."""

import itertools

import numpy as np

from armnn import ops
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.network import images
from pyarmnn._building import descriptors as d
from pyarmnn._building.context import Context, choose
from pyarmnn._building.views import ConcatDescriptor, SplitterDescriptor

_PAD_MODES = ops.PadMode.CONSTANT, ops.PadMode.REFLECT, ops.PadMode.SYMMETRIC


def rank(net: Context, x: Tensor) -> Tensor:
    return net.constant(x.rank, np.int32)


def shape(net: Context, x: Tensor) -> Tensor:
    return net.constant(x.shape, np.int32)


def reshape(net: Context, descriptor: d.ReshapeDescriptor, x: Tensor) -> Tensor:
    return net.reshape(x, tuple(descriptor.m_TargetShape))


def permute(net: Context, descriptor: d.PermuteDescriptor, x: Tensor) -> Tensor:
    return net.transpose(x, np.argsort(descriptor.m_DimMappings).tolist())


def transpose(net: Context, descriptor: d.TransposeDescriptor, x: Tensor) -> Tensor:
    return net.transpose(x, descriptor.m_DimMappings)


def channel_shuffle(net: Context, descriptor: d.ChannelShuffleDescriptor, x: Tensor) -> Tensor:
    axis = positive_axis(descriptor.m_Axis, x.rank)
    before, after = (int(np.prod(sizes)) for sizes in (x.shape[:axis], x.shape[axis + 1 :]))
    groups = net.reshape(x, (before, descriptor.m_NumGroups, -1, after))
    return net.reshape(net.move_axis(groups, 1, 2), x.shape)


def pad(net: Context, descriptor: d.PadDescriptor, x: Tensor) -> Tensor:
    widths = tuple((before, after) for before, after in descriptor.m_PadList)
    mode = choose(_PAD_MODES, descriptor.m_PaddingMode)
    value = descriptor.m_PadValue
    if stored := net.stored_inputs[0].quantization:  # Arm NN stores the number as it is.
        value = (value - stored.zero_point) * stored.scale
    return net.apply(ops.Pad(widths, mode, value), x)


def gather(net: Context, descriptor: d.GatherDescriptor, x: Tensor, indices: Tensor) -> Tensor:
    return net.apply(ops.Gather(descriptor.m_Axis), x, indices)


def slice_of(net: Context, descriptor: d.SliceDescriptor, x: Tensor) -> Tensor:
    spans = zip(descriptor.m_Begin, descriptor.m_Size, strict=True)
    part = net.apply(ops.Slice.of(*(slice(start, start + size) for start, size in spans)), x)
    refuse_if(part.shape != tuple(descriptor.m_Size), f"a part lies outside {x}")
    return part


def strided_slice(net: Context, descriptor: d.StridedSliceDescriptor, x: Tensor) -> Tensor:
    refuse_if(descriptor.m_EllipsisMask or descriptor.m_NewAxisMask, "it has no use for such masks")
    slices, kept = [slice(None)] * x.rank, list(range(x.rank))
    for axis in range(len(descriptor.m_Begin)):
        slices[axis] = descriptor._slice(axis)
        if descriptor.m_ShrinkAxisMask >> axis & 1:
            start = slices[axis].indices(x.shape[axis])[0]
            slices[axis] = slice(start, start + 1)
            kept.remove(axis)
    part = net.apply(ops.Slice.of(*slices), x)
    return net.reshape(part, [part.shape[axis] for axis in kept])


def split(net: Context, descriptor: SplitterDescriptor, x: Tensor) -> list[Tensor]:
    views = zip(descriptor._origins, descriptor._sizes, strict=True)
    return [slice_of(net, d.SliceDescriptor(*view), x) for view in views]


def concat(net: Context, descriptor: ConcatDescriptor, *parts: Tensor) -> Tensor:
    """The origins decide: the axis may never have been set."""
    origins = np.array(descriptor._origins)
    axes = np.flatnonzero(origins.any(0)).tolist() or [0]
    ordered = [parts[view] for view in np.argsort(origins[:, axes[0]])]
    starts = [0, *itertools.accumulate(part.shape[axes[0]] for part in ordered[:-1])]
    adjoin = len(axes) == 1 and starts == sorted(origins[:, axes[0]])
    refuse_if(not adjoin, "its views must follow each other along one dimension")
    return net.concat(ordered, axes[0])


def stack(net: Context, descriptor: d.StackDescriptor, *parts: Tensor) -> Tensor:
    return net.stack(parts, descriptor.m_Axis)


def space_to_depth(net: Context, descriptor: d.SpaceToDepthDescriptor, x: Tensor) -> Tensor:
    x = net.from_layout(x, descriptor.m_DataLayout)
    y = images.space_to_depth(net, x, descriptor.m_BlockSize)
    return net.to_layout(y, descriptor.m_DataLayout)


def depth_to_space(net: Context, descriptor: d.SpaceToDepthDescriptor, x: Tensor) -> Tensor:
    x = net.from_layout(x, descriptor.m_DataLayout)
    y = images.depth_to_space(net, x, descriptor.m_BlockSize)
    return net.to_layout(y, descriptor.m_DataLayout)


def space_to_batch(net: Context, descriptor: d.SpaceToBatchNdDescriptor, x: Tensor) -> Tensor:
    x = net.from_layout(x, descriptor.m_DataLayout)
    y = images.space_to_batch(net, x, descriptor.m_BlockShape, descriptor.m_PadList)
    return net.to_layout(y, descriptor.m_DataLayout)


def batch_to_space(net: Context, descriptor: d.BatchToSpaceNdDescriptor, x: Tensor) -> Tensor:
    x = net.from_layout(x, descriptor.m_DataLayout)
    y = images.batch_to_space(net, x, descriptor.m_BlockShape, descriptor.m_Crops)
    return net.to_layout(y, descriptor.m_DataLayout)

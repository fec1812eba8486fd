"""Operators that move elements, or make tensors from shapes."""

import numpy as np

from support.tflite_builder import Type, table
from support.tflite_cases.case import INT32, INT64, REAL, family

MOVED = ("float32", "int8", "int32")


@family(MOVED)
def reshapes(case, name):
    x = case.fed([1, *case.shape(1, 3), 1], name)
    target = case.rng.permutation([-1, *x.shape[2:]]).tolist()
    axes = case.pick([], [0], [-1], [0, -1])
    return [
        case.apply("RESHAPE", x, case.given(target)),
        case.apply("RESHAPE", x, options=table("ReshapeOptions", newShape=target)),
        case.apply("SQUEEZE", x, options=table("SqueezeOptions", squeezeDims=axes)),
        case.apply("EXPAND_DIMS", x, case.given(case.axis([1, *x.shape]))),
        case.apply("SHAPE", x, to=INT64, options=table("ShapeOptions", outType=4)),
        case.apply("RANK", x, to=INT32),
    ]


@family(MOVED)
def transpose(case, name):
    x = case.fed(case.shape(1, 6, 4), name)
    return case.apply("TRANSPOSE", x, case.given(case.rng.permutation(len(x.shape))))


@family(MOVED)
def reverse(case, name):
    x = case.fed(case.shape(2), name)
    first = case.between(0, len(x.shape) - 2)
    return case.apply("REVERSE_V2", x, case.pick([first], [first, first + 1], [-1]))


@family(MOVED)
def repeats(case, name):
    shape = case.shape(1, 4, 3)
    x, counts = case.fed(shape, name), [case.between(1, 3) for _ in shape]
    target = [2, *(case.between(1, 3) if size == 1 else size for size in shape)]
    return [
        case.apply("TILE", x, case.given(counts)),
        case.apply("BROADCAST_TO", x, case.given(target)),
        case.apply("BROADCAST_ARGS", case.given(shape), target),
        case.apply("FILL", case.given(shape), case.fed([], x.type), to=x.type),
    ]


@family(("float32", "int32"))
def arange(case, name):
    step = case.pick(1, 2, -3) * (0.3 if name == "float32" else 1)
    start = case.between(-5, 5)
    bounds = start, start + step * case.rng.uniform(1, 9), step
    return case.apply(
        "RANGE", *(case.fed([], name, draw=lambda x=x: np.array(x, name)) for x in bounds)
    )


@family((*REAL, "int32", "bool"))
def concatenation(case, name):
    shape, type = case.shape(), case.type(name)
    axis, parts = case.axis(shape), []
    for _ in range(case.between(1, 4)):
        shape[axis] = case.between(1, 4)
        parts.append(case.fed(list(shape), case.pick(type, name) if name == "uint8" else type))
    options = table("ConcatenationOptions", axis=axis)
    return case.apply("CONCATENATION", *parts, to=type, options=options)


@family(MOVED)
def pack(case, name):
    shape, type, count = case.shape(0, 3), case.type(name), case.between(1, 3)
    options = table("PackOptions", valuesCount=count, axis=case.axis([1, *shape]))
    return case.apply("PACK", *(case.fed(shape, type) for _ in range(count)), options=options)


@family(MOVED)
def splits(case, name):
    shape, count = case.shape(), case.between(2, 3)
    axis = case.axis(shape)
    shape[axis] = size = count * case.between(1, 3)
    x = case.fed(shape, name)
    unpack, split = (
        table("UnpackOptions", num=size, axis=axis),
        table("SplitOptions", numSplits=count),
    )
    sizes, split_v = case.pick([1, -1], [size - 1, 1], [-1, 0]), table("SplitVOptions", numSplits=2)
    return [
        *case.apply("UNPACK", x, to=[x.type] * size, options=unpack),
        *case.apply("SPLIT", axis, x, to=[x.type] * count, options=split),
        *case.apply("SPLIT_V", x, sizes, axis, to=[x.type] * 2, options=split_v),
    ]


@family(MOVED)
def plain_slice(case, name):
    x = case.fed(case.shape(1, 5), name)
    begin = [case.between(0, size - 1) for size in x.shape]
    room = np.subtract(x.shape, begin)
    sizes = [case.pick(-1, case.between(1, most)) for most in room]
    return case.apply("SLICE", x, case.given(begin), case.given(sizes))


@family(("masks", "shrink", "new_axes", "offset"), MOVED)
def strided_slice(case, flavour, name):
    shape = [size + 2 for size in case.shape(2, 4, 4)]
    count = len(shape) if flavour == "offset" else case.between(1, len(shape))
    options = table("StridedSliceOptions")
    strides = [case.pick(1, 1, 2, -1, -2) for _ in range(count)]
    ends = [(case.pick(0, 1, -9), case.pick(-1, 3, 9))[:: np.sign(step)] for step in strides]
    begin, end = map(list, zip(*ends, strict=True))
    if flavour == "offset":
        options.offset, begin = True, [1] * count
        end, strides = [2] * count, np.abs(strides).tolist()
    else:
        options.beginMask, options.endMask = case.rng.integers(0, 2**count, 2)
    entry = case.between(0, count - 1)
    if flavour == "shrink":
        options.shrinkAxisMask, begin[entry], strides[entry] = 1 << entry, case.between(-3, 2), 1
    elif flavour == "new_axes":
        options.ellipsisMask = case.pick(0, 1 << entry)
        options.newAxisMask = 1 << case.between(0, count - 1) & ~options.ellipsisMask
    make = case.constant if flavour == "offset" else case.given  # Or else LiteRT crashes.
    inputs = case.fed(shape, name), *map(make, (begin, end, strides))
    return case.apply("STRIDED_SLICE", *inputs, options=options)


@family((*REAL, "int32"))
def pads(case, name):
    x = case.fed(case.shape(1, 4), name)
    widths = [[case.between(0, size - 1) for _ in range(2)] for size in x.shape]
    options = table("MirrorPadOptions", mode=case.between(0, 1))
    return [
        case.apply("PAD", x, case.given(widths)),
        case.apply("PADV2", x, widths, case.pick(case.fed, case.fixed)([1], x.type)),
        case.apply("MIRROR_PAD", x, widths, options=options),
    ]


@family(MOVED)
def depth_and_space(case, name):
    block = case.between(1, 3)
    x = case.fed([case.between(1, 2), 2 * block, 3 * block, 2 * block**2], name)
    return [
        case.apply("DEPTH_TO_SPACE", x, options=table("DepthToSpaceOptions", blockSize=block)),
        case.apply("SPACE_TO_DEPTH", x, options=table("SpaceToDepthOptions", blockSize=block)),
    ]


@family(MOVED)
def batch_and_space(case, name):
    blocks = case.shape(1, 2, 3)
    widths = [[case.between(0, 2), case.between(0, 2)] for _ in blocks]
    sizes = [5 * block - sum(pads) for block, pads in zip(blocks, widths, strict=True)]
    x = case.fed([case.between(1, 2), *sizes, 3], name)
    batches = case.apply("SPACE_TO_BATCH_ND", x, blocks, widths)
    return batches, case.apply("BATCH_TO_SPACE_ND", batches, blocks, [w[::-1] for w in widths])


@family(MOVED)
def dilate(case, name):
    x = case.fed(case.shape(), Type(name))
    gaps = [case.between(1, 3) for _ in x.shape]
    return case.apply("DILATE", x, gaps, case.fixed([], x.type), options=table("DilateOptions"))

"""Single operators on channels-first images of 1 to 3 spatial axes."""

import numpy as np


def _image(g, channels=None, rank=None):
    rank = rank or g.pick(1, 2, 2, 2, 3)
    sizes = g.sizes(rank, 5, 6 if rank == 3 else 14)
    return [g.size(1, 2), channels or g.pick(1, 3, 8, 19), *sizes]


def _geometry(g, taps, automatic=True):
    rank, strides = len(taps), g.sizes(len(taps), 1, 3)
    if automatic and g.size() == 1:
        # ONNX Runtime pads negatively where the stride is longer than the window.
        strides = np.minimum(strides, taps).tolist()
        return {"strides": strides, "auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    pads = [g.size(0, size - 1) for size in taps * 2]
    return {"strides": strides, "pads": pads, "dilations": g.sizes(rank, 1, g.pick(1, 2))}


def _channels(g):
    """Groups, and the inputs and outputs of each."""
    return g.pick((1, g.size(1, 20), g.size(1, 20)), (g.size(2, 20), 1, g.pick(1, 1, 2)), (2, 3, 4))


def convolution(g):
    groups, inputs, outputs = _channels(g)
    shape = _image(g, groups * inputs)
    taps = g.sizes(len(shape) - 2, 1, 3)
    weights = g.pick(g.random, g.random, g.input)([groups * outputs, inputs, *taps])
    bias = g.pick("", g.random([groups * outputs]))
    return g.Conv(g.input(shape), weights, bias, group=groups, **_geometry(g, taps))


def transposed_convolution(g):
    groups, inputs, outputs = _channels(g)
    shape = _image(g, groups * inputs)
    taps = g.sizes(len(shape) - 2, 1, 3)
    geometry = _geometry(g, taps)
    if "pads" in geometry:
        geometry["output_padding"] = [g.size(0, stride - 1) for stride in geometry["strides"]]
    weights, bias = g.random([groups * inputs, outputs, *taps]), g.random([groups * outputs])
    return g.ConvTranspose(g.input(shape), weights, bias, group=groups, **geometry)


def deformable_convolution(g):
    g.opset, taps, splits = 22, g.sizes(2, 1, 3), g.pick(1, 2)
    shape, count = _image(g, 4, 2), splits * taps[0] * taps[1]
    positions = [size - window + 1 for size, window in zip(shape[2:], taps, strict=True)]
    offsets, mask = (g.input([shape[0], n * count, *positions]) for n in (2, 1))
    inputs = g.input(shape), g.random([6, 2, *taps]), offsets, g.random([6]), g.pick("", mask)
    return g.DeformConv(*inputs, group=2, offset_group=splits)


def pool(g):
    shape = _image(g)
    taps = g.sizes(len(shape) - 2, 1, 3)
    options = {"kernel_shape": taps, **_geometry(g, taps)}
    options["ceil_mode"] = g.pick(0, 1) if "pads" in options else 0
    x = g.input(shape)
    return (
        *g.MaxPool(x, outputs=g.pick(1, 1, 2), **options),
        g.AveragePool(x, count_include_pad=g.pick(0, 1), **options),
        g.LpPool(x, p=g.pick(1, 2), **options),
    )


def global_pool(g):
    return g.node(g.pick("GlobalAveragePool", "GlobalMaxPool"), g.input(_image(g)))


def normalization(g):
    shape = _image(g, rank=2)
    x, channels = g.input(shape), shape[1:2]
    gain, bias, mean = (g.random(channels) for _ in range(3))
    return (
        g.BatchNormalization(x, gain, bias, mean, g.random(channels, low=0.1, high=2)),
        g.InstanceNormalization(x, gain, bias),
        g.LRN(x, size=g.pick(3, 5), alpha=0.1),
        g.LpNormalization(x, axis=1, p=g.pick(1, 2)),
    )


def resize(g):
    shape, mode = _image(g, rank=2), g.pick("nearest", "linear", "linear", "cubic")
    coordinates = g.pick("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    options = {"mode": mode, "coordinate_transformation_mode": coordinates}
    if mode == "nearest":
        options["nearest_mode"] = g.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    scales = [1.0, 1.0, *(g.pick(0.5, 0.75, 1.0, 2.0, 2.5, 3.0) for _ in range(2))]
    target = g.pick((scales,), ("", [*shape[:2], *g.sizes(2, 1, 20)]))
    return g.Resize(g.input(shape), "", *target, **options)


def old_resize(g):
    g.opset, name = g.pick((9, "Upsample"), (10, "Resize"))
    scales = [1.0, 1.0, g.pick(1.5, 2.0), g.pick(1.0, 3.0)]
    return g.node(name, g.input(_image(g, rank=2)), scales, mode=g.pick("nearest", "linear"))


def pixel_shuffle(g):
    block = g.pick(2, 3)
    x = g.input(_image(g, block * block * g.size(), 2))
    spread = g.DepthToSpace(x, blocksize=block, mode=g.pick("DCR", "CRD"))
    return spread, g.SpaceToDepth(spread, blocksize=block)


def affine_grid(g):
    batch, rank = g.pick(1, 1, 3), g.pick(2, 3)
    size = [batch, 2, *g.sizes(rank)]
    return g.AffineGrid(g.input([batch, rank, rank + 1]), size, align_corners=g.pick(0, 1))


def grid_sample(g):
    shape = _image(g, rank=g.pick(2, 2, 3))
    rank = len(shape) - 2
    return g.GridSample(
        g.input(shape),
        g.input([shape[0], *g.sizes(rank), rank], low=-1.6, high=1.6),
        mode=g.pick("nearest", "linear", "cubic" if rank == 2 else "linear"),
        padding_mode=g.pick("zeros", "border", "reflection"),
        align_corners=g.pick(0, 1),
    )


def roi_align(g):
    shape, count = _image(g, rank=2), g.size()
    corners = np.sort(g.random([count, 2, 2], low=-2, high=16), axis=1).reshape(count, 4)
    return g.RoiAlign(
        g.input(shape),
        g.feed(corners),
        g.input([count], np.int64, 0, shape[0] - 1),
        mode=g.pick("avg", "max"),
        output_height=g.size(),
        output_width=g.size(),
        sampling_ratio=g.pick(0, 2),
        spatial_scale=g.pick(1.0, 0.5),
        coordinate_transformation_mode=g.pick("half_pixel", "output_half_pixel"),
    )

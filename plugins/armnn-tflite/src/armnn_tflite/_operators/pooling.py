"""Pooling and resizing."""

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import integers
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step


def _pool(step: Step, kind: ops.PoolKind, clamp: ops.Bounds = ops.UNBOUNDED) -> ops.Pool2d:
    options = step.options
    window, strides = (options.filter_h, options.filter_w), (options.stride_h, options.stride_w)
    return ops.Pool2d(kind, window, strides, step.padding(2), clamp=clamp)


@lowers("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pool_2d(step: Step, x: Tensor) -> Tensor:
    kind = ops.PoolKind.MAX if step.name == "MAX_POOL_2D" else ops.PoolKind.AVERAGE
    x = step.relabel(x, step.output.quantization)
    return step.fused(lambda clamp: _pool(step, kind, clamp), x)


@lowers("L2_POOL_2D")
def l2_pool_2d(step: Step, x: Tensor) -> Tensor:
    refuse_if(x.dtype.kind != "f", "the input must be floats")
    mean_square = step.apply(_pool(step, ops.PoolKind.AVERAGE), step.multiply(x, x))
    return step.activate(step.sqrt(mean_square))


@lowers("AveragePool3D", "MaxPool3D")
def pool_3d(step: Step, x: Tensor) -> Tensor:
    entries = step.options.entries
    refuse_if(entries.get("data_format", "NDHWC") != "NDHWC", "its data format must be NDHWC")
    refuse_if(entries["padding"] not in ("SAME", "VALID"), "its padding is neither SAME nor VALID")
    window, strides = (tuple(map(int, entries[key])) for key in ("ksize", "strides"))
    refuse_if({*window[::4], *strides[::4]} != {1}, "it cannot pool over batches or channels")
    kind = ops.PoolKind.MAX if step.name == "MaxPool3D" else ops.PoolKind.AVERAGE
    if entries["padding"] == "SAME":
        return step.apply(ops.Pool3d(kind, window[1:4], strides[1:4], "same"), x)
    return step.apply(ops.Pool3d(kind, window[1:4], strides[1:4]), x)


@lowers("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(step: Step, x: Tensor, size: Tensor) -> Tensor:
    corners, centers = step.options.align_corners, step.options.half_pixel_centers
    height, width = integers(size)
    method = ops.ResizeMethod.NEAREST
    if step.name == "RESIZE_BILINEAR":
        method = ops.ResizeMethod.BILINEAR
        refuse_if(corners and centers, "it cannot both align corners and use half-pixel centres")
    return step.apply(ops.Resize((height, width), method, corners, centers), x)

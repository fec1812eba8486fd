"""Pools, in two and three dimensions."""

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.lowering import lowers


def _pool(net: Context, kind: ops.PoolKind, clamp: ops.Bounds = ops.UNBOUNDED) -> ops.Pool2d:
    options = net.options
    window, strides = (options.filter_h, options.filter_w), (options.stride_h, options.stride_w)
    return ops.Pool2d(kind, window, strides, net.padding(2), clamp=clamp)


@lowers("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pool_2d(net: Context, x: Tensor) -> Tensor:
    kind = ops.PoolKind.MAX if net.name == "MAX_POOL_2D" else ops.PoolKind.AVERAGE
    x = net.relabel(x, net.output.quantization)
    return net.fused(lambda clamp: _pool(net, kind, clamp), x)


@lowers("L2_POOL_2D")
def l2_pool_2d(net: Context, x: Tensor) -> Tensor:
    refuse_if(x.dtype.kind != "f", "the input must be floats")
    mean_square = net.apply(_pool(net, ops.PoolKind.AVERAGE), net.multiply(x, x))
    return net.activate(net.sqrt(mean_square))


@lowers("AveragePool3D", "MaxPool3D")
def pool_3d(net: Context, x: Tensor) -> Tensor:
    entries = net.options.entries
    refuse_if(entries.get("data_format", "NDHWC") != "NDHWC", "its data format must be NDHWC")
    refuse_if(entries["padding"] not in ("SAME", "VALID"), "its padding is neither SAME nor VALID")
    window, strides = (tuple(map(int, entries[key])) for key in ("ksize", "strides"))
    refuse_if({*window[::4], *strides[::4]} != {1}, "it cannot pool over batches or channels")
    kind = ops.PoolKind.MAX if net.name == "MaxPool3D" else ops.PoolKind.AVERAGE
    if entries["padding"] == "SAME":
        return net.apply(ops.Pool3d(kind, window[1:4], strides[1:4], "same"), x)
    return net.apply(ops.Pool3d(kind, window[1:4], strides[1:4]), x)

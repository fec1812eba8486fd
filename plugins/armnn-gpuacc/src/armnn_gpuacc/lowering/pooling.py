"""Pools, over floats or over stored integers."""

from __future__ import annotations

import math
from collections.abc import Iterator

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Node
from armnn.sizes import is_known_shape, is_open
from armnn_gpuacc.launch import Launch, Target, is_multiple
from armnn_gpuacc.lowering.reduction import reduce
from armnn_gpuacc.lowering.registry import decline_if, lowers
from armnn_gpuacc.lowering.source import Kernel
from armnn_gpuacc.lowering.window import window_sizes

IMAGE_MEAN = ops.Reduce(ops.ReduceKind.MEAN, (1, 2), keep_dims=True)
_Pool = ops.Pool2d | ops.Pool3d
_MOST_UNROLLED_TAPS = 9


@lowers(ops.Pool2d, ops.Pool3d)
def pool(op: _Pool, node: Node, target: Target) -> Iterator[Launch]:
    (x,) = node.inputs
    if x.dtype.kind != "f":
        limits = np.iinfo(x.dtype)
        low, high = (int(min(max(bound, limits.min), limits.max)) for bound in op.clamp)
        yield pool_launch(op, node, (low, high), target)
    elif _is_global(op, node):  # It has few outputs, so work-items must share each window.
        kind = ops.ReduceKind.MAX if op.kind is ops.PoolKind.MAX else ops.ReduceKind.MEAN
        whole = ops.Reduce(kind, tuple(range(1, x.rank - 1)), keep_dims=True)
        yield from reduce(whole, attrs.evolve(node, op=whole), target)
    else:
        with np.errstate(over="ignore"):
            bounds = np.array(op.clamp, np.float32).tolist()
        yield pool_launch(op, node, bounds, target)


def is_image_mean(node: Node) -> bool:
    """Whether it averages each channel of each image, however the model spells that."""
    if isinstance(op := node.op, ops.Pool2d):
        return op.kind is ops.PoolKind.AVERAGE and _is_global(op, node)
    return op == IMAGE_MEAN


def _is_global(op: _Pool, node: Node) -> bool:
    covers = is_known_shape(op.window, node.inputs[0].shape[1:-1])
    covers &= all(is_known_shape(pair, (0, 0)) for pair in op.pads)
    return covers and op.clamp == ops.UNBOUNDED


def pool_launch(op: _Pool, node: Node, bounds: tuple[float, float], target: Target) -> Launch:
    """`bounds` are in stored values."""
    (x,), is_average = node.inputs, op.kind is ops.PoolKind.AVERAGE
    is_float = x.dtype.kind == "f"
    if not is_float:
        decline_if(x.dtype.itemsize > 2, f"it does not pool {x.dtype}")
        overflows = is_average and math.prod(op.window) * 256**x.dtype.itemsize >= 2**31
        decline_if(overflows, "its window is too large")
    width = next(n for n in (8 if x.dtype.itemsize < 4 else 4, 4, 1) if is_multiple(x.shape[-1], n))
    sizes = {
        **window_sizes(op, node, op.window, width),
        "counts_padding": int(op.counts_padding),
        "low": bounds[0],
        "high": bounds[1],
    }
    defines = {
        "Total": "float" if is_float else "int",
        "FLOATING": is_float,
        "AVERAGE": int(is_average),
        "NEUTRAL": 0 if is_average else "-INFINITY" if is_float else "INT_MIN",
    }
    is_flat = isinstance(op, ops.Pool2d) and not is_open(*op.window)
    if is_flat and math.prod(op.window) <= _MOST_UNROLLED_TAPS:
        defines["FILTER_HEIGHT"], defines["FILTER_WIDTH"] = op.window
    kernel = Kernel("pool", {"x": x}, {"out": node.output}, sizes, defines, ["window.h"], width)
    return kernel.over(node.output.size // width, target)

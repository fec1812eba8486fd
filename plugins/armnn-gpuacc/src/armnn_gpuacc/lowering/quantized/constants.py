"""The constants of `armnn.fixed_point`, as kernels/quantized/rescale.h reads them."""

from __future__ import annotations

import attrs
import numpy as np

from armnn import fixed_point
from armnn.fixed_point import Requantization, Rescale
from armnn.graph import Array, Node, Tensor
from armnn.ops import Rounding
from armnn_gpuacc.launch import constant
from armnn_gpuacc.lowering.registry import decline_if
from armnn_gpuacc.lowering.source import Kernel

HEADER = "quantized/rescale.h"
_FUNCTIONS = {Rounding.SINGLE: "rescale_double", Rounding.FLOAT: "rescale_float"}


def requantizing(kernel: Kernel, requantization: Requantization, *others: Rescale) -> Kernel:
    """The kernel with `REQUANTIZE` defined. `others`, which are scalar, follow in `RESCALES`."""
    rescale = requantization.rescale
    sizes = {
        "zero_point": requantization.zero_point,
        "low": requantization.low,
        "high": requantization.high,
        "per_channel": int(rescale.factor.size > 1),
    }
    decline_if(max(map(abs, sizes.values())) > 2**31 - 1, "its output has more than 31 bits")
    return attrs.evolve(
        kernel,
        reads={**kernel.reads, "rescales": rescales(rescale, *others)},
        sizes={**kernel.sizes, **sizes},
        defines={**kernel.defines, "RESCALE": rescale_function(rescale)},
        headers=(*kernel.headers, HEADER),
    )


def rescale_function(rescale: Rescale) -> str:
    return _FUNCTIONS.get(rescale.rounding, "rescale_fixed")


def rescales(*parts: Rescale) -> Tensor:
    return constant(np.concatenate([rescale_rows(part) for part in parts]), np.int64)


def rescale_rows(rescale: Rescale) -> Array:
    columns: tuple[Array | int, ...]
    if rescale.rounding is Rounding.FLOAT:
        with np.errstate(over="ignore"):
            columns = (rescale.factor.astype(np.float32).view(np.int32), 0, 0, 0)
    elif rescale.rounding is Rounding.SINGLE:
        fraction, exponent = np.frexp(rescale.factor)
        columns = (np.ldexp(fraction, 53).astype(np.int64) << 11, exponent, 0, 0)
    else:
        columns = (rescale.multiplier, rescale.shift, rescale.nudge, rescale.negative_nudge)
    return np.stack(np.broadcast_arrays(*columns), -1).reshape(-1, 4)


def narrow_zero_point(tensor: Tensor) -> int:
    """The one zero point of a tensor of at most 16 bits."""
    require_narrow(tensor)
    return fixed_point.zero_point_of(tensor)


def require_narrow(tensor: Tensor) -> None:
    """Less its zero point, a value then fits an int with room to spare."""
    zero_points = fixed_point.quantization_of(tensor).zero_points
    is_narrow = tensor.dtype.kind in "iu" and tensor.dtype.itemsize <= 2
    decline_if(not is_narrow, f"it does not compute on quantised {tensor.dtype}")
    limits = np.iinfo(tensor.dtype)
    inside = limits.min <= min(zero_points) and max(zero_points) <= limits.max
    decline_if(not inside, f"a zero point is outside the range of {tensor.dtype}")


def shares_one_scale(node: Node) -> bool:
    return all(tensor.quantization == node.output.quantization for tensor in node.inputs)

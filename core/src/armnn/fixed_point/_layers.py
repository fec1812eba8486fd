"""The constants of quantised layers. Factors are worked out in float64, as LiteRT's are."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.fixed_point._rescale import (
    Rescale,
    bounds,
    quantization_of,
    scale_of,
    split,
    zero_point_of,
)
from armnn.graph import Array, Node, refuse_if
from armnn.ops import BinaryKind, ReduceKind, Rounding

_ADDITIONS = (BinaryKind.ADD, BinaryKind.SUB, BinaryKind.SQUARED_DIFFERENCE)


@attrs.frozen(eq=False)
class Requantization:
    """From an operator's integer result to its output: `clip(rescale(x) + zero_point)`."""

    rescale: Rescale
    zero_point: int
    low: int
    high: int

    def __call__(self, values: ArrayLike) -> Array:
        return np.asarray((self.rescale(values) + self.zero_point).clip(self.low, self.high))


@attrs.frozen(eq=False)
class Addition:
    """`output(first((a - zero_a) << left_shift) + second((b - zero_b) << left_shift))`.

    A subtraction has a minus there, and a squared difference squares that.
    """

    left_shift: int
    first: Rescale
    second: Rescale
    output: Requantization


@np.errstate(all="ignore")  # `Rescale` refuses what overflows.
def requantization(node: Node) -> Requantization:
    """For a node whose integer result is made of its inputs less their zero points.

    That is their sum of products and the bias for a convolution or matrix product, their product
    for MUL, their sum for MEAN and SUM, and the input itself for `Clamp` and `Quantize`.
    """
    op, x, output = node.op, node.inputs[0], node.output
    if isinstance(op, ops.Binary | ops.Quantize):
        _require_integer_rounding(op)
    clamp = getattr(op, "clamp", ops.UNBOUNDED)
    ratio = scale_of(x) / scale_of(output)
    match op:
        case (
            ops.Conv2d()
            | ops.Conv3d()
            | ops.TransposeConv2d()
            | ops.FullyConnected()
            | ops.MatMul()
        ):
            rescale = Rescale.of(_product_factor(node), op.rounding)
        case ops.Binary(kind=BinaryKind.MUL):
            factor = scale_of(x) * scale_of(node.inputs[1]) / scale_of(output)
            rescale = Rescale.of(factor, op.rounding)
        case ops.Reduce(kind=ReduceKind.MEAN):
            rescale = _divided(ratio, math.prod(x.shape[axis] for axis in op.axes))
        case ops.Reduce(kind=ReduceKind.SUM):
            rescale = Rescale.of(ratio)
        case ops.Quantize():
            rescale = Rescale.of(ratio, op.rounding)
        case ops.Clamp():
            rescale = Rescale.of(ratio)
            clamp = op.low, op.high
        case _:
            raise UnsupportedError(f"{op.label} has no single requantisation")
    return Requantization(rescale, zero_point_of(output), *bounds(output, clamp))


def is_integer_requantization(node: Node) -> bool:
    """Whether a `Quantize` of integers is a `requantization`. Any other goes through float32."""
    assert isinstance(node.op, ops.Quantize)
    per_channel = any(quantization_of(x).per_channel for x in (*node.inputs, node.output))
    return node.op.rounding is not Rounding.FLOAT and not per_channel


def addition(node: Node) -> Addition:
    """For ADD, SUB and SQUARED_DIFFERENCE, which first bring both inputs to one fine scale."""
    op, output = node.op, node.output
    if not isinstance(op, ops.Binary) or op.kind not in _ADDITIONS:
        raise UnsupportedError(f"{op.label} is not an addition, subtraction or squared difference")
    _require_integer_rounding(op)
    first, second = (scale_of(x) for x in node.inputs)
    common, is_16_bit = 2 * max(first, second), output.dtype.itemsize > 1
    if op.kind is BinaryKind.SQUARED_DIFFERENCE:
        left_shift = 0 if is_16_bit else 7
        unit = (common / 2**left_shift) ** 2
    else:
        left_shift = 15 if is_16_bit else 20
        unit = common / 2**left_shift
    rescale = Rescale.of(unit / scale_of(output))
    return Addition(
        left_shift,
        Rescale.of(first / common),
        Rescale.of(second / common),
        Requantization(rescale, zero_point_of(output), *bounds(output, op.clamp)),
    )


def bilinear_taps(node: Node, axis: int) -> tuple[Array, Array, Array]:
    """Along axis 1 or 2 of an integer resize: the two sources, and the second one's weight.

    For uint8 the weight is a float32, and the result is the float32 sum of the four weighted
    pixels and 0.5, truncated. For other types it is in 1024ths, and the sum is rounded half away
    from zero. At the edges it may lie outside [0, 1], where both sources are the same.
    """
    op, old, new = node.op, node.inputs[0].shape[axis], node.output.shape[axis]
    assert isinstance(op, ops.Resize)
    ends = int(op.align_corners and new > 1)
    source: Array
    if node.output.dtype == np.uint8:
        centre = np.float32(0.5 * op.half_pixel_centers)
        scale = np.float32(old - ends) / np.float32(new - ends)
        source = (np.arange(new, dtype=np.float32) + centre) * scale - centre
        unit = 1
    else:
        step = (1024 * (old - ends) + (new - ends) // 2) // (new - ends)
        source = np.arange(new) * step + (step // 2 - 512) * op.half_pixel_centers
        unit = 1024
    lower = (source // unit).clip(0, old - 1)
    upper = np.ceil(source / unit).clip(0, old - 1)
    return lower.astype(np.int64), upper.astype(np.int64), source - lower * unit


def _require_integer_rounding(op: ops.Binary | ops.Quantize) -> None:
    if op.rounding is Rounding.FLOAT:
        raise UnsupportedError(
            f"{op.label} with Rounding.FLOAT, as ONNX has it, has no integer form: compute it in "
            "float32 between fixed_point.dequantize and fixed_point.quantize, or decline the node"
        )


def _product_factor(node: Node) -> Array:
    x, weights = node.inputs[:2]
    quantization = quantization_of(weights)
    channel_axis = weights.rank - 1 if isinstance(node.op, ops.MatMul) else 0
    misplaced = quantization.per_channel and quantization.axis != channel_axis
    refuse_if(misplaced, "the weights' scales must be one for each output channel")
    scales = np.array(quantization.scales if quantization.per_channel else quantization.scale)
    return np.asarray(scales * scale_of(x) / scale_of(node.output))


def _divided(factor: float, count: int) -> Rescale:
    """`factor / count`, where the division happens on the mantissa and truncates."""
    mantissa, exponent = map(int, split(factor))
    shift = max(0, min(count.bit_length() - 1, 32, 31 + exponent))
    return Rescale.from_parts((mantissa << shift) // max(count, 1), exponent - shift)

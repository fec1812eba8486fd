"""Softmax in integers, for the output scales that TFLite prescribes."""

import math

import numpy as np

from armnn import ops
from armnn.fixed_point._fractions import Fractions, bit_length
from armnn.fixed_point._interpolation import interpolate, knots
from armnn.fixed_point._rescale import Rescale, saturate, scale_of, split, zero_point_of
from armnn.graph import Array, Node

_WORDS = Fractions(32)
_GAP_BITS, _SUM_BITS = 5, 12  # The integer bits of an exponent, and of a sum of exponentials.


def has_integer_softmax(node: Node) -> bool:
    """Whether `softmax` defines this node. Any other is a float softmax, quantised."""
    op, x, output = _operator(node), node.inputs[0], node.output
    if not (x.quantization and output.quantization) or op.beta <= 0 or x.dtype.itemsize > 2:
        return False
    limits = np.iinfo(output.dtype)
    is_16_bit = x.dtype.itemsize == 2
    if op.log and is_16_bit:
        return False
    if op.log:
        scale, zero_point = 1 / 16, limits.max
    elif is_16_bit and _is_symmetric(node):
        scale, zero_point = 2**-15, 0
    else:
        scale, zero_point = 2.0**-limits.bits, limits.min
    is_prescribed = math.isclose(scale_of(output), scale, rel_tol=1e-3)
    return is_prescribed and zero_point_of(output) == zero_point


def softmax_exponentials(node: Node) -> Array:
    """The exponential, in 31 fraction bits, of each gap below a row's largest."""
    exponents, counted = _exponents(node)
    return np.where(counted, _WORDS.exp(exponents, _GAP_BITS), 0)


def softmax(node: Node, x: Array) -> Array:
    """The output of a node for which `has_integer_softmax` holds."""
    op, dtype = _operator(node), node.output.dtype
    gaps = x.max(op.axis, keepdims=True).astype(np.int32) - x
    if x.dtype.itemsize == 2 and _is_symmetric(node):
        return np.asarray(np.minimum(_softmax_16(node, gaps), np.iinfo(dtype).max).astype(dtype))
    limits, exponentials = np.iinfo(dtype), softmax_exponentials(node)
    terms = _WORDS.shift(exponentials, -_SUM_BITS)[gaps]
    total = _WORDS.saturate(terms.sum(op.axis, keepdims=True))
    if op.log:
        exponents, counted = _exponents(node)
        steps = _WORDS.shift(exponents[gaps] - _WORDS.log(total, _SUM_BITS, _GAP_BITS), -22)
        return saturate(np.where(counted[gaps], steps + limits.max, limits.min), dtype)
    inverse, excess = _WORDS.reciprocal(total, _SUM_BITS)
    shares = _WORDS.multiply(inverse, exponentials[gaps])
    return saturate(_WORDS.shift(shares, limits.bits - 31 - excess) + limits.min, dtype)


def _exponents(node: Node) -> tuple[Array, Array]:
    """For each gap that inputs can have: the exponent, and whether it is large enough to count."""
    beta, point = float(np.float32(_operator(node).beta)), 31 - _GAP_BITS
    factor = min(beta * scale_of(node.inputs[0]) * 2**point, 2**31 - 1)
    gaps = np.arange(256 ** node.inputs[0].dtype.itemsize)
    counted = gaps <= (2**_GAP_BITS - 1) * 2.0 ** (point - split(factor)[1])
    return Rescale.of(factor)(-gaps * counted), counted


def _softmax_16(node: Node, gaps: Array) -> Array:
    op, one, span = _operator(node), np.float64(1), np.float64(2)
    # Exponents from -10 to 0 fill the range of int16.
    factor = scale_of(node.inputs[0]) * float(np.float32(op.beta)) / (10 / 65535)
    repeats = gaps.size > 2**16  # Then each possible gap is worked out once.
    exponents = Rescale.of(factor)(-np.arange(2**16) if repeats else -gaps) + 2**15 - 1
    exponentials = interpolate(knots(np.exp, -10 * one, 0 * one, span), exponents.clip(-(2**15)))
    exponentials = exponentials.astype(np.int32)
    exponentials = exponentials.take(gaps) if repeats else exponentials
    total = exponentials.sum(op.axis, np.int64, keepdims=True)
    length = bit_length(total)
    # The sum is scaled into [1, 2). What it has above 1 then fills the range of int16.
    scaled = (((total << 31) >> length) + 2**13) >> 14
    excess = np.minimum(scaled - 3 * 2**15, 2**15 - 1)
    inverse = interpolate(knots(lambda x: 1 / (1 + x), 0 * one, one, span), excess)
    exponentials *= inverse.astype(np.int32)
    exponentials >>= (length - 2).astype(np.int32)  # The last bit decides the rounding.
    return np.asarray((exponentials + 1) >> 1)


def _is_symmetric(node: Node) -> bool:
    """16-bit inputs have such an output, and a method of their own. Widened 8-bit ones do not."""
    return zero_point_of(node.output) == 0


def _operator(node: Node) -> ops.Softmax:
    assert isinstance(node.op, ops.Softmax)
    return node.op

"""Dynamic-range quantisation: float activations that meet integer weights.

LiteRT rounds each row of such an input to int8 on a scale of its own, multiplies integers and
scales back. Rounding the input to that grid and multiplying floats is the same sum, and every
backend can run it.
"""

import numpy as np

from armnn.graph import Tensor
from armnn.ops import BinaryKind, ReduceKind, UnaryKind
from armnn_tflite._operators.step import Step

_TINY = 1e-30  # The range given to a row of zeros.


def is_hybrid(x: Tensor, weights: Tensor) -> bool:
    return x.dtype.kind == "f" and weights.dtype.kind != "f"


def float_weights(step: Step, weights: Tensor) -> Tensor:
    if weights.dtype == np.uint8 and weights.quantization:
        scale = weights.quantization.scale
        return step.network.multiply(step.cast(signed(step, weights), np.float32), scale)
    return step.dequantize(weights)


def signed(step: Step, weights: Tensor) -> Tensor:
    """Early converters stored symmetric int8 weights under the type uint8."""
    return step.cast(weights, np.int8) if weights.dtype == np.uint8 else weights


def as_floats(step: Step, x: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The operands of a product over the last axis of `x`, made ready for it if it is hybrid."""
    if not is_hybrid(x, weights):
        return x, weights
    rounded = round_to_int8(step, x, x.rank - 1, step.options.asymmetric)
    return rounded, float_weights(step, weights)


def round_to_int8(step: Step, x: Tensor, first_axis: int, asymmetric: bool) -> Tensor:
    """`x` on a grid of 8 bits that is shared by the axes from `first_axis` on."""
    network, axes = step.network, range(first_axis, x.rank)
    if not asymmetric:
        largest = step.reduce(ReduceKind.MAX, step.unary(UnaryKind.ABS, x), axes)
        largest = network.clamp(largest, _TINY)
        levels = round_away(step, network.multiply(x, network.divide(127.0, largest)))
        return network.multiply(levels, network.divide(largest, 127.0))
    low = network.clamp(step.reduce(ReduceKind.MIN, x, axes), -np.inf, 0.0)
    high = network.clamp(step.reduce(ReduceKind.MAX, x, axes), _TINY)
    scale = network.divide(network.subtract(high, low), 255.0)
    zero = round_away(step, network.subtract(-128.0, network.divide(low, scale)))
    levels = round_away(step, network.add(network.multiply(x, network.divide(1.0, scale)), zero))
    return network.multiply(network.subtract(network.clamp(levels, -128, 127), zero), scale)


def round_away(step: Step, x: Tensor) -> Tensor:
    """To the nearest integer, with halves going away from zero."""
    raised = step.network.add(step.unary(UnaryKind.ABS, x), 0.5)
    signs, sizes = step.unary(UnaryKind.SIGN, x), step.unary(UnaryKind.FLOOR, raised)
    return step.network.binary(BinaryKind.MUL, signs, sizes)

"""Dynamic-range quantisation: float activations that meet integer weights.

LiteRT rounds each row of such an input to int8 on a scale of its own, multiplies integers and
scales back. Rounding the input to that grid and multiplying floats is the same sum, and every
backend can run it.
"""

import numpy as np

from armnn.graph import Tensor
from armnn.ops import RoundToBytes
from armnn_tflite._operators.step import Step


def is_hybrid(x: Tensor, weights: Tensor) -> bool:
    return x.dtype.kind == "f" and weights.dtype.kind != "f"


def float_weights(step: Step, weights: Tensor) -> Tensor:
    if weights.dtype == np.uint8 and weights.quantization:
        scale = weights.quantization.scale
        return step.multiply(step.cast(signed(step, weights), np.float32), scale)
    return step.dequantize(weights)


def signed(step: Step, weights: Tensor) -> Tensor:
    """Early converters stored symmetric int8 weights under the type uint8."""
    return step.cast(weights, np.int8) if weights.dtype == np.uint8 else weights


def rounding(step: Step, x: Tensor, weights: Tensor) -> RoundToBytes | None:
    """What `x` goes through before a product over its last axis, if that is hybrid."""
    if not is_hybrid(x, weights):
        return None
    return RoundToBytes(x.rank - 1, bool(step.options.asymmetric))


def as_floats(step: Step, x: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The operands of a product over the last axis of `x`, made ready for it if it is hybrid."""
    if op := rounding(step, x, weights):
        return step.apply(op, x), float_weights(step, weights)
    return x, weights

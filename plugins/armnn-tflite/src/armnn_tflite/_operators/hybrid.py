"""Dynamic-range quantisation: float activations that meet integer weights.

LiteRT rounds each row of such an input to int8 on a scale of its own, multiplies integers and
scales back. Rounding the input to that grid and multiplying floats is the same sum, and every
backend can run it.
"""

import numpy as np

from armnn.graph import Tensor
from armnn.ops import RoundToBytes
from armnn_tflite._operators.context import Context


def is_hybrid(x: Tensor, weights: Tensor) -> bool:
    return x.dtype.kind == "f" and weights.dtype.kind != "f"


def float_weights(net: Context, weights: Tensor) -> Tensor:
    if weights.dtype == np.uint8 and weights.quantization:
        scale = weights.quantization.scale
        return net.multiply(net.cast(signed(net, weights), np.float32), scale)
    return net.dequantize(weights)


def signed(net: Context, weights: Tensor) -> Tensor:
    """Early converters stored symmetric int8 weights under the type uint8."""
    return net.cast(weights, np.int8) if weights.dtype == np.uint8 else weights


def rounding(net: Context, x: Tensor, weights: Tensor) -> RoundToBytes | None:
    """What `x` goes through before a product over its last axis, if that is hybrid."""
    if not is_hybrid(x, weights):
        return None
    return RoundToBytes(x.rank - 1, bool(net.options.asymmetric))


def as_floats(net: Context, x: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The operands of a product over the last axis of `x`, made ready for it if it is hybrid."""
    if op := rounding(net, x, weights):
        return net.apply(op, x), float_weights(net, weights)
    return x, weights

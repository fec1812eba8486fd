"""Moving between real numbers and quantised integers."""

from enum import StrEnum, auto
from typing import Any

import attrs
import numpy as np

from armnn.graph import Operator, Quantization, Tensor, refuse_if
from armnn.graph.tensor import as_dtype

__all__ = ["Dequantize", "Quantize", "Rounding"]


class Rounding(StrEnum):
    """How a quantised operator brings its result to the output's scale."""

    DOUBLE = auto()  # A doubling high multiply, then a rounding shift: most of TFLite.
    SINGLE = auto()  # One 64-bit multiply, add and shift: TFLite's int8 fully connected.
    FLOAT = auto()  # A float32 multiply, rounded half to even: ONNX.


@attrs.frozen
class Quantize(Operator):
    """Real numbers, or integers on another scale, to integers of `dtype` on this scale."""

    dtype: np.dtype[Any] = attrs.field(converter=as_dtype)
    quantization: Quantization
    rounding: Rounding = Rounding.DOUBLE

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(x.dtype.kind != "f" and not x.quantization, "the input has no scale")
        refuse_if(self.dtype.kind not in "iu", f"cannot quantise to {self.dtype}")
        return Tensor(x.shape, self.dtype, self.quantization)


@attrs.frozen
class Dequantize(Operator):
    """Integers to float32, on the scale given here or else on the input's own."""

    quantization: Quantization | None = None

    def resolve(self, x: Tensor) -> "Dequantize":
        return Dequantize(self.quantization or x.quantization)

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(x.dtype.kind not in "iu" or not self.quantization, "the input is not quantised")
        Tensor(x.shape, x.dtype, self.quantization)  # Checks that the scales fit the shape.
        return Tensor(x.shape, np.float32)

"""Moving between real numbers and quantised integers."""

from enum import StrEnum, auto
from typing import Any

import attrs
import numpy as np

from armnn.graph import Operator, Quantization, Tensor, refuse_if
from armnn.graph.tensor import as_dtype

__all__ = ["Dequantize", "Lookup", "Quantize", "QuantizedL2Normalize", "Rounding"]


class Rounding(StrEnum):
    """How a quantised operator brings its result to the output's scale."""

    DOUBLE = auto()  # A doubling high multiply, then a rounding shift: most of TFLite.
    SINGLE = auto()  # A float64 multiply, rounded half away from zero: TFLite's fully connected.
    SHORT = auto()  # A 16-bit multiplier, rounded half up: TFLite's 64-bit sums.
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


@attrs.frozen
class Lookup(Operator):
    """Maps each 8-bit integer to an entry of `table`, which starts with the dtype's least value."""

    table: tuple[int, ...] = attrs.field(converter=tuple)

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(x.dtype not in (np.int8, np.uint8), "the input must be 8-bit integers")
        limits = np.iinfo(x.dtype)
        inside = all(limits.min <= entry <= limits.max for entry in self.table)
        refuse_if(len(self.table) != 256 or not inside, f"the table must hold 256 of {x.dtype}")
        return x.like()


@attrs.frozen
class QuantizedL2Normalize(Operator):
    """Scales the last axis of 8-bit integers to length 1, in steps of 1/128."""

    def infer(self, x: Tensor) -> Tensor:
        is_8_bit = x.quantization and x.dtype.itemsize == 1
        refuse_if(not is_8_bit or x.rank < 1, "the input must be a quantised 8-bit vector or more")
        return Tensor(x.shape, x.dtype, Quantization(1 / 128, np.iinfo(x.dtype).min + 128))

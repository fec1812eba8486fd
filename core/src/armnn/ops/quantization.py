"""Moving between real numbers and quantised integers, and operators that exist only on those."""

import math
from enum import auto
from typing import Any

import attrs
import numpy as np

from armnn.graph import Operator, Quantization, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.graph.tensor import as_dtype
from armnn.ops._checks import Choice, require_clips, require_rank


class Rounding(Choice):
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
    rounding: Rounding = attrs.field(default=Rounding.DOUBLE, converter=Rounding)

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


@attrs.frozen
class QuantizedLstm(Operator):
    """An LSTM of 8-bit weights and 16-bit gates, in the order input, forget, cell, output.

    x [T, B, I], hidden [B, P], cell [B, H] -> every hidden state [T, B, P], the last one, and the
    last cell state. The parameters of the G gates are stacked, with a scale for each row. With
    three gates, the input gate is 1 less the forget gate. A part that it lacks has no rows.
    """

    gate_scales: tuple[float, ...]  # Of each gate's sum, before any normalisation.
    product: Quantization  # Of `output gate * tanh(cell)`, before any projection.
    cell_clip: float = math.inf
    projection_clip: float = math.inf

    def infer(
        self,
        x: Tensor,
        hidden: Tensor,
        cell: Tensor,
        weights: Tensor,
        recurrent: Tensor,
        bias: Tensor,
        peepholes: Tensor,
        gains: Tensor,
        projection: Tensor,
        projection_bias: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        require_rank(3, input=x)
        require_rank(2, cell=cell, projection=projection)
        require_clips(self.cell_clip, self.projection_clip)
        refuse_if(len(self.gate_scales) not in (3, 4), "it must have 3 or 4 gates")
        refuse_if(min(self.gate_scales) <= 0, "the gates' scales must be above 0")
        (steps, batch, features), units = x.shape, cell.shape[1]
        refuse_if(units == 0, "it has no cells")
        rows, projected = len(self.gate_scales) * units, projection.shape[0]
        width = projected or units
        for role, tensor, dtype, shape in (
            ("input", x, "int8", x.shape),
            ("hidden state", hidden, "int8", (batch, width)),
            ("cell state", cell, "int16", (batch, units)),
            ("weights", weights, "int8", (rows, features)),
            ("recurrent weights", recurrent, "int8", (rows, width)),
            ("bias", bias, "int32", (rows,)),
            ("peepholes", peepholes, "int16", (rows if peepholes.size else 0,)),
            ("gains", gains, "int16", (rows if gains.size else 0,)),
            ("projection", projection, "int8", (projected, units)),
            ("projection's bias", projection_bias, "int32", (projected,)),
        ):
            misfit = tensor.dtype != dtype or differ(tensor.shape, shape)
            refuse_if(misfit, f"the {role} must be {dtype} of shape {shape}")
            unscaled = dtype != "int32" and tensor.size and not tensor.quantization
            refuse_if(unscaled, f"the {role} must be quantised")
        power = math.log2(cell.quantization.scale or 1) if cell.quantization else 0
        usable = abs(power - round(power)) < 1e-3 and -15 <= round(power) <= -9
        refuse_if(not usable, "the cell state's scale must be a power of 2 from 2**-15 to 2**-9")
        return hidden.like((steps, batch, width)), hidden.like(), cell.like()

"""Products of bytes that are not rescaled."""

import math
from typing import Self

import attrs
import numpy as np

from armnn.graph import Builder, Operator, Tensor, refuse_if
from armnn.ops.convolution import Conv2d
from armnn.ops.elementwise import Binary, BinaryKind, Cast
from armnn.ops.layout import Reshape, Transpose
from armnn.ops.linear import FullyConnected, MatMul


@attrs.frozen
class IntegerProduct(Operator):
    """8-bit x, quantised 8-bit weights, x's zero point -> the exact int32 sums of `layer`.

    Each factor counts less its zero point, and the weights' scale is ignored. There is no bias.
    """

    layer: Conv2d | FullyConnected
    may_round: bool = False  # Whether the sums need only be as exact as a float32 sum is.

    @property
    def label(self) -> str:
        return f"Integer{self.layer.label}"

    def resolve(self, x: Tensor, weights: Tensor, zero_point: Tensor) -> Self:
        return attrs.evolve(self, layer=self.layer.resolve(*_as_floats(x, weights)))

    def infer(self, x: Tensor, weights: Tensor, zero_point: Tensor) -> Tensor:
        refuse_if(any(t.dtype not in (np.int8, np.uint8) for t in (x, weights)), "it takes bytes")
        is_scalar = zero_point.rank == 0 and zero_point.dtype == x.dtype
        refuse_if(not is_scalar, "the zero point must be a scalar of the input's type")
        usable = weights.quantization and weights.quantization.axis in (None, 0)
        refuse_if(not usable, "the weights need one zero point, or one for each output")
        return Tensor(self.layer.infer(*_as_floats(x, weights)).shape, np.int32)

    def decompose(self, builder: Builder, x: Tensor, weights: Tensor, zero_point: Tensor) -> Tensor:
        """In float32 where that is exact. A 3 x 3 window's sums may be Winograd's, which round."""
        is_exact = math.prod(weights.shape[1:]) * 255**2 < 2**24 and weights.shape[1:3] != (3, 3)
        dtype: type[np.number]
        if is_exact or self.may_round:
            dtype = np.float32
        elif isinstance(self.layer, FullyConnected):
            dtype = np.int32
        else:  # No convolution takes plain integers.
            dtype = np.float64

        def centred(values: Tensor, zeros: Tensor) -> Tensor:
            wide = (builder.apply(Cast(dtype), each) for each in (values, zeros))
            return builder.apply(Binary(BinaryKind.SUB), *wide)

        assert weights.quantization
        x = centred(x, zero_point)
        weights = centred(weights, builder.constant(weights.quantization.arrays(weights.rank)[1]))
        if dtype is np.int32:
            rows = builder.apply(Reshape((math.prod(x.shape[:-1]), x.shape[-1])), x)
            sums = builder.apply(MatMul(), rows, builder.apply(Transpose((1, 0)), weights))
            return builder.apply(Reshape((*x.shape[:-1], weights.shape[0])), sums)
        bias = builder.constant(np.zeros(weights.shape[0]), dtype)
        return builder.apply(Cast(np.int32), builder.apply(self.layer, x, weights, bias))


def _as_floats(x: Tensor, weights: Tensor) -> list[Tensor]:
    return [Tensor(shape, np.float32) for shape in (x.shape, weights.shape, weights.shape[:1])]

"""Blocks that are worth a kernel of their own, and that can be had in parts without one."""

import math
from typing import ClassVar

import attrs
import numpy as np

from armnn.graph import Builder, Operator, Tensor, broadcast, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import require_same_dtype
from armnn.ops.elementwise import Binary, BinaryKind, Clamp, Unary, UnaryKind
from armnn.ops.layout import Reshape, Transpose
from armnn.ops.linear import FullyConnected, MatMul
from armnn.ops.reduction import Reduce, ReduceKind, Softmax

_ADD, _SUB, _MUL = Binary(BinaryKind.ADD), Binary(BinaryKind.SUB), Binary(BinaryKind.MUL)


@attrs.frozen
class LayerNorm(Operator):
    """x [..., C], gain [C], bias [C]: normalises the last axis to mean 0 and variance 1."""

    epsilon: float = 1e-5

    def infer(self, x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        refuse_if(x.dtype.kind != "f" or x.rank < 1, "the input must be a float vector or more")
        require_same_dtype(x, gain, bias)
        for factor in (gain, bias):
            refuse_if(differ(factor.shape, x.shape[-1:]), "gain and bias must fit the last axis")
        return x.like()

    def decompose(self, builder: Builder, x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        mean = Reduce(ReduceKind.MEAN, (-1,), keep_dims=True)
        centred = builder.apply(_SUB, x, builder.apply(mean, x))
        variance = builder.apply(mean, builder.apply(_MUL, centred, centred))
        variance = builder.apply(_ADD, variance, builder.constant(self.epsilon, x.dtype))
        normal = builder.apply(_MUL, centred, builder.apply(Unary(UnaryKind.RSQRT), variance))
        return builder.apply(_ADD, builder.apply(_MUL, normal, gain), bias)


@attrs.frozen
class Attention(Operator):
    """`softmax(scale * query @ key.T + mask) @ value` for each head.

    query [B, Q, heads * D], key [B, K, heads * D], value [B, K, heads * V] -> [B, Q, heads * V].
    The heads lie side by side, as projections give them. The optional mask has 4 dimensions and
    broadcasts to [B, heads, Q, K].
    """

    heads: int
    scale: float

    def infer(self, query: Tensor, key: Tensor, value: Tensor, *mask: Tensor) -> Tensor:
        refuse_if(query.dtype.kind != "f", "the inputs must be floats")
        require_same_dtype(query, key, value, *mask)
        refuse_if({query.rank, key.rank, value.rank} != {3}, "the inputs must have 3 dimensions")
        (batch, queries, width), keys = query.shape, key.shape[1]
        refuse_if(differ(key.shape, (batch, keys, width)), "the keys do not fit the queries")
        refuse_if(differ(value.shape[:2], (batch, keys)), "the values do not fit the keys")
        uneven = self.heads < 1 or width % self.heads != 0 or value.shape[2] % self.heads != 0
        refuse_if(uneven, f"cannot make {self.heads} equal heads")
        scores = (batch, self.heads, queries, keys)
        refuse_if(len(mask) > 1, "there can be only one mask")
        for bias in mask:
            misfit = bias.rank != 4 or differ(broadcast(bias.shape, scores), scores)
            refuse_if(misfit, f"the mask must have 4 dimensions and broadcast to {scores}")
        return query.like((batch, queries, value.shape[2]))

    def decompose(
        self, builder: Builder, query: Tensor, key: Tensor, value: Tensor, *mask: Tensor
    ) -> Tensor:
        def by_head(x: Tensor, *axes: int) -> Tensor:
            split = builder.apply(Reshape((*x.shape[:2], self.heads, -1)), x)
            return builder.apply(Transpose(axes), split)

        scores = builder.apply(MatMul(), by_head(query, 0, 2, 1, 3), by_head(key, 0, 2, 3, 1))
        scores = builder.apply(_MUL, scores, builder.constant(self.scale, query.dtype))
        for bias in mask:
            scores = builder.apply(_ADD, scores, bias)
        weights = builder.apply(Softmax(), scores)
        mixed = builder.apply(MatMul(), weights, by_head(value, 0, 2, 1, 3))
        mixed = builder.apply(Transpose((0, 2, 1, 3)), mixed)
        return builder.apply(Reshape((*query.shape[:2], value.shape[2])), mixed)


@attrs.frozen
class DynamicFullyConnected(Operator):
    """x float32 [..., K], quantised 8-bit weights [O, K], bias float32 [O] -> float32 [..., O].

    Each run quantises the whole of `x` to uint8, with one scale and zero point that span its
    values and 0, halves rounding to even. The product is exact, and then scaled in float32.
    """

    def infer(self, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        refuse_if(x.dtype != np.float32 or x.size == 0, "the input must be float32, and not empty")
        quantization = weights.quantization
        usable = weights.dtype.itemsize == 1 and quantization and quantization.axis in (None, 0)
        refuse_if(not usable, "the weights must have 8 bits, and one scale or one for each output")
        return FullyConnected().infer(x, weights, bias)


@attrs.frozen
class RoundToBytes(Operator):
    """Floats, moved to an 8-bit grid that spans 0 and the values along the axes from `first_axis`.

    Halves go away from zero. A grid that is not `asymmetric` has 127 steps on each side of 0.
    TFLite's dynamic-range layers take their input so, which lets a backend multiply integers.
    """

    LEAST_RANGE: ClassVar[float] = 1e-30  # That of a row of zeros.

    first_axis: int
    asymmetric: bool = False

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(x.dtype.kind != "f", "the input must be floats")
        refuse_if(not 0 <= self.first_axis < x.rank, f"there is no axis {self.first_axis}")
        return x.like()

    def decompose(self, builder: Builder, x: Tensor) -> Tensor:
        def binary(kind: str, *operands: Tensor | float) -> Tensor:
            tensors = (
                o if isinstance(o, Tensor) else builder.constant(o, x.dtype) for o in operands
            )
            return builder.apply(Binary(BinaryKind(kind)), *tensors)

        def unary(kind: str, y: Tensor) -> Tensor:
            return builder.apply(Unary(UnaryKind(kind)), y)

        def extreme(kind: str, y: Tensor, *bounds: float) -> Tensor:
            reduce = Reduce(ReduceKind(kind), tuple(range(self.first_axis, x.rank)), True)
            return builder.apply(Clamp(*bounds), builder.apply(reduce, y))

        def rounded(y: Tensor) -> Tensor:
            size = unary("floor", binary("add", unary("abs", y), 0.5))
            return binary("mul", unary("sign", y), size)

        if not self.asymmetric:
            largest = extreme("max", unary("abs", x), self.LEAST_RANGE, math.inf)
            levels = rounded(binary("mul", x, binary("div", 127.0, largest)))
            return binary("mul", levels, binary("div", largest, 127.0))
        low, high = extreme("min", x, -math.inf, 0.0), extreme("max", x, self.LEAST_RANGE, math.inf)
        scale = binary("div", binary("sub", high, low), 255.0)
        zero = rounded(binary("sub", -128.0, binary("div", low, scale)))
        levels = rounded(binary("add", binary("mul", x, binary("div", 1.0, scale)), zero))
        return binary("mul", binary("sub", builder.apply(Clamp(-128, 127), levels), zero), scale)

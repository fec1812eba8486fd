"""Blocks that are worth a kernel of their own, and that can be had in parts without one."""

import math
from typing import ClassVar

import attrs
import numpy as np

from armnn.graph import Builder, Operator, Tensor, broadcast, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import require_rank, require_same_dtype
from armnn.ops.attention import GroupedAttention
from armnn.ops.elementwise import Binary, BinaryKind, Clamp, Unary, UnaryKind
from armnn.ops.layout import Concat, Reshape, Slice
from armnn.ops.linear import FullyConnected
from armnn.ops.reduction import Reduce, ReduceKind

_ADD, _SUB, _MUL = Binary(BinaryKind.ADD), Binary(BinaryKind.SUB), Binary(BinaryKind.MUL)
_ROW_MEAN = Reduce(ReduceKind.MEAN, (-1,), keep_dims=True)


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
        centred = builder.apply(_SUB, x, builder.apply(_ROW_MEAN, x))
        return builder.apply(_ADD, RmsNorm(self.epsilon).decompose(builder, centred, gain), bias)


@attrs.frozen
class RmsNorm(Operator):
    """x [..., C], gain [C]: divides the last axis by its root mean square."""

    epsilon: float = 1e-5

    def infer(self, x: Tensor, gain: Tensor) -> Tensor:
        refuse_if(x.dtype.kind != "f" or x.rank < 1, "the input must be a float vector or more")
        require_same_dtype(x, gain)
        refuse_if(differ(gain.shape, x.shape[-1:]), "the gain must fit the last axis")
        return x.like()

    def decompose(self, builder: Builder, x: Tensor, gain: Tensor) -> Tensor:
        power = builder.apply(_ROW_MEAN, builder.apply(_MUL, x, x))
        power = builder.apply(_ADD, power, builder.constant(self.epsilon, x.dtype))
        normal = builder.apply(_MUL, x, builder.apply(Unary(UnaryKind.RSQRT), power))
        return builder.apply(_MUL, normal, gain)


@attrs.frozen
class Attention(Operator):
    """`softmax(scale * query @ key.T + mask) @ value` for each head.

    query [B, Q, heads * D], key [B, K, heads * D], value [B, K, heads * V] -> [B, Q, heads * V].
    The heads lie side by side, as projections give them. The optional mask has 4 dimensions and
    broadcasts to [B, heads, Q, K].
    """

    heads: int
    scale: float

    @property
    def general(self) -> GroupedAttention:
        """The operator that does the same on the same inputs, so that one kernel serves both."""
        return GroupedAttention(self.heads, self.scale)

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
        return self.general.decompose(builder, query, key, value, *mask)


@attrs.frozen
class RotaryEmbedding(Operator):
    """x [B, S, heads * D], cos and sin [B or 1, S, R]: turns pairs of each head's first R features.

    They become `x * cos + partner * sin`, where the partners of a pair (a, b) are (-b, a). Feature
    i is paired with i + R / 2 or, if `interleaved`, each even one with the next.
    """

    heads: int
    interleaved: bool = False

    def infer(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        refuse_if(x.dtype.kind != "f", "the inputs must be floats")
        require_same_dtype(x, cos, sin)
        require_rank(3, x=x, cos=cos)
        (batch, length, width), turned = x.shape, cos.shape[2]
        refuse_if(
            self.heads < 1 or width % self.heads != 0, f"cannot make {self.heads} equal heads"
        )
        refuse_if(differ(sin.shape, cos.shape), "cos and sin must have one shape")
        rows = (*broadcast(cos.shape[:1], (batch,)), cos.shape[1])
        refuse_if(differ(rows, (batch, length)), "cos and sin must have a row for each position")
        unpaired = turned < 2 or turned % 2 != 0 or turned > width // self.heads
        refuse_if(unpaired, "cos and sin must cover whole pairs of a head's features")
        return x.like()

    def decompose(self, builder: Builder, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        def part(y: Tensor, start: int, stop: int) -> Tensor:
            return builder.apply(Slice.along(-1, slice(start, stop), y.rank), y)

        depth, turned = x.shape[2] // self.heads, cos.shape[2]
        distance = 1 if self.interleaved else turned // 2
        heads = builder.apply(Reshape((*x.shape[:2], self.heads, depth)), x)
        front = part(heads, 0, turned) if turned < depth else heads
        runs = (math.prod(front.shape[:3]) * (turned // distance // 2), 2 * distance)
        pairs = builder.apply(Reshape(runs), front)
        negated = builder.apply(Unary(UnaryKind.NEG), part(pairs, distance, 2 * distance))
        partners = builder.apply(Concat(1), negated, part(pairs, 0, distance))
        partners = builder.apply(Reshape(front.shape), partners)
        cos, sin = (builder.apply(Reshape((*y.shape[:2], 1, turned)), y) for y in (cos, sin))
        terms = builder.apply(_MUL, front, cos), builder.apply(_MUL, partners, sin)
        result = builder.apply(_ADD, *terms)
        if turned < depth:
            result = builder.apply(Concat(3), result, part(heads, turned, depth))
        return builder.apply(Reshape(x.shape), result)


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

"""The everyday layers, as methods."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from armnn import ops
from armnn.errors import InvalidArgumentError
from armnn.graph import Builder, Tensor, refuse_if
from armnn.ops.window import Padding, Pair
from armnn.sizes import is_open

Operand: TypeAlias = Tensor | ArrayLike  # An array or a number becomes a constant.
Size: TypeAlias = int | Sequence[int]  # One number serves for both height and width.
PaddingSpec: TypeAlias = Literal["same", "valid"] | int | Sequence[int | Sequence[int]]


class Layers(Builder):
    """Shorthands for `apply`. Images are NHWC, and each method returns the layer's output."""

    def conv2d(
        self,
        x: Tensor,
        weights: Operand,
        bias: Operand | None = None,
        *,
        stride: Size = 1,
        padding: PaddingSpec = "valid",
        dilation: Size = 1,
        groups: int = 1,
        name: str = "",
    ) -> Tensor:
        """`weights` is [out channels, height, width, in channels / groups]."""
        op = ops.Conv2d(_pair(stride), _padding(padding), _pair(dilation), groups)
        return self.apply(op, x, *self._parameters(x, weights, bias), name=name)

    def depthwise_conv2d(
        self,
        x: Tensor,
        weights: Operand,
        bias: Operand | None = None,
        *,
        stride: Size = 1,
        padding: PaddingSpec = "valid",
        dilation: Size = 1,
        name: str = "",
    ) -> Tensor:
        """`weights` is [out channels, height, width, 1]."""
        op = ops.Conv2d(_pair(stride), _padding(padding), _pair(dilation), groups=x.shape[-1])
        return self.apply(op, x, *self._parameters(x, weights, bias), name=name)

    def fully_connected(
        self, x: Tensor, weights: Operand, bias: Operand | None = None, *, name: str = ""
    ) -> Tensor:
        """`weights` is [out features, in features]."""
        return self.apply(ops.FullyConnected(), x, *self._parameters(x, weights, bias), name=name)

    def batch_norm(
        self,
        x: Tensor,
        mean: ArrayLike,
        variance: ArrayLike,
        gain: ArrayLike = 1.0,
        bias: ArrayLike = 0.0,
        *,
        epsilon: float = 1e-5,
        name: str = "",
    ) -> Tensor:
        """Normalise the last axis with fixed statistics."""
        scale = np.asarray(gain) / np.sqrt(np.asarray(variance, np.float64) + epsilon)
        shift = np.asarray(bias) - np.asarray(mean) * scale
        return self.add(self.multiply(x, scale, name=name), shift, name=name)

    def max_pool(
        self,
        x: Tensor,
        window: Size,
        *,
        stride: Size | None = None,
        padding: PaddingSpec = "valid",
        name: str = "",
    ) -> Tensor:
        """The stride is by default the window's size."""
        return self.apply(_pool(ops.PoolKind.MAX, window, stride, padding), x, name=name)

    def average_pool(
        self,
        x: Tensor,
        window: Size,
        *,
        stride: Size | None = None,
        padding: PaddingSpec = "valid",
        name: str = "",
    ) -> Tensor:
        """The stride is by default the window's size. Padding does not count in the average."""
        return self.apply(_pool(ops.PoolKind.AVERAGE, window, stride, padding), x, name=name)

    def add(self, a: Operand, b: Operand, *, name: str = "") -> Tensor:
        return self.binary(ops.BinaryKind.ADD, a, b, name=name)

    def subtract(self, a: Operand, b: Operand, *, name: str = "") -> Tensor:
        return self.binary(ops.BinaryKind.SUB, a, b, name=name)

    def multiply(self, a: Operand, b: Operand, *, name: str = "") -> Tensor:
        return self.binary(ops.BinaryKind.MUL, a, b, name=name)

    def divide(self, a: Operand, b: Operand, *, name: str = "") -> Tensor:
        return self.binary(ops.BinaryKind.DIV, a, b, name=name)

    def binary(self, kind: ops.BinaryKind, a: Operand, b: Operand, *, name: str = "") -> Tensor:
        return self.apply(ops.Binary(kind), self._operand(a, b), self._operand(b, a), name=name)

    def matmul(self, a: Operand, b: Operand, *, name: str = "") -> Tensor:
        return self.apply(ops.MatMul(), self._operand(a, b), self._operand(b, a), name=name)

    def relu(self, x: Tensor, *, name: str = "") -> Tensor:
        return self.clamp(x, 0.0, name=name)

    def clamp(
        self, x: Tensor, low: float = -math.inf, high: float = math.inf, *, name: str = ""
    ) -> Tensor:
        return self.apply(ops.Clamp(low, high), x, name=name)

    def sigmoid(self, x: Tensor, *, name: str = "") -> Tensor:
        return self.apply(ops.Unary(ops.UnaryKind.SIGMOID), x, name=name)

    def tanh(self, x: Tensor, *, name: str = "") -> Tensor:
        return self.apply(ops.Unary(ops.UnaryKind.TANH), x, name=name)

    def softmax(self, x: Tensor, axis: int = -1, *, name: str = "") -> Tensor:
        return self.apply(ops.Softmax(axis), x, name=name)

    def mean(
        self, x: Tensor, axes: int | Sequence[int], *, keep_dims: bool = False, name: str = ""
    ) -> Tensor:
        op = ops.Reduce(ops.ReduceKind.MEAN, np.atleast_1d(axes), keep_dims)
        return self.apply(op, x, name=name)

    def reshape(self, x: Tensor, shape: Sequence[int], *, name: str = "") -> Tensor:
        return self.apply(ops.Reshape(shape), x, name=name)

    def transpose(self, x: Tensor, axes: Sequence[int], *, name: str = "") -> Tensor:
        return self.apply(ops.Transpose(axes), x, name=name)

    def concat(self, parts: Sequence[Tensor], axis: int, *, name: str = "") -> Tensor:
        return self.apply(ops.Concat(axis), *parts, name=name)

    def split(self, x: Tensor, sizes: Sequence[int], axis: int, *, name: str = "") -> list[Tensor]:
        parts, start = [], 0
        for size in sizes:
            op = ops.Slice.along(axis, slice(start, start + size), x.rank)
            parts.append(self.apply(op, x, name=name))
            start += size
        wrong = x.shape[axis] != start or any(size < 0 for size in sizes)
        refuse_if(wrong, f"cannot split axis {axis} of {x} into sizes {list(sizes)}")
        return parts

    def pad(
        self, x: Tensor, widths: Sequence[Sequence[int]], value: float = 0.0, *, name: str = ""
    ) -> Tensor:
        """`widths` is (before, after) for every axis."""
        return self.apply(ops.Pad(tuple(map(_pair, widths)), value=value), x, name=name)

    def _operand(self, value: Operand, partner: Operand) -> Tensor:
        """`value` as a tensor, of the dtype of the one it is combined with."""
        if isinstance(value, Tensor):
            return value
        dtype = partner.dtype if isinstance(partner, Tensor) else np.dtype(np.float32)
        if dtype.kind != "f" and not np.array_equal(np.asarray(value).astype(dtype), value):
            raise InvalidArgumentError(f"{dtype} cannot hold the values combined with {partner!r}")
        return self.constant(value, dtype)

    def _parameters(
        self, x: Tensor, weights: Operand, bias: Operand | None
    ) -> tuple[Tensor, Tensor]:
        weights = self._operand(weights, x)
        if bias is None:
            bias = np.zeros(weights.shape[:1])
        if not isinstance(bias, Tensor):
            bias = self.constant(bias, np.int32 if x.quantization else x.dtype)
        return weights, bias


def _pair(size: Size) -> Pair:
    if isinstance(size, Sequence) and is_open(*size):
        first, second = size
        return first, second
    sizes = np.asarray(size)
    if sizes.shape not in ((), (2,)) or sizes.dtype.kind not in "iu":
        raise InvalidArgumentError(f"expected one integer or two, got {size!r}")
    first, second = np.broadcast_to(sizes, 2).tolist()
    return first, second


def _padding(padding: PaddingSpec) -> Padding:
    if isinstance(padding, str):
        refuse_if(padding not in ("same", "valid"), f"padding {padding!r} is not same or valid")
        return "same" if padding == "same" else ((0, 0), (0, 0))
    sizes = padding if isinstance(padding, list | tuple) else (padding, padding)
    return tuple(map(_pair, sizes))


def _pool(
    kind: ops.PoolKind, window: Size, stride: Size | None, padding: PaddingSpec
) -> ops.Pool2d:
    strides = _pair(window if stride is None else stride)
    return ops.Pool2d(kind, _pair(window), strides, _padding(padding))

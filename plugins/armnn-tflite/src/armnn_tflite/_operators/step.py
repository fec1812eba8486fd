"""What a lowering works with: one operator of the file, and the network to build it in."""

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Operator, Quantization, Tensor, refuse_if
from armnn.network import Network

TANH = 4  # In the schema's `ActivationFunctionType`.
_CLAMPS = {0: ops.UNBOUNDED, 1: (0.0, math.inf), 2: (-1.0, 1.0), 3: (0.0, 6.0)}


@attrs.frozen
class Step:
    network: Network
    name: str
    options: SimpleNamespace
    outputs: tuple[Tensor, ...]  # As declared: only dtypes and quantisation can be trusted.
    intermediates: tuple[Tensor, ...]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def is_same(self) -> bool:
        refuse_if(self.options.padding not in (0, 1), "its padding is neither SAME nor VALID")
        return not self.options.padding

    def padding(self, axes: int) -> Literal["same"] | tuple[tuple[int, int], ...]:
        return "same" if self.is_same else ((0, 0),) * axes

    def apply(self, op: Operator, *inputs: Tensor) -> Tensor:
        return self.network.apply(op, *inputs)

    def finish(self, op: Operator, *inputs: Tensor) -> Tensor:
        """Apply the operator that brings the result to the output's scale."""
        x, dtype, scale = inputs[0], self.output.dtype, self.output.quantization
        if x.quantization and not scale:
            raise UnsupportedError("a quantised input needs a quantised output")
        if not x.quantization or x.dtype == dtype:
            return self.network.apply(op, *inputs, quantization=scale)
        # A core operator keeps its input's type, and int16 holds both.
        wide = self.network.apply(op, self.widen(x), *inputs[1:], quantization=scale)
        return self.narrow(wide, dtype)

    def widen(self, x: Tensor) -> Tensor:
        """Quantised integers as int16, on the same scale."""
        if x.dtype.itemsize > 1:
            return x
        return self.network.apply(ops.Cast(np.int16), x, quantization=x.quantization)

    def narrow(self, x: Tensor, dtype: np.dtype[Any]) -> Tensor:
        """Quantised integers as `dtype`, on the same scale and saturated."""
        if x.dtype == dtype or x.quantization is None:
            return x
        return self.apply(ops.Quantize(dtype, x.quantization), x)

    def fused(self, make: Callable[[ops.Bounds], Operator], *inputs: Tensor) -> Tensor:
        """As `finish`, for an operator that takes the fused activation as a clamp."""
        if (code := self.options.activation) in _CLAMPS:
            return self.finish(make(_CLAMPS[code]), *inputs)
        return self.activate(self.finish(make(ops.UNBOUNDED), *inputs))

    def activate(self, x: Tensor) -> Tensor:
        """Apply the fused activation as a node of its own."""
        code = self.options.activation
        if code in _CLAMPS:
            return self.network.clamp(x, *_CLAMPS[code]) if code else x
        if code != TANH or x.dtype.kind != "f":
            raise UnsupportedError(f"fused activation number {code} is unsupported on {x.dtype}")
        return self.network.tanh(x)

    def unary(self, kind: ops.UnaryKind, x: Tensor) -> Tensor:
        return self.apply(ops.Unary(kind), x)

    def compare(self, kind: ops.CompareKind, a: Tensor, b: Tensor) -> Tensor:
        return self.apply(ops.Compare(kind), a, b)

    def select(self, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """It chooses stored numbers, whatever their scales."""
        return self.apply(ops.Select(), condition, a, self.relabel(b, a.quantization))

    def reduce(self, kind: ops.ReduceKind, x: Tensor, axes: Sequence[int]) -> Tensor:
        """The reduced axes stay, with size 1."""
        return self.apply(ops.Reduce(kind, axes, keep_dims=True), x)

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        return self.network.constant(value, dtype)

    def zeros(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return self.broadcast(self.constant(0, dtype), shape)

    def count(self, size: int, dtype: DTypeLike = np.int32) -> Tensor:
        """0, 1, ... up to `size`, which may come from the model."""
        self.network.limits.check("tensor_bytes", size * np.dtype(dtype).itemsize, self.name)
        return self.constant(np.arange(size, dtype=dtype))

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        """The stored numbers as `dtype`, without a scale."""
        return x if x.dtype == dtype and not x.quantization else self.apply(ops.Cast(dtype), x)

    def relabel(self, x: Tensor, quantization: Quantization | None) -> Tensor:
        """The same stored numbers, read on another scale."""
        if x.quantization == quantization:
            return x
        return self.network.apply(ops.Cast(x.dtype), x, quantization=quantization)

    def dequantize(self, x: Tensor) -> Tensor:
        return self.apply(ops.Dequantize(), x) if x.quantization else self.cast(x, np.float32)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x if tuple(shape) == x.shape else self.network.reshape(x, shape)

    def transpose(self, x: Tensor, *axes: int) -> Tensor:
        return x if axes == tuple(range(x.rank)) else self.network.transpose(x, axes)

    def move_axes(self, x: Tensor, axes: Sequence[int], place: int) -> Tensor:
        """`x` with these axes side by side, from `place` on."""
        others = [axis for axis in range(x.rank) if axis not in axes]
        return self.transpose(x, *others[:place], *axes, *others[place:])

    def broadcast(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x if tuple(shape) == x.shape else self.apply(ops.Broadcast(shape), x)

    def slice(
        self, x: Tensor, axis: int, start: int | None, stop: int | None, step: int = 1
    ) -> Tensor:
        return self.apply(ops.Slice.along(axis, slice(start, stop, step), x.rank), x)


def integers(x: Tensor) -> list[int]:
    """The values of an input that decides a shape."""
    refuse_if(x.dtype.kind not in "iu", f"{x} must hold integers")
    return list(x.value.ravel().tolist())


def integer(x: Tensor) -> int:
    refuse_if(x.size != 1, f"{x} must hold one number")
    return integers(x)[0]


def pairs(x: Tensor) -> tuple[tuple[int, int], ...]:
    """The (before, after) rows of a table of paddings."""
    values = integers(x)
    return tuple(zip(values[::2], values[1::2], strict=True))

"""The vocabulary that translators are written in."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Operator, Quantization, Shape, Tensor, positive_axis, refuse_if
from armnn.network import Network
from armnn.network.layers import Layers, Operand

Integers: TypeAlias = Tensor | Sequence[int]  # An input, or the attribute that it once was.
_T = TypeVar("_T")


def integers(values: Integers | None) -> list[int]:
    """Numbers that decide a shape. If they arrive at run time, the plan is made for them."""
    array = values.value if isinstance(values, Tensor) else np.asarray(values or (), np.int64)
    return [int(value) for value in array.ravel().tolist()]


def integer(value: Tensor | int) -> int:
    if not isinstance(value, Tensor):
        return value
    refuse_if(value.size != 1, f"{value} must be a single number")
    return integers(value)[0]


def choose(attribute: str, value: str, choices: Mapping[str, _T]) -> _T:
    if value not in choices:
        raise UnsupportedError(f"{attribute} {value!r} is not one of {', '.join(choices)}")
    return choices[value]


def require_choice(attribute: str, value: str, *choices: str) -> None:
    choose(attribute, value, dict.fromkeys(choices))


class Context(Layers):
    """Adds core operators to `network` for one node, of this opset and with this many outputs."""

    def __init__(self, network: Network, opset: int, outputs: int) -> None:
        super().__init__(limits=network.limits)
        self.network, self.opset, self.outputs = network, opset, outputs

    def apply_many(
        self,
        op: Operator,
        *inputs: Tensor,
        quantization: Quantization | None = None,
        name: str = "",
    ) -> tuple[Tensor, ...]:
        return self.network.apply_many(op, *inputs, quantization=quantization, name=name)

    def reserve(self, *shape: int) -> None:
        """Check the size of a table of indices before NumPy is asked for it."""
        self.limits.check("tensor_bytes", 8 * math.prod(shape), "a table of indices")

    def full(self, shape: Sequence[int], value: ArrayLike, dtype: DTypeLike) -> Tensor:
        return self.broadcast(self.constant(value, dtype), shape)

    def positions(self, shape: Shape, axis: int, dtype: DTypeLike = np.int64) -> Tensor:
        """0, 1, 2... along one axis of `shape`, to broadcast along the others."""
        self.reserve(shape[axis])
        return self.along(self.constant(np.arange(shape[axis]), dtype), axis, len(shape))

    def stored(self, x: Tensor) -> Tensor:
        """The integers of `x` as plain numbers."""
        return self.apply(ops.Cast(x.dtype), x) if x.quantization else x

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return x if x.dtype == dtype else self.apply(ops.Cast(dtype), x)

    def unary(self, kind: ops.UnaryKind, x: Tensor) -> Tensor:
        return self.apply(ops.Unary(kind), x)

    def sqrt(self, x: Tensor) -> Tensor:
        return self.unary(ops.UnaryKind.SQRT, x)

    def floor(self, x: Tensor) -> Tensor:
        return self.unary(ops.UnaryKind.FLOOR, x)

    def absolute(self, x: Tensor) -> Tensor:
        return self.unary(ops.UnaryKind.ABS, x)

    def power(self, x: Tensor, exponent: Operand) -> Tensor:
        return self.binary(ops.BinaryKind.POW, x, exponent)

    def maximum(self, a: Operand, b: Operand) -> Tensor:
        return self.binary(ops.BinaryKind.MAXIMUM, a, b)

    def minimum(self, a: Operand, b: Operand) -> Tensor:
        return self.binary(ops.BinaryKind.MINIMUM, a, b)

    def both(self, a: Tensor, b: Tensor) -> Tensor:
        return self.binary(ops.BinaryKind.AND, a, b)

    def compare(self, kind: ops.CompareKind, a: Operand, b: Operand) -> Tensor:
        return self.apply(ops.Compare(kind), self._operand(a, b), self._operand(b, a))

    def equal(self, a: Operand, b: Operand) -> Tensor:
        return self.compare(ops.CompareKind.EQUAL, a, b)

    def unequal(self, a: Operand, b: Operand) -> Tensor:
        return self.compare(ops.CompareKind.NOT_EQUAL, a, b)

    def less(self, a: Operand, b: Operand) -> Tensor:
        return self.compare(ops.CompareKind.LESS, a, b)

    def where(self, condition: Tensor, a: Operand, b: Operand) -> Tensor:
        return self.apply(ops.Select(), condition, self._operand(a, b), self._operand(b, a))

    def reduce(
        self, kind: ops.ReduceKind, x: Tensor, axes: Iterable[int], keep_dims: bool = False
    ) -> Tensor:
        axes = tuple(axes)
        return self.apply(ops.Reduce(kind, axes, keep_dims), x) if axes else x

    def sum(self, x: Tensor, axes: Iterable[int], keep_dims: bool = False) -> Tensor:
        return self.reduce(ops.ReduceKind.SUM, x, axes, keep_dims)

    def gather(self, x: Tensor, indices: Operand, axis: int) -> Tensor:
        if not isinstance(indices, Tensor):
            indices = self.constant(indices, np.int64)
        return self.apply(ops.Gather(axis), x, indices)

    def take(self, x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
        """`x[start:stop]` along an axis."""
        return self.apply(ops.Slice.along(axis, slice(start, stop), x.rank), x)

    def unstack(self, x: Tensor, axis: int = 0) -> list[Tensor]:
        axis = positive_axis(axis, x.rank)
        self.limits.check("nodes", x.shape[axis], f"taking {x} apart")
        shape = x.shape[:axis] + x.shape[axis + 1 :]
        return [self.reshape(self.take(x, axis, i, i + 1), shape) for i in range(x.shape[axis])]

    def stack(self, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
        return self.concat([self.unsqueeze(part, axis) for part in parts], axis)

    def flip(self, x: Tensor, axis: int, wanted: bool = True) -> Tensor:
        return self.apply(ops.Slice.along(axis, slice(None, None, -1), x.rank), x) if wanted else x

    def broadcast(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x if x.shape == tuple(shape) else self.apply(ops.Broadcast(shape), x)

    def unsqueeze(self, x: Tensor, *axes: int) -> Tensor:
        rank = x.rank + len(axes)
        new = {positive_axis(axis, rank) for axis in axes}
        refuse_if(len(new) < len(axes), f"the axes {list(axes)} repeat")
        sizes = iter(x.shape)
        return self.reshape(x, [1 if axis in new else next(sizes) for axis in range(rank)])

    def flatten(self, x: Tensor, axis: int) -> Tensor:
        """A matrix whose rows are made of the axes from `axis` on."""
        return self.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))

    def along(self, vector: Tensor, axis: int, rank: int) -> Tensor:
        """A vector, shaped to broadcast along one axis of a tensor of this rank."""
        return self.reshape(vector, (vector.size, *[1] * (rank - 1 - positive_axis(axis, rank))))

    def move_axis(self, x: Tensor, source: int, target: int) -> Tensor:
        axes = list(range(x.rank))
        axes.insert(positive_axis(target, x.rank), axes.pop(positive_axis(source, x.rank)))
        return x if axes == sorted(axes) else self.transpose(x, axes)

    def channels_last(self, x: Tensor) -> Tensor:
        return self.move_axis(x, 1, -1)

    def channels_first(self, x: Tensor) -> Tensor:
        return self.move_axis(x, -1, 1)

    def pad_or_crop(
        self,
        x: Tensor,
        widths: Sequence[tuple[int, int]],
        mode: ops.PadMode = ops.PadMode.CONSTANT,
        value: float = 0,
    ) -> Tensor:
        """Pad each axis by (before, after), where a negative width removes elements."""
        kept, added = [], []
        for size, (before, after) in zip(x.shape, widths, strict=True):
            refuse_if(size + before + after < 0, f"cannot remove more than all {size} elements")
            kept.append(slice(max(-before, 0), max(size + min(after, 0), 0)))
            # What one end removes beyond the input comes out of the other end's padding.
            added.append(
                (max(before + min(size + after, 0), 0), max(after + min(size + before, 0), 0))
            )
        if any(min(pair) < 0 for pair in widths):
            x = self.apply(ops.Slice.of(*kept), x)
        return self.apply(ops.Pad(tuple(added), mode, value), x) if any(map(any, added)) else x

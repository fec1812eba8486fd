"""The vocabulary in which a model format's operators are spelt out in the core's."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnn import ops
from armnn.graph import Operator, Quantization, Shape, Tensor, positive_axis, refuse_if
from armnn.graph.shapes import with_size
from armnn.network.layers import Layers, Operand
from armnn.network.network import Network
from armnn.ops.window import Pair
from armnn.sizes import is_known_shape, is_known_to_be, is_open, maximum, minimum

Integers: TypeAlias = Tensor | Sequence[int]  # An input, or an attribute that may stand for it.

_ENDLESS = 2**62  # An infinite count is past this once it is an int64.
_FAR = 2**24  # A bound past this is a way to say that a slice has no end.


def integers(values: Integers | None) -> list[int]:
    """Numbers that decide a shape. Any of them may be an open size."""
    if not isinstance(values, Tensor):
        return list(values or ())
    refuse_if(values.dtype.kind not in "iu", f"{values} must hold integers")
    return values.sizes


def integer(value: Tensor | int) -> int:
    if not isinstance(value, Tensor):
        return value
    refuse_if(value.size != 1, f"{value} must be a single number")
    return integers(value)[0]


class Expansion(Layers):
    """Adds nodes to `network`, with NumPy's everyday functions beside the layers."""

    def __init__(self, network: Network) -> None:
        super().__init__(limits=network.limits)
        self.network = network

    def apply_many(
        self,
        op: Operator,
        *inputs: Tensor,
        quantization: Quantization | None = None,
        name: str = "",
    ) -> tuple[Tensor, ...]:
        return self.network.apply_many(op, *inputs, quantization=quantization, name=name)

    # Making tensors.

    def sizes(
        self, values: Sequence[int], dtype: DTypeLike = np.int64, shape: Shape | None = None
    ) -> Tensor:
        """Integers that may be open sizes, as a vector unless a `shape` is given."""
        if np.dtype(dtype).kind in "iu":
            return ops.Sizes.tensor(self, values, shape, dtype)
        return self.cast(ops.Sizes.tensor(self, values, shape), dtype)

    def scalar(self, size: int, dtype: DTypeLike = np.int64) -> Tensor:
        return self.sizes([size], dtype, ())

    def full(self, shape: Sequence[int], value: ArrayLike, dtype: DTypeLike) -> Tensor:
        return self.broadcast(self.constant(value, dtype), shape)

    def zeros(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return self.full(shape, 0, dtype)

    def arange(self, count: int, dtype: DTypeLike = np.int64) -> Tensor:
        if is_open(count):
            return self.cast(self.apply(ops.Arange(count)), dtype)
        self.limits.check("tensor_bytes", 8 * count, "a table of indices")
        return self.constant(np.arange(count), dtype)

    def count_range(self, start: Tensor, limit: Tensor, step: Tensor) -> Tensor:
        """The steps from `start` to `limit`, rounded up at their own precision, as an int64."""
        if start.dtype.kind == "f":
            steps = self.divide(self.subtract(limit, start), step)
            return self.cast(self.unary(ops.UnaryKind.CEIL, steps), np.int64)
        refuse_if(integer(step) == 0, "the range has no end")
        # Not `ceil_div`, since the step may be negative.
        return self.scalar(-((integer(start) - integer(limit)) // integer(step)))

    def progression(self, first: Tensor, step: Tensor, count: int) -> Tensor:
        """`count` numbers from `first` on, `step` apart, or none if it is negative."""
        refuse_if(not -_ENDLESS < count < _ENDLESS, "the range has no end")
        first, step = self.reshape(first, ()), self.reshape(step, ())
        numbers = self.arange(0 if count < 0 else count, first.dtype)
        if not (step.is_constant and step.value == 1):
            numbers = self.multiply(numbers, step)
        return numbers if first.is_constant and first.value == 0 else self.add(numbers, first)

    def positions(self, shape: Shape, axis: int, dtype: DTypeLike = np.int64) -> Tensor:
        """0, 1, 2... along one axis of `shape`, to broadcast along the others."""
        return self.along(self.arange(shape[axis], dtype), axis, len(shape))

    # Element types.

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        """The stored numbers as `dtype`, without a scale."""
        return x if x.dtype == dtype and not x.quantization else self.apply(ops.Cast(dtype), x)

    def saturate(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        """As `cast` to integers, but what is too large, or NaN, gives the greatest of them."""
        limits = np.iinfo(np.dtype(dtype).name)
        x = self.cast(x, np.float32) if x.dtype == np.float16 else x
        whole = self.cast(self.maximum(x, limits.min), dtype)
        return self.where(self.less(x, limits.max), whole, limits.max)

    def relabel(self, x: Tensor, quantization: Quantization | None) -> Tensor:
        """The same stored numbers, read on another scale."""
        if x.quantization == quantization:
            return x
        return self.apply(ops.Cast(x.dtype), x, quantization=quantization)

    def stored(self, x: Tensor) -> Tensor:
        """The integers of `x` as plain numbers."""
        return self.relabel(x, None)

    def real(self, x: Tensor) -> Tensor:
        """The numbers that `x` stands for."""
        return self.apply(ops.Dequantize(), x) if x.quantization else x

    # Arithmetic.

    def unary(self, kind: ops.UnaryKind, x: Tensor, alpha: float = 0.0) -> Tensor:
        return self.apply(ops.Unary(kind, alpha), x)

    def sqrt(self, x: Tensor) -> Tensor:
        return self.unary(ops.UnaryKind.SQRT, x)

    def floor(self, x: Tensor) -> Tensor:
        return self.unary(ops.UnaryKind.FLOOR, x)

    def absolute(self, x: Tensor) -> Tensor:
        return self.unary(ops.UnaryKind.ABS, x)

    def power(self, x: Tensor, exponent: Operand) -> Tensor:
        return self.binary(ops.BinaryKind.POW, x, exponent)

    def polynomial(self, x: Tensor, coefficients: Sequence[float]) -> Tensor:
        """The coefficient of the highest power comes first."""
        total = self.constant(coefficients[0], x.dtype)
        for coefficient in coefficients[1:]:
            total = self.add(self.multiply(total, x), coefficient)
        return total

    def power_in_doubles(self, x: Tensor, exponent: Tensor) -> Tensor:
        """A power of integers as C's `pow` gives it, which ONNX Runtime and LiteRT both call."""
        wide = self.power(self.cast(x, np.float64), self.cast(exponent, np.float64))
        return self.cast(wide, x.dtype)

    def maximum(self, a: Operand, b: Operand) -> Tensor:
        return self.binary(ops.BinaryKind.MAXIMUM, a, b)

    def minimum(self, a: Operand, b: Operand) -> Tensor:
        return self.binary(ops.BinaryKind.MINIMUM, a, b)

    def limit(self, x: Tensor, low: int, high: int) -> Tensor:
        """As `clamp`, for bounds that may be open sizes."""
        if is_open(low, high):
            return self.minimum(self.maximum(x, low), high)
        return self.clamp(x, low, high)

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
        """It chooses stored numbers, whatever their scales."""
        first, second = self._operand(a, b), self._operand(b, a)
        return self.apply(ops.Select(), condition, first, self.relabel(second, first.quantization))

    def reduce(
        self, kind: ops.ReduceKind, x: Tensor, axes: Iterable[int], keep_dims: bool = False
    ) -> Tensor:
        axes = tuple(axes)
        return self.apply(ops.Reduce(kind, axes, keep_dims), x) if axes else x

    def sum(self, x: Tensor, axes: Iterable[int], keep_dims: bool = False) -> Tensor:
        return self.reduce(ops.ReduceKind.SUM, x, axes, keep_dims)

    # Changing the shape alone.

    def unsqueeze(self, x: Tensor, *axes: int) -> Tensor:
        rank = x.rank + len(axes)
        new = {positive_axis(axis, rank) for axis in axes}
        refuse_if(len(new) < len(axes), f"the axes {list(axes)} repeat")
        sizes = iter(x.shape)
        return self.reshape(x, [1 if axis in new else next(sizes) for axis in range(rank)])

    def squeeze(self, x: Tensor, *axes: int) -> Tensor:
        """`x` without these axes of size 1, or by default without any."""
        dropped = {positive_axis(axis, x.rank) for axis in axes}
        wrong = sorted(axis for axis in dropped if x.shape[axis] != 1)
        refuse_if(wrong, f"only axes of size 1 can be squeezed, not {wrong} of {x}")
        dropped = dropped or {axis for axis, size in enumerate(x.shape) if size == 1}
        return self.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])

    def flatten(self, x: Tensor, axis: int) -> Tensor:
        """A matrix whose rows are made of the axes from `axis` on."""
        return self.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))

    def along(self, vector: Tensor, axis: int, rank: int) -> Tensor:
        """A vector, shaped to broadcast along one axis of a tensor of this rank."""
        return self.reshape(vector, (vector.size, *[1] * (rank - 1 - positive_axis(axis, rank))))

    # Moving elements.

    def move_axes(self, x: Tensor, axes: Sequence[int], place: int) -> Tensor:
        """`x` with these axes side by side, from `place` on."""
        others = [axis for axis in range(x.rank) if axis not in axes]
        order = [*others[:place], *axes, *others[place:]]
        return x if order == list(range(x.rank)) else self.transpose(x, order)

    def move_axis(self, x: Tensor, source: int, target: int) -> Tensor:
        return self.move_axes(x, [positive_axis(source, x.rank)], positive_axis(target, x.rank))

    def channels_last(self, x: Tensor) -> Tensor:
        return self.move_axis(x, 1, -1)

    def channels_first(self, x: Tensor) -> Tensor:
        return self.move_axis(x, -1, 1)

    def gather(self, x: Tensor, indices: Operand, axis: int) -> Tensor:
        if not isinstance(indices, Tensor):
            indices = self.constant(indices, np.int64)
        return self.apply(ops.Gather(axis), x, indices)

    def sliced(self, x: Tensor, parts: Sequence[slice]) -> Tensor:
        """`x[parts]`, with a slice for each axis."""
        for part, size in zip(parts, x.shape, strict=True):
            _guard_bound(part.start, size)
            _guard_bound(part.stop, size)
        return self.apply(ops.Slice.of(*parts), x)

    def take(self, x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
        """`x[start:stop]` along an axis."""
        return self.sliced(x, ops.Slice.along(axis, slice(start, stop), x.rank).slices)

    def flip(self, x: Tensor, axis: int, wanted: bool = True) -> Tensor:
        return self.apply(ops.Slice.along(axis, slice(None, None, -1), x.rank), x) if wanted else x

    def unstack(self, x: Tensor, axis: int = 0) -> list[Tensor]:
        axis = positive_axis(axis, x.rank)
        self.limits.check("nodes", x.shape[axis], f"taking {x} apart")
        return [self.squeeze(self.take(x, axis, i, i + 1), axis) for i in range(x.shape[axis])]

    def stack(self, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
        return self.concat([self.unsqueeze(part, axis) for part in parts], axis)

    def broadcast(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x if is_known_shape(x.shape, shape) else self.apply(ops.Broadcast(shape), x)

    def tile(self, x: Tensor, counts: Sequence[int]) -> Tensor:
        refuse_if(len(counts) != x.rank, "there must be one repeat count for each axis")
        pairs = list(zip(counts, x.shape, strict=True))
        x = self.reshape(x, [n for _, size in pairs for n in (1, size)])
        copies = self.broadcast(x, [n for pair in pairs for n in pair])
        return self.reshape(copies, [count * size for count, size in pairs])

    def pad_or_crop(
        self,
        x: Tensor,
        widths: Sequence[Pair],
        mode: ops.PadMode = ops.PadMode.CONSTANT,
        value: float = 0,
    ) -> Tensor:
        """Pad each axis by (before, after), where a negative width removes elements."""
        kept, added = [], []
        for size, (before, after) in zip(x.shape, widths, strict=True):
            refuse_if(size + before + after < 0, f"cannot remove more than all {size} elements")
            start = -before if before < 0 else 0
            stop = size + after if after < 0 else size
            kept.append(slice(start, maximum(stop, 0)))
            # What one end removes beyond the input comes out of the other end's padding.
            before = 0 if before < 0 else before + minimum(stop, 0)
            after = 0 if after < 0 else after + minimum(size - start, 0)
            added.append((before, after))
        if any(width < 0 for pair in widths for width in pair):
            x = self.sliced(x, kept)
        if all(is_known_to_be(width, 0) for pair in added for width in pair):
            return x
        return self.apply(ops.Pad(tuple(added), mode, value), x)

    def pad_with(self, x: Tensor, widths: Sequence[Pair], value: Tensor) -> Tensor:
        """As `pad_or_crop`, with a stored number that may arrive at run time."""
        if not value.is_constant:
            inside = self.pad_or_crop(self.full(x.shape, True, np.bool_), widths)
            return self.where(inside, self.pad_or_crop(x, widths), self.reshape(value, ()))
        number = value.value.item()
        if x.quantization:
            number = x.quantization.scale * (number - x.quantization.zero_point)
        return self.pad_or_crop(x, widths, value=number)

    def spread(self, x: Tensor, axis: int, stride: int) -> Tensor:
        """Put the elements of one axis `stride` apart, with zeros between them."""
        size = x.shape[axis]
        gaps = [(0, stride - 1 if other == axis + 1 else 0) for other in range(x.rank + 1)]
        padded = self.pad(self.unsqueeze(x, axis + 1), gaps)
        spaced = self.reshape(padded, with_size(x.shape, axis, size * stride))
        return self.take(spaced, axis, 0, (size - 1) * stride + 1)

    def _operand(self, value: Operand, partner: Operand) -> Tensor:
        if is_open(value) and isinstance(partner, Tensor):
            return self.scalar(cast(int, value), partner.dtype)
        return super()._operand(value, partner)


def _guard_bound(index: int | None, size: int) -> None:
    """Record whether a slice's bound lies inside its axis, where nearly all runs will agree.

    The slice's length is then a plain difference, which is often fixed. A bound such as the 100 of
    `x[:100]` is left alone, since sizes on both sides of it are to be expected.
    """
    if index is not None and (is_open(index) or not 1 < abs(index) < _FAR):
        _ = -size <= index <= size

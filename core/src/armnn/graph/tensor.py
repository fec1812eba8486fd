"""The edges of a graph."""

import math
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import DTypeLike

from armnn.errors import InvalidArgumentError
from armnn.graph.constant import Constant
from armnn.graph.quantization import Quantization
from armnn.graph.shapes import UNKNOWN, Array, Shape, as_shape, is_known

if TYPE_CHECKING:
    from armnn.graph.node import Node


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The dtype in this machine's byte order."""
    return np.dtype(np.dtype(dtype).type)


@attrs.frozen
class TensorInfo:
    """What a caller sees of an input or output. An unknown size, or rank, is `None`."""

    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]
    quantization: Quantization | None = None


class ValueNeededError(InvalidArgumentError):
    """Raised by `Tensor.value`. While a plan is traced, it ends the segment before that node."""

    def __init__(self, tensor: "Tensor") -> None:
        super().__init__(f"{tensor} must be a constant")
        self.tensor = tensor


@attrs.define(eq=False, repr=False)
class Tensor:
    """A value in a graph. Tensors compare by identity; only the name may change."""

    shape: Shape = attrs.field(converter=as_shape)
    dtype: np.dtype[Any] = attrs.field(converter=as_dtype)
    quantization: Quantization | None = None
    name: str = ""
    constant: Constant | None = attrs.field(default=None, kw_only=True)
    # The node that was folded into `constant`, for passes that look through folding.
    origin: "Node | None" = attrs.field(default=None, kw_only=True)
    # False for what a model file leaves wholly open. `shape` then means nothing.
    has_rank: bool = attrs.field(default=True, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if any(size < 0 for size in self.shape):
            raise InvalidArgumentError(f"a size cannot be negative, got shape {self.shape}")
        if self.dtype.kind not in "biuf":
            raise InvalidArgumentError(f"tensors hold numbers or booleans, not {self.dtype}")
        if self.quantization and self.dtype.kind not in "iu":
            raise InvalidArgumentError(f"only integers can be quantised, not {self.dtype}")
        if (quantization := self.quantization) and quantization.per_channel and self.has_rank:
            axis, count = quantization.axis, len(quantization.scales)
            if axis is None or not 0 <= axis < self.rank or self.shape[axis] != count:
                raise InvalidArgumentError(f"{count} scales do not fit axis {axis} of {self}")

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_static(self) -> bool:
        return self.has_rank and is_known(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.constant is not None

    @property
    def value(self) -> Array:
        """The contents of a constant."""
        if self.constant is None:
            raise ValueNeededError(self)
        return self.constant.read()

    @property
    def info(self) -> TensorInfo:
        shape = tuple(None if size is UNKNOWN else size for size in self.shape)
        return TensorInfo(shape if self.has_rank else None, self.dtype, self.quantization)

    def like(self, shape: Shape | None = None) -> "Tensor":
        """A new tensor of this element type, and of this shape unless another is given."""
        return Tensor(self.shape if shape is None else shape, self.dtype, self.quantization)

    def __repr__(self) -> str:
        sizes = ", ".join(map(repr, self.shape)) if self.has_rank else "..."
        return f"{f'{self.name!r} ' if self.name else ''}{self.dtype}[{sizes}]"

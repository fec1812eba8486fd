"""The edges of a graph."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import DTypeLike

from armnn.errors import InvalidArgumentError
from armnn.graph.constant import Constant
from armnn.graph.quantization import Quantization
from armnn.graph.shapes import UNKNOWN, Array, Shape, as_shape, is_known
from armnn.sizes import is_known_to_be, is_open

if TYPE_CHECKING:
    from armnn.graph.node import Node


_HAS_NO_SIZES = {"has_sizes": False}


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The dtype in this machine's byte order."""
    return np.dtype(np.dtype(dtype).type)


def dimension_name(tensor: "Tensor", axis: int) -> str:
    """What the model calls this size, or ""."""
    names = tensor.dimension_names
    return names[axis] if axis < len(names) else ""


@attrs.frozen
class TensorInfo:
    """What a caller sees of an input or output. An unknown size, or rank, is `None`."""

    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]
    quantization: Quantization | None = None
    # What the model calls each unknown size, or "". It is empty if none has a name.
    dimension_names: tuple[str, ...] = attrs.field(default=(), eq=False, repr=False, kw_only=True)


class ValueNeededError(InvalidArgumentError):
    """Raised by `Tensor.value`. While a plan is traced, it ends the plan before that node."""

    def __init__(self, tensor: "Tensor", *, as_sizes: bool = False) -> None:
        super().__init__(f"{tensor} must be a constant")
        self.tensor = tensor
        self.as_sizes = as_sizes  # Whether open sizes will do.


@attrs.define(eq=False, repr=False)
class Tensor:
    """A value in a graph. Tensors compare by identity; only the name may change."""

    shape: Shape = attrs.field(converter=as_shape)
    dtype: np.dtype[Any] = attrs.field(converter=as_dtype)
    quantization: Quantization | None = attrs.field(default=None, metadata=_HAS_NO_SIZES)
    name: str = ""
    constant: Constant | None = attrs.field(default=None, kw_only=True)
    # The node that was folded into `constant`, for passes that look through folding.
    origin: "Node | None" = attrs.field(default=None, kw_only=True, metadata=_HAS_NO_SIZES)
    # Of a small integer tensor whose values are open sizes, such as a shape: those, row-major.
    contents: tuple[int, ...] | None = attrs.field(default=None, kw_only=True)
    # As in `TensorInfo`. Only a network's inputs and outputs have them.
    dimension_names: tuple[str, ...] = attrs.field(default=(), kw_only=True, metadata=_HAS_NO_SIZES)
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

    @classmethod
    def declared(
        cls,
        shape: Sequence[int | str | None] | None,
        dtype: DTypeLike,
        quantization: Quantization | None = None,
        name: str = "",
    ) -> "Tensor":
        """A network's input or output. A size may be a name or `None`, and so may the shape."""
        given = () if shape is None else shape
        sizes = as_shape(None if isinstance(size, str) else size for size in given)
        names = tuple(size if isinstance(size, str) else "" for size in given)
        return cls(
            sizes,
            dtype,
            quantization,
            name,
            has_rank=shape is not None,
            dimension_names=names if any(names) else (),
        )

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
    def is_open(self) -> bool:
        """Whether its shape may differ from run to run of a plan."""
        return is_open(*self.shape)

    @property
    def is_empty(self) -> bool:
        """Whether it has no elements in any run. Unlike `size == 0`, this records no guard."""
        return any(is_known_to_be(size, 0) for size in self.shape)

    @property
    def is_constant(self) -> bool:
        return self.constant is not None

    @property
    def value(self) -> Array:
        """The elements of a constant. Reading `contents` so pins them."""
        if self.constant is not None:
            return self.constant.read()
        if self.contents is None:
            raise ValueNeededError(self)
        return np.array([int(size) for size in self.contents], self.dtype).reshape(self.shape)

    @property
    def sizes(self) -> list[int]:
        """The elements, row-major, as sizes or positions. Unlike `value`, this leaves them open."""
        if self.contents is not None:
            return list(self.contents)
        if self.constant is None and self.dtype.kind in "iu":
            raise ValueNeededError(self, as_sizes=True)
        return [int(element) for element in self.value.ravel().tolist()]

    @property
    def info(self) -> TensorInfo:
        shape = tuple(None if size is UNKNOWN else size for size in self.shape)
        return TensorInfo(
            shape if self.has_rank else None,
            self.dtype,
            self.quantization,
            dimension_names=self.dimension_names,
        )

    def like(self, shape: Shape | None = None) -> "Tensor":
        """A new tensor of this element type, and of this shape unless another is given."""
        return Tensor(self.shape if shape is None else shape, self.dtype, self.quantization)

    def __repr__(self) -> str:
        sizes = ", ".join(map(repr, self.shape)) if self.has_rank else "..."
        name = f"{self.name!r} " if self.name else ""
        return f"{name}{self.dtype}[{sizes}]"

"""Open sizes as data."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import DTypeLike

from armnn.graph import Builder, Operator, Shape, Tensor, refuse_if
from armnn.graph.tensor import as_dtype
from armnn.ops.layout import Broadcast
from armnn.ops.reduction import CumSum
from armnn.sizes import is_open


@attrs.frozen
class Sizes(Operator):
    """No inputs -> a small integer tensor that holds `values`, row-major, some of them open."""

    values: tuple[int, ...]
    shape: Shape
    dtype: np.dtype[Any] = attrs.field(converter=as_dtype)

    @classmethod
    def tensor(
        cls,
        builder: Builder,
        values: Sequence[int],
        shape: Shape | None = None,
        dtype: DTypeLike = np.int64,
    ) -> Tensor:
        """A constant if no value is open, and else this operator. By default it is a vector."""
        shape = (len(values),) if shape is None else shape
        if is_open(*values):
            return builder.apply(cls(tuple(values), shape, dtype))
        return builder.constant(np.array(values, dtype).reshape(shape))

    def infer(self) -> Tensor:
        refuse_if(self.dtype.kind not in "iu", "sizes are integers")
        refuse_if(math.prod(self.shape) != len(self.values), "the values do not fit the shape")
        return Tensor(self.shape, self.dtype, contents=self.values)


@attrs.frozen
class Arange(Operator):
    """No inputs -> the int64 vector 0, 1, ... of `count` elements."""

    count: int

    def infer(self) -> Tensor:
        return Tensor((self.count,), np.int64)

    def decompose(self, builder: Builder) -> Tensor:
        ones = builder.apply(Broadcast((self.count,)), builder.constant(1, np.int64))
        return builder.apply(CumSum(exclusive=True), ones)

"""Noise."""

from typing import Any, ClassVar

import attrs
import numpy as np

from armnn.graph import Operator, Shape, Tensor, refuse_if
from armnn.graph.shapes import as_shape
from armnn.graph.tensor import as_dtype


@attrs.frozen
class Random(Operator):
    """Standard normal numbers, or uniform ones in [0, 1). With a seed, each run draws the same."""

    deterministic: ClassVar[bool] = False

    shape: Shape = attrs.field(converter=as_shape)
    dtype: np.dtype[Any] = attrs.field(converter=as_dtype)
    normal: bool = False
    seed: int | None = None

    def infer(self) -> Tensor:
        refuse_if(self.dtype.kind != "f", f"noise is made of floats, not {self.dtype}")
        return Tensor(self.shape, self.dtype)

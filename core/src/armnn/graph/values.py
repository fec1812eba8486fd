"""What a run holds for a tensor between its plans."""

from typing import Any, ClassVar, NoReturn, TypeAlias

import numpy as np

from armnn.errors import InvalidArgumentError
from armnn.graph.constant import Constant
from armnn.graph.shapes import Array

# A value stays a `Constant` for as long as it can, so that a subgraph's weights are packed once.
Value: TypeAlias = Array | Constant


class Opaque:
    """A value that is no tensor, such as a list. Only `drive` makes or reads one.

    In the network it is a tensor of unknown rank, and a plan passes it on untouched.
    """

    __slots__ = ()
    description: ClassVar[str]
    shape: ClassVar[tuple[int, ...]] = ()
    dtype: ClassVar[np.dtype[Any]] = np.dtype(np.bool_)

    def __array__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise InvalidArgumentError(f"expected a tensor, got {self.description}")


def as_array(value: Value) -> Array:
    return value.read() if isinstance(value, Constant) else value

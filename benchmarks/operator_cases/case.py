"""What a case is, and the arrays that cases are made of."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
RANDOM = np.random.default_rng(0)


class Fed(NamedTuple):
    """An input of the model. Any other operand is a constant."""

    array: Array


class Case(NamedTuple):
    name: str
    suffix: str
    build: Callable[[], tuple[bytes, dict[str, Array]]]  # The file and its inputs.


def weights(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5)


def normal(*shape: int) -> Fed:
    return Fed(RANDOM.standard_normal(shape, np.float32))


def fractions(*shape: int) -> Fed:
    return Fed(RANDOM.random(shape, np.float32))


def integers(stop: int, *shape: int, dtype: DTypeLike = np.int64) -> Fed:
    return Fed(RANDOM.integers(stop, size=shape).astype(dtype))


def flags(*shape: int) -> Fed:
    return integers(2, *shape, dtype=np.bool_)


def boxes(count: int, side: float) -> Array:
    """Corners in a square picture. The first box is as large as it."""
    starts = RANDOM.random((count, 2), np.float32) * side * 0.8
    corners = np.hstack([starts, starts + RANDOM.uniform(0.05, 0.2, (count, 2)) * side])
    corners[0] = 0, 0, side, side
    return corners.astype(np.float32)

"""Values known before a run. Large ones are recipes, so that only packed weights stay in memory."""

import hashlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from armnn.graph.shapes import Array, Shape

_EAGER_BYTES = 4096  # Shapes, axes and biases: read often, and cheap to hold.
_MOST_STEPS = 24  # A longer recipe is cooked once, which bounds recursion and repeated work.


class Constant:
    """An immutable array that is read on demand.

    Constants with the same `key` have the same contents. A key follows from how the constant
    was made, so a second plan finds its packed weights without computing them.
    """

    def __init__(
        self,
        shape: Shape,
        dtype: np.dtype[Any],
        load: Callable[[], Array],
        key: str | None = None,
        steps: int = 0,
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self._load, self._key, self._steps = load, key, steps
        if math.prod(shape) * dtype.itemsize <= _EAGER_BYTES:
            self._key = None
            self._hold()
        elif steps > _MOST_STEPS:
            self._hold()

    @classmethod
    def of(cls, value: ArrayLike) -> "Constant":
        """A constant with its own copy of `value`."""
        array = np.asarray(value)
        copy = array.astype(array.dtype.newbyteorder("="), order="C")
        return cls(copy.shape, copy.dtype, lambda: copy)

    @classmethod
    def derived(
        cls,
        recipe: str,
        shape: Shape,
        dtype: np.dtype[Any],
        compute: Callable[..., Array],
        *sources: "Constant",
    ) -> "Constant":
        """`compute(*arrays of sources)`, put off until needed. `recipe` identifies `compute`."""
        return cls(
            shape,
            dtype,
            lambda: compute(*(source.read() for source in sources)),
            _digest(repr((recipe, shape, dtype.str, [source.key for source in sources])).encode()),
            1 + sum(source._steps for source in sources),
        )

    @property
    def key(self) -> str:
        if self._key is None:
            self._key = f"{self.dtype.str}{self.shape}{_digest(self.read().reshape(-1).data)}"
        return self._key

    def read(self) -> Array:
        """The contents: read-only and contiguous. A large one may be computed at each call."""
        array = np.asarray(self._load(), self.dtype, order="C").reshape(self.shape)
        array.flags.writeable = False
        return array

    def __reduce__(self) -> tuple[Callable[[Array], "Constant"], tuple[Array]]:
        return Constant.of, (self.read(),)

    def _hold(self) -> None:
        array = self.read().copy()  # A copy lets go of whatever the array was a view of.
        self._load, self._steps = (lambda: array), 0


def _digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()

"""What the runner and the kernels know of a program's tables, and the parameters that they take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from armnn.sizes import Step

CACHE_LINE = 64
CODE, PARAMETERS, BEGIN, END, CHUNKS = range(5)  # The words of a call in a program's table.
STEP_BYTES = 8 * len(Step._fields)


@attrs.frozen(eq=False)
class Address:
    """A byte offset into an array, or into memory whose place is known only when linking."""

    base: Any
    offset: int = 0

    def __add__(self, offset: int) -> Address:
        return Address(self.base, self.offset + offset)

    def __sub__(self, offset: int) -> Address:
        return Address(self.base, self.offset - offset)


@attrs.frozen(eq=False)
class PerThread:
    """The base of memory that each thread has its own `size` bytes of, one after another."""

    start: Address
    size: int


@attrs.frozen(eq=False)
class Trips:
    """A loop's parameter. It becomes the addresses of the table, of the index and of its steps."""

    index: int


def aligned_zeros(shape: int | Sequence[int], dtype: Any = np.float32) -> NDArray[Any]:
    """Return an array that starts on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, offset=-raw.ctypes.data % CACHE_LINE)

"""The lists of addresses that a compiled library reads from and writes to."""

from __future__ import annotations

import math
from collections.abc import Sequence
from ctypes import c_void_p
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from armnn.graph import Array, Shape

_LEAST_BORROWED = 32 << 10  # Bytes. A smaller array is sooner copied than asked for its address.


class Buffers:
    """The inputs or the outputs, at one set of shapes. Each small one has an array of its own."""

    def __init__(self, types: Sequence[tuple[Shape, np.dtype[Any]]]) -> None:
        self.types = types
        self.addresses = (c_void_p * len(types))()
        self._small: list[tuple[int, Array]] = []
        self._large: list[int] = []
        for index, (shape, dtype) in enumerate(types):
            if math.prod(shape) * dtype.itemsize >= _LEAST_BORROWED:
                self._large.append(index)
            else:
                own = np.empty(shape, dtype)
                self._small.append((index, own))
                self.addresses[index] = own.ctypes.data

    def write(self, arrays: Sequence[Array]) -> list[Array]:
        """Returns the arrays that are used in place, which must outlive the run."""
        for index, own in self._small:
            own[...] = arrays[index]
        borrowed = []
        for index in self._large:
            borrowed.append(np.ascontiguousarray(arrays[index]))
            self.addresses[index] = borrowed[-1].ctypes.data
        return borrowed

    def prepare_outputs(self, given: Sequence[Array] | None) -> list[Any]:
        """An array for each large output: the caller's own, if it is contiguous."""
        results: list[Any] = [None] * len(self.types)
        for index in self._large:
            if given and given[index].flags.c_contiguous:
                results[index] = given[index]
            else:
                results[index] = np.empty(*self.types[index])
            self.addresses[index] = results[index].ctypes.data
        return results

    def read(self, results: list[Any], given: Sequence[Array] | None) -> None:
        """Complete what `prepare_outputs` returned, with the caller's arrays if there are any."""
        for index, own in self._small:
            results[index] = own if given else own.copy()
        for index, destination in enumerate(given or ()):
            if destination is not results[index]:
                destination[...] = results[index]
                results[index] = destination

"""Binds an image to the memory of this process."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from armnn.sizes import Binding
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.native.image import Image
from armnn_cpuacc.native.program import aligned_zeros


class Tables:
    """An image's table for each thread. Take the image's steps after `set_sizes` or `bind`."""

    def __init__(self, image: Image, threads: int, code_addresses: Mapping[Code, int]) -> None:
        self._image = image  # Keeps its arrays alive.
        self.words = words = aligned_zeros((threads, len(image.words)), np.int64)
        numbers = np.arange(threads)
        words[:] = image.words
        words[:, image.thread] = numbers
        words[:, image.pointers] += (words.ctypes.data + words.strides[0] * numbers)[:, None]
        words[:, list(image.codes)] = [code_addresses[code] for code in image.codes.values()]
        words[:, list(image.arrays)] = [array.ctypes.data for array in image.arrays.values()]

    def bind(self, bases: Sequence[Hashable], address_of: Callable[[Any], int]) -> None:
        """Say where these lie."""
        self.words[:, [self._image.bases[base] for base in bases]] = list(map(address_of, bases))

    def set_sizes(self, sizes: Binding) -> None:
        self.words[:, : len(sizes.values)] = sizes.values

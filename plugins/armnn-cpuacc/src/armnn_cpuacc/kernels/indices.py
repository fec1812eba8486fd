"""Staged code for indices that arrive as data."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from armnn_cpuacc.jit.kernel import staged
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import read, store


@staged
def read_index(indices: Word, position: Word, dtype: DTypeLike) -> Word:
    """Return one of an array of integers, as an int64."""
    return read(indices + position * np.dtype(dtype).itemsize, dtype).astype(np.int64)


@staged
def report(fault: Word, value: Word) -> None:
    """Note a bad value in the two words of a `Fault`, which raises an error after the run."""
    store(fault, 1)
    store(fault + 8, value)

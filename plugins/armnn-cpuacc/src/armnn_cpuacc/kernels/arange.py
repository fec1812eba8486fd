"""The integers from 0 on."""

from __future__ import annotations

from typing import NamedTuple

from armnn_cpuacc.jit.kernel import kernel
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import store


class ArangeParameters(NamedTuple):
    target: Word


@kernel
def arange(_: None, p: ArangeParameters, begin: int, end: int) -> None:
    """Units are the int64 elements."""
    for index in range(begin, end):
        store(p.target + 8 * index, index)

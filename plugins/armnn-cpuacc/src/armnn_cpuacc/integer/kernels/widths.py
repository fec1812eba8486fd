"""Choosing how many lanes a kernel takes at once, when its last vector overlaps its neighbour."""

from __future__ import annotations

from collections.abc import Callable

from armnn.sizes import at_least, is_known_to_be, is_open
from armnn_cpuacc.jit.kernel import Call


def by_width(size: int, most: int, call: Callable[[int], Call]) -> list[Call]:
    """Return `call(lanes)` with the most lanes that `size` fills, and for an open one, a spare."""
    if not is_open(size):
        return [call(min(most, 1 << (size.bit_length() - 1)))]
    fills = at_least(size, most)
    choices = (most, fills), (1, 1 - fills)
    return [call(lanes).only_if(flag) for lanes, flag in choices if not is_known_to_be(flag, 0)]

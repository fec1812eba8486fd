"""Choosing among a node's variants at each run, where its sizes are open."""

from __future__ import annotations

from armnn.sizes import at_least, is_known_to_be
from armnn_gpuacc.launch import Launch, Variants

_POWERS = range(-4, 6)  # Of two: the multiples of the typical extent for which a way is chosen.
_WORTH_A_BUILD = 1.04  # A way stays on for larger extents while it is within this of the best.


def by_range(node: Variants) -> tuple[Launch, ...]:
    """The launches of a few ways, each of which runs for a range of the extent.

    All are built with the plan, so a new size builds nothing.
    """
    assert node.times
    ranges: list[tuple[str, int]] = []  # Each way, and whether the extent has reached it.
    for power in _POWERS:
        extent = max(int(node.typical_extent * 2.0**power), 1)
        times = node.times(extent)
        best = next(iter(times))
        if not ranges:
            ranges.append((best, 1))
        elif times[ranges[-1][0]] > _WORTH_A_BUILD * times[best]:
            ranges.append((best, at_least(node.extent, extent * 3 // 4 + 1)))
    launches: list[Launch] = []
    for (name, reached), (_, passed) in zip(ranges, [*ranges[1:], ("", 0)], strict=True):
        if not is_known_to_be(reached, passed):
            launches += (launch.only_if(reached - passed) for launch in node.ways[name]())
    return tuple(launches)

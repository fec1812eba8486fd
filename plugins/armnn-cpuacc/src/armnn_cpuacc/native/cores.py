"""Which cores a pool works on, where some are slower than others."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from armnn_cpuacc.jit import machine

_CPUS = Path("/sys/devices/system/cpu")
_ALIKE = 0.8  # Cores of one kind differ a little in their clocks.
_APPLE_SPEEDS = 3, 1  # Of its performance cores and its efficiency cores, roughly.


class Team(NamedTuple):
    threads: int
    cpus: frozenset[int]  # Where the workers must stay. It is empty if any will do.


def choose_team(threads: int) -> Team:
    """Use at most this many threads, and no core with which a layer could end later.

    A layer is cut evenly, so at worst it goes at the slowest core's speed on every thread.
    """
    speeds = _speeds()
    fastest = sorted(speeds.values(), reverse=True)[:threads]
    if not fastest:
        return Team(threads, frozenset())
    count = max(range(1, len(fastest) + 1), key=lambda count: count * fastest[count - 1])
    cpus = frozenset(cpu for cpu, speed in speeds.items() if speed >= _ALIKE * fastest[count - 1])
    if len(cpus) == len(speeds):
        return Team(threads, frozenset())
    return Team(count, frozenset() if sys.platform == "darwin" else cpus)


def _speeds() -> Mapping[int, int]:
    """Return the relative speed of each CPU that may be used, if the system tells."""
    if sys.platform == "darwin":
        counts = (machine.sysctl(f"hw.perflevel{level}.logicalcpu") for level in (0, 1))
        kinds = zip(counts, _APPLE_SPEEDS, strict=True)
        return dict(enumerate(speed for count, speed in kinds for _ in range(count)))
    try:
        files = {cpu: _CPUS / f"cpu{cpu}/cpu_capacity" for cpu in os.sched_getaffinity(0)}
        return {cpu: int(file.read_text()) for cpu, file in files.items()}
    except (OSError, ValueError):
        return {}

"""Timing that a drifting, shared machine treats fairly."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

_FEWEST_ROUNDS = 15


def median_seconds(
    engines: Mapping[str, Callable[[], object]],
    seconds: float,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Call the engines in turn, one call each, for about this long."""
    names = list(engines)
    for name in names * 3:
        engines[name]()
    times: dict[str, list[float]] = {name: [] for name in names}
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < _FEWEST_ROUNDS or time.perf_counter() < deadline:
        for name in names:
            start = clock()
            engines[name]()
            times[name].append(clock() - start)
        rounds += 1
    return {name: statistics.median(each) for name, each in times.items()}


def cpu_name() -> str:
    """The CPU's name, and on Linux its family and widest vector instructions."""
    if not (path := Path("/proc/cpuinfo")).exists():
        return platform.processor()
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", path.read_text(), re.MULTILINE))
    flags = fields.get("flags", "").split()
    sets = {"amx_int8": "AMX", "avx512_vnni": "AVX-512 VNNI", "avx512f": "AVX-512", "avx2": "AVX2"}
    widest = next((name for flag, name in sets.items() if flag in flags), platform.machine())
    family = f"family {fields.get('cpu family')}, model {fields.get('model')}"
    return f"{fields.get('model name', platform.machine())} ({family}, {widest})"

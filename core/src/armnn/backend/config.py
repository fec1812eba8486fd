"""The user's options that concern every backend."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

import attrs

_ROOT = Path("/")


def available_cpus() -> int:
    """How many CPUs this process may keep busy, by its affinity and its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([count or 1, *_cpu_quotas(_ROOT)])


@attrs.frozen(kw_only=True)
class GraphConfig:
    """The options of `load` that every backend is told."""

    threads: int = attrs.field(factory=available_cpus)
    fp16: bool = False
    fast_math: bool = False
    import_enabled: bool = False
    export_enabled: bool = False


@functools.cache
def _cpu_quotas(root: Path) -> list[int]:
    """The quota of each cgroup around this process that has one, rounded up to whole CPUs."""
    quotas = []
    for folder, files in _cgroups(root):
        with contextlib.suppress(OSError, ValueError):  # No quota: no file, "max" or -1.
            words = " ".join((folder / name).read_text() for name in files).split()
            quota, period = map(int, words)
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return quotas


def _cgroups(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """The folder of this process's cgroup and of each above it, with the files of its quota."""
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return
    for line in memberships:
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:  # Version 2.
                yield root / "sys/fs/cgroup" / folder, ["cpu.max"]
            elif "cpu" in controllers.split(","):
                yield root / "sys/fs/cgroup/cpu" / folder, ["cpu.cfs_quota_us", "cpu.cfs_period_us"]

"""The user's options that concern every backend."""

import os

import attrs


def available_cpus() -> int:
    """How many CPUs this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@attrs.frozen(kw_only=True)
class GraphConfig:
    threads: int = attrs.field(factory=available_cpus)
    fp16: bool = False
    fast_math: bool = False
    import_enabled: bool = False
    export_enabled: bool = False

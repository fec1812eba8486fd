"""Writing tokens into a cache of keys or values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from armnn_cpuacc.jit.kernel import kernel
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.kernels.copy import RunVariant, copy_run
from armnn_cpuacc.kernels.indices import read_index, report


class CacheParameters(NamedTuple):
    source: Word
    target: Word
    new: Word
    new_stride: Word
    starts: Word
    heads: Word
    capacity: Word
    tokens: Word
    run: Word  # The bytes of one head of one token.
    fault: Word


@kernel
def update_cache(v: RunVariant, p: CacheParameters, begin: int, end: int) -> None:
    """Units are the heads of each item. A position out of range is noted at `fault`."""
    head_bytes = p.capacity * p.run
    for unit in range(begin, end):
        item, head = unit // p.heads, unit % p.heads
        target, start = p.target + unit * head_bytes, read_index(p.starts, item, np.int32)
        if p.source != p.target:
            copy_run(v, p.source + unit * head_bytes, target, head_bytes)
        if start < 0 or start + p.tokens > p.capacity:
            report(p.fault, start if start < 0 else max(start, p.capacity))
            continue
        new = p.new + item * p.tokens * p.new_stride + head * p.run
        for token in range(p.tokens):
            copy_run(v, new + token * p.new_stride, target + (start + token) * p.run, p.run)

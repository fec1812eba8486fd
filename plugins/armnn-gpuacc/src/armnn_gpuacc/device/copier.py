"""Copying large arrays on several threads: one alone is many times slower than a card's bus."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from armnn.graph import Array

_Wait: TypeAlias = Callable[[int], None]
"""Returns when the bytes before this one can be read."""

_MOST_HELPERS = 3  # Each costs the caller time to wake.
_PART_BYTES = 768 * 2**10


class Copier:
    def __init__(self, threads: int) -> None:
        self._helpers = min(threads - 1, _MOST_HELPERS)
        self._pool = ThreadPoolExecutor(_MOST_HELPERS, "GpuAcc-copy")

    def start(self, target: Array, source: Array, await_source: _Wait | None = None) -> Copy:
        """Both are contiguous, and equally large."""
        copy = Copy(target, source, await_source)
        with suppress(RuntimeError):  # Python is ending, and starts no more threads.
            for _ in range(self._helpers):
                self._pool.submit(copy.take_parts)
        return copy

    def close(self) -> None:
        self._pool.shutdown(wait=False)


class Copy:
    """Threads take its parts in order. The caller does too, so it never waits for one to wake."""

    def __init__(self, target: Array, source: Array, await_source: _Wait | None) -> None:
        self._await_source = await_source
        self._target, self._source = (each.reshape(-1).view(np.uint8) for each in (target, source))
        self._locks = {start: threading.Lock() for start in range(0, target.nbytes, _PART_BYTES)}
        self._done: set[int] = set()

    def take_parts(self, end: float = math.inf) -> None:
        """Copy those before byte `end` that no other thread has taken."""
        for start, lock in self._locks.items():
            if start < end and not lock.locked():
                self._copy_part(start)

    def finish(self, end: float = math.inf) -> None:
        """Return once the bytes before `end` have been copied."""
        self.take_parts(end)
        for start in self._locks:
            if start < end:
                self._copy_part(start)

    def _copy_part(self, start: int) -> None:
        with self._locks[start]:
            if start not in self._done:
                part = slice(start, start + _PART_BYTES)
                if self._await_source:
                    self._await_source(part.stop)
                self._target[part] = self._source[part]
                self._done.add(start)

"""Copying large arrays on several threads: one alone is many times slower than a card's bus."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from armnn.graph import Array

_MOST_THREADS = 6


class Copier:
    def __init__(self, threads: int) -> None:
        self._threads = min(threads, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "GpuAcc-copy")

    def start(self, target: Array, source: Array) -> Callable[[], None]:
        """Both are contiguous, and alike. Gives the function that waits for the end."""
        shares = (np.array_split(each.reshape(-1), self._threads) for each in (target, source))
        try:
            copies = [self._pool.submit(np.copyto, *pair) for pair in zip(*shares, strict=True)]
        except RuntimeError:  # Python is ending, and starts no more threads.
            return lambda: np.copyto(target, source)

        def wait() -> None:
            for copy in copies:
                copy.result()

        return wait

    def copy(self, target: Array, source: Array) -> None:
        self.start(target, source)()

    def close(self) -> None:
        self._pool.shutdown(wait=False)

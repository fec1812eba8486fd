"""Holding NumPy's BLAS to a session's thread count."""

import contextlib
import functools
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from armnn.backend import ForkSafeLock

_CPUS = os.cpu_count() or 1  # BLAS starts no more threads than this, and heeds no quota.
_lock = ForkSafeLock()
_limits: list[int] = []  # Of the kernels running now. The setting is one for the whole process.
_originals: list[int] = []


def limit_threads(count: int) -> AbstractContextManager[None]:
    return contextlib.nullcontext() if count >= _CPUS else _limited(count)


@contextlib.contextmanager
def _limited(count: int) -> Iterator[None]:
    with _lock:
        if not _limits:
            _originals[:] = [library.num_threads for library in _libraries()]
        _limits.append(count)
        _apply()
    try:
        yield
    finally:
        with _lock:
            _limits.remove(count)
            _apply()


def _apply() -> None:
    for library, original in zip(_libraries(), _originals, strict=True):
        library.set_num_threads(min([original, *_limits]))


@functools.cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController  # Finding the libraries takes a while.

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)

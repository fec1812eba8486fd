"""The threads behind `run_async`."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from armnn._fork import ForkSafeLock, after_fork

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_Result = TypeVar("_Result")


class Background:
    """A pool of threads that start on demand. It also serves forked children and exit handlers."""

    def __init__(self, threads: int) -> None:
        self._threads, self._lock = threads, ForkSafeLock()
        self._executor: ThreadPoolExecutor | None = None
        after_fork(self._forget_threads)

    def submit(self, task: Callable[[], _Result]) -> Future[_Result]:
        from concurrent import futures  # Most programs never need it, and it is slow to import.

        if threading.main_thread().is_alive():
            with self._lock:
                if self._executor is None:
                    self._executor = futures.ThreadPoolExecutor(self._threads, "armnn")
            return self._executor.submit(task)
        # Python is exiting, and its executors take no more work.
        future: Future[_Result] = futures.Future()
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(wait=False)

    def _forget_threads(self) -> None:
        self._executor = None

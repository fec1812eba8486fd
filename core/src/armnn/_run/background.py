"""The threads behind `run_async`."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from armnn._fork import after_fork

_Result = TypeVar("_Result")


class Background:
    """A pool of threads that start on demand. It also serves forked children and exit handlers."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._open()
        after_fork(self._open)

    def submit(self, task: Callable[[], _Result]) -> Future[_Result]:
        if threading.main_thread().is_alive():
            return self._executor.submit(task)
        # Python is exiting, and its executors take no more work.
        future: Future[_Result] = Future()
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    def _open(self) -> None:
        self._executor = ThreadPoolExecutor(self._threads, "armnn")

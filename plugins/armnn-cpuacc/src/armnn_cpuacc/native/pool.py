"""The thread pool, and the function that runs a program on it."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from armnn.backend import ForkSafeLock
from armnn.backend.config import available_cpus
from armnn_cpuacc.jit import cache
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.native import loops, runner
from armnn_cpuacc.native.cores import Team, choose_team
from armnn_cpuacc.native.image import Image
from armnn_cpuacc.native.program import CACHE_LINE, aligned_zeros
from armnn_cpuacc.native.tables import Tables

_MOST_THREADS_PER_CORE = 4  # More only wait for each other.

_NativeFunction = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)

RUN_ALONE = Code(runner.run_alone.function, None, loops.JobParameters)
UPDATE = Code(loops.update_tables.function, None, loops.UpdateParameters)
RUN_TOGETHER = Code(runner.run_together.function, None, runner.PoolParameters)
WORK = Code(runner.work.function, None, runner.PoolParameters)
DISMISS = Code(runner.dismiss.function, None, runner.PoolParameters)

# CPython's own locks need no GIL, and exist wherever Python does.
_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_free_lock, _release_lock = (
    ctypes.PYFUNCTYPE(None, ctypes.c_void_p)((name, ctypes.pythonapi))
    for name in ("PyThread_free_lock", "PyThread_release_lock")
)
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)


class _Workers:
    """The threads of a pool in one process."""

    def __init__(self, team: Team) -> None:
        self.process, (threads, self._cpus) = os.getpid(), team
        self._state = aligned_zeros((runner.ASLEEP + threads * CACHE_LINE) // 8, np.int64)
        self._locks = np.array([_allocate_lock() for _ in range(threads)], np.int64)
        for lock in self._locks.tolist():
            _acquire_lock(lock, 1)
        functions = (_acquire_lock, _release_lock, ctypes.CDLL(None).sched_yield)
        parameters = runner.PoolParameters(
            threads,
            self._state.ctypes.data,
            self._locks.ctypes.data,
            *(ctypes.cast(function, ctypes.c_void_p).value for function in functions),
        )
        self._parameters: NDArray[np.int64] = np.array(parameters, np.int64)
        self.table = self._parameters.ctypes.data
        self._work, self._dismiss = map(_NativeFunction, cache.addresses([WORK, DISMISS]).values())
        self._threads = [
            threading.Thread(target=self._serve, args=(number,), name="CpuAcc", daemon=True)
            for number in range(1, threads)
        ]

    def start(self) -> None:
        """Start the threads. Runs make do with those that did start."""
        with contextlib.suppress(RuntimeError):  # Python is exiting, or the system has no more.
            for thread in self._threads:
                thread.start()

    def _serve(self, number: int) -> None:
        if self._cpus:
            with contextlib.suppress(OSError):  # They were taken from this process meanwhile.
                os.sched_setaffinity(0, self._cpus)
        self._work(self.table, number, 0)  # Meanwhile this frame keeps the tables alive.

    def stop(self) -> None:
        if self.process != os.getpid():
            return
        self._dismiss(self.table, 0, 0)  # A later run finds no help, and does all the work itself.
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def __del__(self, free_lock: Any = _free_lock) -> None:
        for lock in self._locks.tolist():
            free_lock(lock)


class ThreadPool:
    """Up to `threads` threads, the caller's among them. Workers start when a run needs them."""

    def __init__(self, threads: int) -> None:
        self._team = choose_team(min(threads, _MOST_THREADS_PER_CORE * available_cpus()))
        self.threads = self._team.threads
        self._workers: _Workers | None = None
        self._stop: Callable[[], object] = lambda: None
        self._lock = ForkSafeLock()

    def close(self) -> None:
        """End the workers. A later run starts new ones."""
        with self._lock:
            self._workers = None
            self._stop()

    def workers(self) -> _Workers:
        workers = self._workers
        if workers is None or workers.process != os.getpid():  # A forked child has no threads.
            with self._lock:
                if self._workers is workers:
                    self._workers = workers = _Workers(self._team)
                    self._stop = weakref.finalize(self, workers.stop)
                    workers.start()
            return self.workers()
        return workers


class NativeFunction:
    """Runs an image in one native call, without the GIL. One run at a time may use an instance.

    Call `update` after giving its `tables` other sizes or addresses, and before the first run.
    """

    def __init__(self, image: Image, pool: ThreadPool) -> None:
        runners = [RUN_ALONE, RUN_TOGETHER, WORK, DISMISS] if pool.threads > 1 else [RUN_ALONE]
        addresses = cache.addresses([*runners, UPDATE, *image.codes.values()])
        self.tables = Tables(image, pool.threads, addresses)
        tables = self.tables.words
        update = loops.UpdateParameters(
            tables.ctypes.data, tables.strides[0], image.steps.ctypes.data
        )
        self._update_parameters = np.array(update, np.int64)
        self.update = functools.partial(
            _NativeFunction(addresses[UPDATE]),
            self._update_parameters.ctypes.data,
            0,
            pool.threads,
        )
        self._pool = pool if image.is_parallel else None
        self._runner = _NativeFunction(addresses[RUN_TOGETHER if self._pool else RUN_ALONE])
        self._argument = tables.ctypes.data + 8 * image.entry
        if self._pool:
            self._counters = aligned_zeros(
                (image.call_count, pool.threads + 1, CACHE_LINE), np.uint8
            )
            record = (self._argument, tables.strides[0], self._counters.ctypes.data)
            self._record = np.array(record, np.int64)
            self._argument = self._record.ctypes.data

    def __call__(self) -> None:
        workers = self._pool.workers() if self._pool else None
        self._runner(workers.table if workers else 0, self._argument, 0)

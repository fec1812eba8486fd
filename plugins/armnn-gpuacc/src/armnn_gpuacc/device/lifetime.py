"""When the driver may be called: not in a forked child, nor by daemon threads at the very end."""

import atexit
import os
import sys
import threading
import time
import weakref
from contextlib import suppress
from types import FrameType
from typing import Protocol

import pyopencl as cl

from armnn.errors import BackendUnavailableError

_MOST_SECONDS_AT_EXIT = 30  # Enough for a program to build.


class _HasQueue(Protocol):
    queue: cl.CommandQueue


streams: weakref.WeakSet[_HasQueue] = weakref.WeakSet()
_process: int | None = None  # The one that first used the driver.
_last_thread: int | None = None  # The one that is ending Python.


def require_driver() -> None:
    """Call this before giving the driver work or waiting for it."""
    global _process
    if _process is None:
        _process = os.getpid()
        atexit.register(id, _Farewell())
    elif _process != os.getpid():  # The driver's threads are gone, so it would wait for ever.
        raise BackendUnavailableError(
            "OpenCL does not work in a process forked after its first use; "
            "start workers with multiprocessing's 'spawn' method"
        )
    if _last_thread and _last_thread != threading.get_ident():
        threading.Event().wait()


class _Farewell:
    """Brings daemon threads to a halt outside PyOpenCL, where Python's ending them would abort.

    `atexit` drops its handlers' arguments after the last handler, so all of those can still run.
    """

    def __del__(self) -> None:
        global _last_thread
        if _process != os.getpid():
            return
        _last_thread = threading.get_ident()
        deadline = time.monotonic() + _MOST_SECONDS_AT_EXIT
        _await_other_threads(deadline)
        for stream in list(streams):  # The driver's own threads must not meet its teardown.
            with suppress(cl.Error):
                stream.queue.finish()
        _await_other_threads(deadline)


def _await_other_threads(deadline: float) -> None:
    while time.monotonic() < deadline:
        frames = sys._current_frames()
        del frames[threading.get_ident()]
        if not any(map(_may_call_the_driver, frames.values())):
            return
        time.sleep(0.001)


def _may_call_the_driver(frame: FrameType) -> bool:
    """Of a thread's innermost frame. One that `require_driver` has halted is in `threading`."""
    return str(frame.f_globals.get("__name__")).startswith(("armnn_gpuacc", "pyopencl"))

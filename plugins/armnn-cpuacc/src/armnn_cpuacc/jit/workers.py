"""Compiling many kernels: on a thread of this process, and in more processes on the other cores.

The caller only waits. Ctrl-C strikes there, and never inside Numba, which would not recover.
"""

from __future__ import annotations

import gc
import os
import pickle
import pkgutil
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from armnn.backend import cache_folder
from armnn.backend.config import available_cpus
from armnn_cpuacc.jit.cache import llvm_lock
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.jit.target import Target

_KERNELS_FOR_A_PROCESS = 5  # Starting one takes about as long as compiling three.


class Job(NamedTuple):
    code: Code
    target: Target
    symbol: str


def compile_all(jobs: Sequence[Job]) -> Generator[tuple[Job, bytes], None, None]:
    """Yield each job with its object file, as it is finished."""
    if not threading.main_thread().is_alive():  # Python is exiting, and starts no threads.
        yield from zip(jobs, map(_compile_here, jobs), strict=True)
        return
    idle: SimpleQueue[Callable[[Job], bytes]] = SimpleQueue()

    def work(job: Job) -> tuple[Job, bytes]:
        compile_one = idle.get()
        try:
            return job, compile_one(job)
        finally:
            idle.put(compile_one)

    with ExitStack() as cleanup:
        idle.put(_compile_here)
        with suppress(OSError):  # The system has no more processes to give.
            for _ in range(_claim_cores(len(jobs) // _KERNELS_FOR_A_PROCESS, cleanup)):
                process = _CompilerProcess()
                cleanup.callback(process.close)
                idle.put(process.compile)
        threads = ThreadPoolExecutor(idle.qsize(), "CpuAcc-compile")
        cleanup.callback(threads.shutdown, wait=False, cancel_futures=True)
        for future in as_completed([threads.submit(work, job) for job in jobs]):
            yield future.result()


def _claim_cores(wanted: int, cleanup: ExitStack) -> int:
    """How many processes to start. Of programs that start together, only one gets any."""
    count = min(wanted, available_cpus() - 1)
    # In a frozen or embedding program, `sys.executable` would start that program again.
    if not count or not Path(sys.executable or "").name.startswith("python"):
        return 0
    import filelock

    try:
        cleanup.enter_context(filelock.FileLock(cache_folder() / "cpuacc.lock", blocking=False))
    except filelock.Timeout:
        return 0
    except (OSError, NotImplementedError):  # The cache is read-only, or has no locks.
        pass
    return count


def _compile_here(job: Job) -> bytes:
    with llvm_lock, _without_garbage_collection():
        from armnn_cpuacc.jit.compiler import compile_object  # Importing Numba takes a while.

        return compile_object(*job)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Compiling makes so many objects that searching them for cycles would add a twentieth."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _CompilerProcess:
    """Runs `_serve`. Whatever it fails at is compiled here, where an error can be seen."""

    def __init__(self) -> None:
        self._is_closed = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
        )

    def compile(self, job: Job) -> bytes:
        assert self._process.stdin and self._process.stdout
        function, rest = job.code.function, job.code[1:]
        # A kernel's name stands for its decorator's result, so pickle cannot find the function.
        name = f"{function.__module__}:{function.__qualname__}.function"
        try:
            self._process.stdin.write(pickle.dumps((name, rest, job.target, job.symbol)))
            self._process.stdin.flush()
            return bytes(pickle.load(self._process.stdout))
        except Exception:
            if self._is_closed:
                raise
            return _compile_here(job)

    def close(self) -> None:
        self._is_closed = True
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def _serve() -> None:
    """Answer jobs until the pipe closes."""
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    while True:
        name, rest, target, symbol = pickle.load(requests)
        code = Code(pkgutil.resolve_name(name), *rest)
        pickle.dump(_compile_here(Job(code, target, symbol)), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()

"""The native side of a run: stepping through a program's calls, alone or with workers.

A call's units are cut into chunks, and each thread has a home range of them. It claims those
first, so that from layer to layer it finds its rows in its own cache, and then helps the others.
A call ends when its chunks are done, not when every thread has arrived: a worker that wakes late
or loses its core holds nobody up unless it has claimed a chunk.
"""

from __future__ import annotations

from typing import NamedTuple

from armnn_cpuacc.jit.kernel import kernel, subroutine
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import entry, read, store
from armnn_cpuacc.native.loops import JobParameters, run_in_order
from armnn_cpuacc.native.primitives import (
    atomic_add,
    atomic_read,
    atomic_swap,
    flush_denormals,
    invoke,
    pause,
    set_float_mode,
)
from armnn_cpuacc.native.program import BEGIN, CACHE_LINE, CHUNKS, CODE, END, PARAMETERS

# The words of a run's record: the tables, the bytes in each, and the counters. Each call has a
# line of counters for every thread (its claimed chunks) and then one for its finished chunks.
TABLES, TABLE_BYTES, COUNTERS = range(3)

# Byte offsets in a pool's state, each on its own line. One flag for each worker follows ASLEEP.
TAKEN, EPOCH, RUN, INSIDE, CLOSED, ASLEEP = range(0, 6 * CACHE_LINE, CACHE_LINE)

_SPINS_BEFORE_YIELD = 2000
_SPINS_BEFORE_SLEEP = 10_000  # About 0.2 ms: enough to stay awake between back-to-back runs.


class PoolParameters(NamedTuple):
    threads: Word
    state: Word
    locks: Word  # One for each thread; a sleeping worker waits on its own.
    acquire: Word
    release: Word
    yield_core: Word


@kernel
def run_alone(_: None, _p: JobParameters, table: int, _unused: int) -> None:
    mode = flush_denormals()
    run_in_order(entry(table, 0))
    set_float_mode(mode)


@subroutine
def _wait_for(p: PoolParameters, address: int, value: int) -> None:
    spins = 0
    while atomic_read(address) != value:
        spins += 1
        if spins > _SPINS_BEFORE_YIELD:
            invoke(p.yield_core)
        pause()


@subroutine
def _take_part(p: PoolParameters, run: int, thread: int) -> None:
    calls = entry(entry(run, TABLES) + thread * entry(run, TABLE_BYTES), 0)
    counters = entry(run, COUNTERS)
    for position in range(1, entry(calls, 0) + 1):
        call = entry(calls, position)
        first, chunks = entry(call, BEGIN), entry(call, CHUNKS)
        units = entry(call, END) - first
        finished = counters + p.threads * CACHE_LINE
        # A call of one chunk is left to the thread that asked for the run.
        for turn in range(p.threads if chunks > 1 or thread == 0 else 0):
            if turn and atomic_read(finished) == chunks:
                break
            owner = (thread + turn) % p.threads
            claimed = counters + owner * CACHE_LINE
            start = (chunks * owner + p.threads - 1) // p.threads
            stop = (chunks * (owner + 1) + p.threads - 1) // p.threads
            done = 0
            while start + atomic_read(claimed) < stop:
                chunk = start + atomic_add(claimed, 1)
                if chunk < stop:
                    begin, end = units * chunk // chunks, units * (chunk + 1) // chunks
                    invoke(entry(call, CODE), entry(call, PARAMETERS), first + begin, first + end)
                    done += 1
            if done:
                atomic_add(finished, done)
        _wait_for(p, finished, chunks)
        counters = finished + CACHE_LINE


@subroutine
def _wake_children(p: PoolParameters, thread: int) -> None:
    """Wake two more workers. Each wake is a system call, so the threads share them as a tree."""
    for child in range(2 * thread + 1, min(2 * thread + 3, p.threads)):
        if atomic_swap(p.state + ASLEEP + child * CACHE_LINE, 0):
            invoke(p.release, entry(p.locks, child))


@kernel
def run_together(_: None, p: PoolParameters, run: int, _unused: int) -> None:
    """Make a run with the workers' help or, if another run has them, alone."""
    mode = flush_denormals()
    calls = entry(entry(run, TABLES), 0)
    if atomic_swap(p.state + TAKEN, 1):
        run_in_order(calls)
    else:
        for line in range(read(calls) * (p.threads + 1)):
            store(entry(run, COUNTERS) + line * CACHE_LINE, 0)
        atomic_swap(p.state + RUN, run)
        atomic_add(p.state + EPOCH, 1)
        _wake_children(p, 0)
        _take_part(p, run, 0)
        atomic_swap(p.state + RUN, 0)
        _wait_for(p, p.state + INSIDE, 0)
        atomic_swap(p.state + TAKEN, 0)
    set_float_mode(mode)


@kernel
def work(_: None, p: PoolParameters, thread: int, _unused: int) -> None:
    """A worker's life: join each run, spin briefly for the next, then sleep until woken."""
    flush_denormals()
    asleep = p.state + ASLEEP + thread * CACHE_LINE
    seen, spins = 0, 0
    while not atomic_read(p.state + CLOSED):
        epoch = atomic_read(p.state + EPOCH)
        if epoch != seen:
            seen, spins = epoch, 0
            _wake_children(p, thread)
            atomic_add(p.state + INSIDE, 1)
            run = atomic_read(p.state + RUN)
            if run:
                _take_part(p, run, thread)
            atomic_add(p.state + INSIDE, -1)
        elif spins < _SPINS_BEFORE_SLEEP:
            spins += 1
            pause()
        else:
            atomic_swap(asleep, 1)
            # If a run began meanwhile, stay awake, unless its waker has already released the lock.
            if atomic_read(p.state + EPOCH) == seen or not atomic_swap(asleep, 0):
                invoke(p.acquire, entry(p.locks, thread), 1)


@kernel
def dismiss(_: None, p: PoolParameters, _begin: int, _end: int) -> None:
    """End the workers. Only a sleeper's lock is held, so only those may be released."""
    atomic_swap(p.state + CLOSED, 1)
    atomic_add(p.state + EPOCH, 1)  # Stops a worker that is about to fall asleep.
    for thread in range(p.threads):
        _wake_children(p, thread)

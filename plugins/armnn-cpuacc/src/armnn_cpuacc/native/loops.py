"""Loops over calls, and the arithmetic that keeps a program's tables in step with its sizes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from armnn.sizes import StepKind, estimate, is_open, loop_index
from armnn_cpuacc.jit.kernel import Call, kernel, subroutine
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import entry, read, store
from armnn_cpuacc.native.primitives import invoke
from armnn_cpuacc.native.program import BEGIN, CODE, END, PARAMETERS, STEP_BYTES, Trips

_MOST_UNROLLED = 4096

_MULTIPLY_ADD, _FLOOR_DIVIDE, _MINIMUM, _ = map(int, StepKind)


class JobParameters(NamedTuple):
    jobs: Word


class LoopParameters(NamedTuple):
    trips: Word
    calls: Word


class UpdateParameters(NamedTuple):
    tables: Word
    table_bytes: Word
    steps: Word


def for_each(
    count: int, body: Callable[[int], Sequence[Call]], *, in_order: bool = False
) -> list[Call]:
    """Return the calls that make `body(0)`, `body(1)` and so on.

    Unless they must be `in_order`, threads share the trips, and one makes all the calls of a trip.
    A few fixed trips are unrolled. Otherwise the index is an open size, and nothing may branch on
    it: a call's parameters are worked out anew at each trip.
    """
    if is_open(count) or count > _MOST_UNROLLED:
        index = loop_index()
        calls = body(index)
        cycles = 0 if in_order else count * int(sum(estimate(call.cycles) for call in calls))
        parameters = LoopParameters(Trips(index), (len(calls), *calls))
        return [_run_trips(None, parameters, units=count, cycles=cycles)]
    jobs = [body(index) for index in range(count)]
    return [*itertools.chain(*jobs)] if in_order else [_in_parallel(jobs)]


def _in_parallel(jobs: Sequence[Sequence[Call]]) -> Call:
    """Return a call whose units are `jobs`. One thread makes all the calls of a job, in order."""
    cycles = sum(estimate(call.cycles) for job in jobs for call in job)
    parameters = JobParameters(tuple((len(job), *job) for job in jobs))
    return _run_jobs(None, parameters, units=len(jobs), cycles=cycles)


@subroutine
def run_in_order(calls: int) -> None:
    for position in range(1, entry(calls, 0) + 1):
        call = entry(calls, position)
        begin, end = read(call + 8 * BEGIN), read(call + 8 * END)  # A loop's steps change these.
        if begin < end:
            invoke(entry(call, CODE), entry(call, PARAMETERS), begin, end)


@subroutine
def _take_steps(table: int, steps: int) -> None:
    """`steps` is their number, and then the kind of each and the offsets of its four words."""
    for step in range(steps + 8, steps + 8 + STEP_BYTES * entry(steps, 0), STEP_BYTES):
        kind, a, b = entry(step, 0), read(table + entry(step, 2)), read(table + entry(step, 3))
        if kind == _MULTIPLY_ADD:
            result = a * b + read(table + entry(step, 4))
        elif kind == _FLOOR_DIVIDE:
            result = a // b if b else 0
        else:
            result = min(a, b) if kind == _MINIMUM else max(a, b)
        store(table + entry(step, 1), result)


@kernel
def update_tables(_: None, p: UpdateParameters, begin: int, end: int) -> None:
    """Units are the threads' tables."""
    for thread in range(begin, end):
        _take_steps(p.tables + thread * p.table_bytes, p.steps)


@kernel
def _run_jobs(_: None, p: JobParameters, begin: int, end: int) -> None:
    for job in range(begin, end):
        run_in_order(entry(p.jobs, job))


@kernel
def _run_trips(_: None, p: LoopParameters, begin: int, end: int) -> None:
    table, index, steps = entry(p.trips, 0), entry(p.trips, 1), entry(p.trips, 2)
    for trip in range(begin, end):
        store(index, trip)
        _take_steps(table, steps)
        run_in_order(p.calls)

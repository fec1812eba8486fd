"""Threads: the same bits at any count, no work when idle, and life after a fork."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import armnn
from armnn_cpuacc.native import cores
from support.cpuacc import build
from support.cpuacc.guarded import run_guarded

SHARED_OUT = """
    attention dense_depths dynamically_quantised_product gate_and_strides_in_strips
    integer_inverted_residual_in_strips inverted_residuals_in_strips reductions stem_in_strips
    winograd_small_tiles_and_blocks
"""


def workers():
    return {thread for thread in threading.enumerate() if thread.name == "CpuAcc"}


def cpu_ticks(thread):
    fields = Path(f"/proc/self/task/{thread.native_id}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


@pytest.fixture
def sketch():
    return build("inverted_residuals_in_strips")


@pytest.mark.parametrize("name", SHARED_OUT.split())
def test_any_number_of_threads_gives_the_same_bits(name):
    sketch = build(name)
    alone = run_guarded(sketch, sketch.feeds, threads=1)
    for threads in (2, 3, 7):
        np.testing.assert_equal(run_guarded(sketch, sketch.feeds, threads=threads), alone)


def test_workers_sleep_between_runs_and_end_with_the_session(sketch):
    others = workers()
    with armnn.load(sketch, ["CpuAcc"], threads=3) as session:
        session.run(sketch.feeds)
        time.sleep(0.1)
        before = {thread: cpu_ticks(thread) for thread in workers() - others}
        time.sleep(0.3)
        assert len(before) == 2
        assert {thread: cpu_ticks(thread) for thread in before} == before
    assert not workers() - others


def test_the_default_count_follows_the_affinity(sketch):
    allowed, others = os.sched_getaffinity(0), workers()
    try:
        for count in {1, min(len(allowed), 2)}:
            os.sched_setaffinity(0, sorted(allowed)[:count])
            with armnn.load(sketch, ["CpuAcc"]) as session:
                session.run(sketch.feeds)
                masks = [os.sched_getaffinity(each.native_id) for each in workers() - others]
            assert masks == [os.sched_getaffinity(0)] * (count - 1)
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.fixture
def pretend(monkeypatch, tmp_path):
    """Gives the process CPUs of these speeds, as Linux would report them."""

    def with_speeds(speeds):
        for cpu, speed in speeds.items():
            (tmp_path / f"cpu{cpu}").mkdir()
            (tmp_path / f"cpu{cpu}/cpu_capacity").write_text(f"{speed}\n")
        monkeypatch.setattr(cores, "_CPUS", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(speeds))

    return with_speeds


@pytest.mark.parametrize(
    ("speeds", "asked", "threads", "cpus"),
    [
        ([1024] * 4, 4, 4, []),
        ([1024] * 4, 7, 7, []),
        ([1024, 1024, 990, 990], 2, 2, []),
        ([414] * 4 + [1024] * 4, 8, 4, [4, 5, 6, 7]),
        ([414] * 4 + [1024] * 4, 2, 2, [4, 5, 6, 7]),
        ([250] * 4 + [760] * 3 + [1024], 8, 4, [4, 5, 6, 7]),
        ([1024] * 2 + [446] * 4, 6, 6, []),
        ([1024] * 2 + [446] * 4, 3, 2, [0, 1]),
    ],
)
def test_a_slow_core_is_used_only_if_it_cannot_delay_a_layer(pretend, speeds, asked, threads, cpus):
    pretend(dict(enumerate(speeds)))
    assert cores.choose_team(asked) == (threads, set(cpus))


def test_workers_stay_on_the_big_cores(pretend, sketch):
    affinity_of, others = os.sched_getaffinity, workers()
    real = max(affinity_of(0))
    pretend({real: 1024, 1000: 1024, 1001: 300, 1002: 300})  # Linux ignores those that it lacks.
    with armnn.load(sketch, ["CpuAcc"], threads=4) as session:
        session.run(sketch.feeds)
        (worker,) = workers() - others
        deadline = time.monotonic() + 10
        while affinity_of(worker.native_id) != {real} and time.monotonic() < deadline:
            time.sleep(0.01)
        assert affinity_of(worker.native_id) == {real}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_session_works_on_both_sides_of_a_fork(sketch):
    with armnn.load(sketch, ["CpuAcc"], threads=2) as session:
        expected = session.run(sketch.feeds)["y0"]
        if not (child := os.fork()):
            status = 1
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(60)
                is_right = np.array_equal(session.run(sketch.feeds)["y0"], expected)
                has_a_worker = len(workers()) == 1
                session.close()
                status = int(not (is_right and has_a_worker))
            finally:
                os._exit(status)
        np.testing.assert_array_equal(session.run(sketch.feeds)["y0"], expected)
        assert os.waitpid(child, 0)[1] == 0

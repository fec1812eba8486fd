"""The life of a process: forks and exits, each in a fresh interpreter."""

import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import atexit, os, signal, sys, threading, time
import numpy as np
import armnn

x = np.ones(2**18, np.float32)  # Enough for CpuAcc to share it out.
stateless = armnn.Network()
stateless.output("y", stateless.relu(stateless.input("x", None)))
stateful = armnn.Network()
total = stateful.variable(np.zeros_like(x))
added = stateful.add(total, stateful.input("x", x.shape))
stateful.assign(total, added)
stateful.output("y", added)

def first(results):
    print(results["y"][0], flush=True)

def in_a_child(session):
    if not os.fork():
        signal.alarm(30)
        first(session.run(x))
        first(session.run_async(x).result())
        session.close()
        os._exit(0)
    assert os.wait()[1] == 0

def stall(start, count=1):
    '''Leave threads stuck for ever, each where it calls the function that `start` is given.'''
    stuck = threading.Semaphore(0)
    def stick(*_):
        stuck.release()
        threading.Event().wait()
    for _ in range(count):
        threading.Thread(target=start, args=(stick,), daemon=True).start()
        stuck.acquire()
"""


def printed_by(code):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return [float(word) for word in done.stdout.split()]


def test_a_child_of_an_idle_parent_runs_in_the_background_too():
    assert printed_by("""
        session = armnn.load(stateless, ["CpuAcc"], threads=2)
        session.run_async(x).result()
        time.sleep(0.1)
        in_a_child(session)
    """) == [1, 1]


def test_a_child_runs_though_its_parent_was_running_as_often_as_it_may():
    assert printed_by("""
        session = armnn.load(stateless, ["CpuAcc"], threads=2)
        turns = max(2, armnn.backend.GraphConfig().threads)
        stall(lambda stick: session.run(x, on_layer=stick), turns)
        in_a_child(session)
    """) == [1, 1]


def test_a_child_goes_on_from_the_state_of_the_last_whole_run():
    assert printed_by("""
        session = armnn.load(stateful, ["CpuRef"])
        session.run(x)
        stall(lambda stick: session.run(x, on_layer=stick))
        in_a_child(session)
    """) == [2, 3]


def test_a_child_plans_though_its_parent_was_planning():
    assert printed_by("""
        from armnn_cpuref.backend import CpuRef
        session = armnn.load(stateless, ["CpuRef"])
        configure = CpuRef.configure_node
        def plan(stick):
            CpuRef.configure_node = stick
            session.run(x.reshape(2, -1))
        stall(plan)
        CpuRef.configure_node = configure
        in_a_child(session)
    """) == [1, 1]


@pytest.mark.parametrize("warm_up", ["", "session.run_async(x).result()"])
def test_exit_handlers_can_run_and_close_a_session(warm_up):
    assert printed_by(f"""
        @atexit.register
        def finish():
            first(session.run(x))
            first(session.run_async(x[:5]).result())
            session.close()
        session = armnn.load(stateless, ["CpuAcc"], threads=2)
        {warm_up}
    """) == [1, 1]


def test_gpuacc_works_for_a_user_whose_home_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # Unlike a folder's mode, this stops root too.
    monkeypatch.setenv("HOME", str(tmp_path / "file"))
    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert printed_by('first(armnn.load(stateless, ["GpuAcc"]).run(x))') == [1]


BUSY_ON_GPUACC = """
    session = armnn.load(stateless, ["GpuAcc"])
    session.run(x)
    def serve():
        while True:
            session.run(x)
    for _ in range(3):
        threading.Thread(target=serve, daemon=True).start()
    time.sleep(0.1)
"""


def test_gpuacc_serves_exit_handlers_and_then_lets_go_of_daemon_threads():
    handler = "    atexit.register(lambda: first(session.run(x[:5])))"
    assert printed_by(handler + BUSY_ON_GPUACC) == [1]


def test_a_child_cannot_use_gpuacc_but_is_told_so_and_can_close_and_exit():
    children = """
    for _ in range(5):
        if not os.fork():
            signal.alarm(30)
            for use in (
                lambda: session.run(x),
                lambda: session.run(x[:5]),
                lambda: armnn.load(stateless, ["GpuAcc"]),
            ):
                try:
                    use()
                except armnn.BackendUnavailableError as error:
                    print(int("'spawn'" in str(error)))
            session.close()
            sys.exit()
        assert os.wait()[1] == 0
    """
    assert printed_by(BUSY_ON_GPUACC + children) == [1] * 15

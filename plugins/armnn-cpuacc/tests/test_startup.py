"""The cache of compiled kernels, and the choice of instruction set, each in a fresh process."""

import os
import platform
import pty
import subprocess
import sys
import time

import pytest

from armnn_cpuacc.jit import workers
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.native import runner

PROGRAM = """
import sys
import numpy as np
import armnn

network = armnn.Network()
network.output("y", network.relu(network.input("x", (2,))))
with armnn.load(network, ["CpuAcc"], threads=1) as session:
    assert session.run(np.float32([-1, 2]))["y"].tolist() == [0, 2]
print("compiled" if "numba" in sys.modules else "cached", end="")
"""

INTERRUPTED = f"""
import atexit, os, signal, sys

def press(event, details):
    if event == "import" and details[0] == "numba.core.typing":
        os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(press)
try:
    exec({PROGRAM!r})
except KeyboardInterrupt:
    print("interrupted, ", end="")
"""


def start(cache, stderr=subprocess.PIPE, program=PROGRAM, **variables):
    environment = {**os.environ, "ARMNN_CACHE_DIR": str(cache), **variables}
    command = [sys.executable, "-c", program]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True
    )


def test_racing_processes_fill_the_cache_and_damage_is_mended(tmp_path):
    racers = [start(tmp_path) for _ in range(3)]
    outcomes = {racer.communicate() for racer in racers}
    assert ("compiled", "") in outcomes <= {("compiled", ""), ("cached", "")}
    assert start(tmp_path).communicate() == ("cached", "")
    first, second, *_ = (tmp_path / "cpuacc").iterdir()
    first.write_bytes(second.read_bytes())
    second.write_bytes(second.read_bytes()[:-9])
    assert start(tmp_path).communicate() == ("compiled", "")
    assert start(tmp_path).communicate() == ("cached", "")


def test_a_cache_that_cannot_be_written_costs_time_and_says_so_once(tmp_path):
    (tmp_path / "file").touch()  # Unlike a folder's mode, this stops root too.
    outcome, errors = start(tmp_path / "file" / "cache").communicate()
    assert (outcome, errors.count("cannot be written")) == ("compiled", 1)


def test_compiling_survives_ctrl_c_and_works_in_an_exit_handler(tmp_path):
    program = INTERRUPTED + f"atexit.register(exec, {PROGRAM!r}, {{}})"
    assert start(tmp_path, program=program).communicate() == ("interrupted, compiled", "")


def test_other_processes_share_the_compiling_and_their_failures_are_made_good(monkeypatch):
    codes = [Code(runner.run_alone.function, None, runner.JobParameters)] * 2
    codes.append(Code(runner.run_alone.function, lambda: "unfit to send", runner.JobParameters))
    jobs = [workers.Job(code, target(), f"kernel_{number}") for number, code in enumerate(codes)]
    monkeypatch.setattr(workers, "_claim_cores", lambda *_: 2)
    monkeypatch.setattr(workers, "_compile_here", lambda _: time.sleep(0.2) or b"here")
    objects = {job.symbol: data for job, data in workers.compile_all(jobs)}
    assert objects["kernel_0"] == objects["kernel_2"] == b"here"
    assert b"kernel_1" in objects["kernel_1"]


def test_compiling_shows_progress_on_a_terminal(tmp_path):
    screen, terminal = pty.openpty()
    assert start(tmp_path, terminal).communicate() == ("compiled", None)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert b"compiling kernel 2 of " in shown.read(4096)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86 CPU")
def test_an_instruction_set_can_be_asked_for_if_the_cpu_has_it(tmp_path):
    assert start(tmp_path, ARMNN_CPUACC_ISA="avx2").communicate() == ("compiled", "")
    _, error = start(tmp_path, ARMNN_CPUACC_ISA="neon").communicate()
    assert "ARMNN_CPUACC_ISA is 'neon', but this CPU has only" in error

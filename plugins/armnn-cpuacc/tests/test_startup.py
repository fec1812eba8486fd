"""The cache of compiled kernels, and the choice of instruction set, each in a fresh process."""

import os
import platform
import pty
import subprocess
import sys

import pytest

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


def start(cache, stderr=subprocess.PIPE, **variables):
    environment = {**os.environ, "ARMNN_CACHE_DIR": str(cache), **variables}
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True
    )


def test_racing_processes_fill_the_cache_and_damage_is_mended(tmp_path):
    racers = [start(tmp_path) for _ in range(3)]
    outcomes = {racer.communicate() for racer in racers}
    assert ("compiled", "") in outcomes <= {("compiled", ""), ("cached", "")}
    assert start(tmp_path).communicate() == ("cached", "")
    first, second = (tmp_path / "cpuacc").iterdir()
    first.write_bytes(second.read_bytes())
    second.write_bytes(second.read_bytes()[:-9])
    assert start(tmp_path).communicate() == ("compiled", "")
    assert start(tmp_path).communicate() == ("cached", "")


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()  # Unlike a folder's mode, this stops root too.
    assert start(tmp_path / "file" / "cache").communicate() == ("compiled", "")


def test_compiling_shows_progress_on_a_terminal(tmp_path):
    screen, terminal = pty.openpty()
    assert start(tmp_path, terminal).communicate() == ("compiled", None)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert b"compiling kernel 2 of 2" in shown.read(4096)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86 CPU")
def test_an_instruction_set_can_be_asked_for_if_the_cpu_has_it(tmp_path):
    assert start(tmp_path, ARMNN_CPUACC_ISA="avx2").communicate() == ("compiled", "")
    _, error = start(tmp_path, ARMNN_CPUACC_ISA="neon").communicate()
    assert "ARMNN_CPUACC_ISA is 'neon', but this CPU has only" in error

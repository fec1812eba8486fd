import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from armnn import load_compiled, save_network
from support.compiling import totals_network


@pytest.fixture
def model(armnn):
    save_network(totals_network(), "totals.armnn")
    return "totals.armnn"


def test_it_writes_a_library_and_its_header(armnn, model):
    words = "--output", "libt.so", "--name", "t", "--shape", "ids=[1, 2 .. 8:2]", "--threads", "1,3"
    report = armnn.json("compile", model, *words)
    assert report == {
        "library": "libt.so",
        "bytes": Path("libt.so").stat().st_size,
        "header": "t.h",
    }
    header = Path("t.h").read_text()
    assert 'Input 1: "weights", float32[1, 2..8:2, 1]' in header
    assert 'Axis 1 of "weights" must equal axis 1 of "ids"' in header
    assert "Threads: up to 3" in header
    with load_compiled("libt.so") as session:
        results = session.run({"ids": [[0, 1]], "weights": np.ones((1, 2, 1), np.float32)})
    assert results["total"].tolist() == [[5, 7, 9, 11]]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ([], "--shape ids=1,1..512"),
        (["--shape", "ids=1,1-8"], "ranges such as 1,1..512"),
        (["--shape", "ids=1,8..1"], "the least size must come first"),
        (["--shape", "ids=1,1..8:4"], "steps of 4 do not lead from 1 to 8"),
        (["--shape", "ids=1,1..8:0"], "steps of 0"),
        (["--shape", "1,4", "--threads", "many"], "--threads takes counts"),
    ],
)
def test_a_mistake_leaves_no_file(armnn, model, words, advice):
    assert advice in armnn.refusal("compile", model, "--output", "lib.so", *words)
    assert [path.name for path in Path().iterdir()] == [model]


def test_being_terminated_leaves_no_file(armnn, model, tmp_path, monkeypatch):
    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path / "cache"))  # So it has seconds of work.
    command = [armnn.script, "compile", model, "--output", "lib.so", "--shape", "ids=1,1..8"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(Path().glob(".armnn-*")):
            time.sleep(0.01)
        time.sleep(0.05)
        process.terminate()
        assert process.stderr.read() == b""
    assert process.returncode == 128 + signal.SIGTERM
    assert [path.name for path in Path().iterdir()] == [model]


def test_other_commands_take_no_ranges(armnn, model):
    assert "--shape takes sizes" in armnn.refusal("bench", model, "--shape", "ids=1,1..8")

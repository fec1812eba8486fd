"""`load_compiled`: as a session, with nothing but the core, and on files that are not libraries."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import armnn
from armnn import InvalidArgumentError, ModelFormatError
from support.compiling import TABLE, totals_network
from support.onnx_builder import OnnxGraph

FEEDS = {"ids": np.int64([[1, 2]]), "weights": np.ones((1, 2, 1), np.float32)}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("compiled") / "libtotals.so"
    armnn.compile_model(totals_network(), path, shapes={"ids": (1, range(1, 9))}, threads=(1, 2))
    return path


def test_it_is_used_as_a_session_is(library):
    with armnn.load_compiled(library, threads=2) as session:
        assert session.inputs["ids"] == armnn.TensorInfo((1, None), np.dtype(np.int64))
        assert session.outputs["total"].shape == (1, 4)
        assert session.run(FEEDS)["total"][0, 0] == 13
        out = {"rows": np.zeros((1, 2, 8), np.float32)[..., ::2], "total": np.zeros((1, 4), "f4")}
        reversed_ids = {"ids": FEEDS["ids"][:, ::-1], "weights": [[[1], [1]]]}
        assert session.run(reversed_ids, out)["rows"] is out["rows"]
        np.testing.assert_array_equal(out["rows"][0], TABLE[[2, 1]])
        with ThreadPoolExecutor(4) as threads:
            totals = {each["total"][0, 0] for each in threads.map(session.run, [FEEDS] * 50)}
        assert totals == set(range(37, 37 + 50 * 12, 12))
        session.reset_state()
        assert session.run(FEEDS)["total"][0, 0] == 13
    session.close()
    with pytest.raises(InvalidArgumentError, match="closed"):
        session.run(FEEDS)


def test_large_arrays_with_any_strides(tmp_path):
    network = armnn.Network()
    network.output("y", network.relu(network.input("x", (200, 200))))
    armnn.compile_model(network, tmp_path / "lib.so", threads=1)
    x = np.random.default_rng(0).standard_normal((200, 200), np.float32)
    with armnn.load_compiled(tmp_path / "lib.so") as session:
        for out in (None, np.empty_like(x), np.empty_like(x).T):
            y = session.run(x.T, out)["y"]
            np.testing.assert_array_equal(y, np.maximum(x.T, 0))
            assert out is None or y is out


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"ids": np.int64([[1, 10]])}, "Gather 'lookup': the index or value 10 is out of range"),
        ({"ids": np.int32([[1, 2]])}, "must be int64"),
        ({"ids": np.int64([[1] * 9])}, "is 9, but the library was compiled for 1 to 8"),
        ({"ids": np.int64([[1] * 3])}, "'weights' is 2, but must equal an earlier size"),
        ({"other": 1}, "no input 'other'"),
    ],
)
def test_a_bad_input_is_refused_and_loses_nothing(library, changes, words):
    with armnn.load_compiled(library) as session:
        session.run(FEEDS)
        with pytest.raises(InvalidArgumentError, match=words):
            session.run(FEEDS | changes)
        assert session.run(FEEDS)["total"][0, 0] == 25


def test_it_imports_no_plugin_no_planner_and_writes_nothing(library, tmp_path):
    program = (
        f"import armnn, sys; session = armnn.load_compiled({str(library)!r}, 2);"
        "print(session.run({'ids': [[3]], 'weights': [[[2]]]})['total'][0, 0], *sys.modules)"
    )
    command = [sys.executable, "-c", program]
    ended = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, check=True)
    total, *modules = ended.stdout.decode().split()
    assert total == "25.0"
    assert not [name for name in modules if name.startswith(("armnn_", "armnn._plan", "llvm"))]
    assert not list(tmp_path.iterdir())


def test_a_library_that_was_compiled_anew_is_not_mistaken_for_the_old(library, tmp_path):
    path = shutil.copy(library, tmp_path)
    network = armnn.Network()
    network.output("y", network.relu(network.input("x", (2,))))
    with armnn.load_compiled(path) as old:
        armnn.compile_model(network, path, threads=1)
        with armnn.load_compiled(path) as new:
            assert new.run([-1, 2])["y"].tolist() == [0, 2]
        assert old.run(FEEDS)["total"][0, 0] == 13


def test_a_library_may_be_overwritten_in_place_while_it_is_loaded(library, tmp_path):
    network = armnn.Network()
    network.output("y", network.relu(network.input("x", (2,))))
    armnn.compile_model(network, tmp_path / "live.so", threads=1)
    program = (
        "import armnn, shutil; old = armnn.load_compiled('live.so');"
        f"shutil.copyfile({str(library)!r}, 'live.so'); new = armnn.load_compiled('live.so');"
        "print(old.run([-1, 2])['y'], *new.inputs)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == "[0. 2.] ids weights\n"


def test_sessions_of_one_file_share_its_weights(library):
    first, second = (armnn.load_compiled(library) for _ in range(2))
    assert first._library is second._library


def test_a_fault_without_an_index_keeps_its_own_words(tmp_path):
    graph = OnnxGraph()
    quotient = graph.Div(graph.input((3,), np.int32), graph.feed(np.int32([1, 0, 1])))
    armnn.compile_model(graph.model(quotient).SerializeToString(), tmp_path / "lib.so", threads=1)
    with pytest.raises(InvalidArgumentError, match="by zero"):
        armnn.load_compiled(tmp_path / "lib.so").run(graph.feeds)


def test_other_files_are_told_apart(library, tmp_path):
    path, whole = tmp_path / "lib.so", library.read_bytes()
    with pytest.raises(InvalidArgumentError, match="No such file"):
        armnn.load_compiled(path)
    os.mkfifo(pipe := tmp_path / "pipe.so")
    for other in (pipe, tmp_path):
        with pytest.raises(InvalidArgumentError, match="not a file"):
            armnn.load_compiled(other)
    contents = {
        b"": "not a compiled library",
        b"!<arch>\n": "is a static library",
        whole[:30]: "is truncated",
        whole[: len(whole) // 2]: "is truncated",
    }
    for content, words in contents.items():
        path.write_bytes(content)
        with pytest.raises(ModelFormatError, match=words):
            armnn.load_compiled(path)
    with pytest.raises(ModelFormatError, match="load_compiled"):
        armnn.load(library)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("int x;", "a library that armnn did not compile"),
        ('char armnn_library_name[] = "m"; int m_interface_version() { return 2; }', "upgrade"),
    ],
)
def test_a_foreign_or_newer_library_is_refused(source, words, tmp_path):
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "lib.so"]
    subprocess.run(command, input=source.encode(), check=True)
    with pytest.raises(armnn.ArmnnError, match=words):
        armnn.load_compiled(tmp_path / "lib.so")

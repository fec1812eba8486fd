"""armnn batch, on this machine and on Ray."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pyarrow.parquet as pq
import pytest
from PIL import Image

from armnn import Session
from armnn_cli.dataset import worker
from support.cli import offline
from support.cli.models import HOSTILE, doubler, echo, formula

SUPPORT = Path(offline.__file__).parent
JOB = ("items", "--output", "results", "--backends", "CpuRef")


def make_items(count, size=3):
    """Gives what `doubler` makes of each."""
    Path("items").mkdir(exist_ok=True)
    for index in range(count):
        np.save(f"items/{index:04}.npy", np.full(size, index, np.float32))
    return {f"{index:04}.npy": [2 * index] * size for index in range(count)}


def results(column="y"):
    table = pq.read_table("results").to_pydict()
    assert len(set(table["path"])) == len(table["path"]), "an item is doubled"
    return dict(zip(table["path"], table[column], strict=True))


def failures():
    lines = Path("results/_failures.jsonl").read_text().splitlines()
    return {each["path"]: each["error"] for each in map(json.loads, lines)}


@pytest.fixture
def witnessed(armnn, install, monkeypatch):
    """The command line of a job that stops at a gate; see `witness.py`."""
    install("witness", (SUPPORT / "witness.py").read_text())
    monkeypatch.setenv("WITNESS_FOLDER", str(Path.cwd()))
    Path("gate").mkdir()
    return [armnn.script, "batch", doubler([1, 3]), "items", "-o", "results", "--backends=Witness"]


def test_photos_in_nested_folders_become_rows_with_labels(armnn):
    colors = {"a.PNG": "red", "été 2024/b c.png": "green", "été 2024/mer/d.bmp": "blue"}
    Path("items/été 2024/mer").mkdir(parents=True)
    for name, color in colors.items():
        Image.new("RGB", (20, 10), color).save(f"items/{name}")
    for clutter in (".DS_Store", "Thumbs.db"):
        Path("items", clutter).write_text("no photo")
    Path("items/loop").symlink_to(".")
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    model = formula(lambda graph, x: graph.ReduceMean(x, [2, 3], keepdims=0), x=[None, 3, 8, 8])
    report = armnn.json("batch", model, *JOB, "--labels", "labels.txt", "--std", 255)
    assert (report["items"], report["written"], report["failed"]) == (3, 3, 0)
    assert {name: top[0] for name, top in results("top_labels").items()} == colors
    assert (results()["a.PNG"], results("y.shape")["a.PNG"]) == ([1, 0, 0], [1, 3])


def test_a_bad_item_is_reported_and_the_rest_go_on(armnn):
    expected = make_items(12)
    Path("items/0003.npy").write_bytes(b"")
    np.save("items/0005.npy", np.ones(4, np.float32))
    Path("items/0007.npy").unlink()
    Path("items/0007.npy").symlink_to("gone")
    causes = {"0003.npy": "is empty", "0005.npy": "has shape [4]", "0007.npy": "No such file"}
    assert "Failed: 3." in armnn("batch", doubler(), *JOB)
    assert results() == {name: y for name, y in expected.items() if name not in causes}
    assert failures().keys() == causes.keys()
    for name, cause in causes.items():
        assert cause in failures()[name]
        assert f"skipped '{name}'" in armnn.err
    Path("items/0007.npy").unlink()
    make_items(12)
    report = armnn.json("batch", doubler(), *JOB)
    assert (report["already_done"], report["written"]) == (9, 3)
    assert (results(), failures()) == (expected, {})


def test_an_item_that_fails_in_the_model_spoils_no_other_of_its_batch(armnn):
    Path("items").mkdir()
    for index in (0, 1, 2, 7):
        np.save(f"items/{index}.npy", np.int64([index]))
    model = formula(lambda graph, x: graph.Gather([10.0, 11.0, 12.0], x), x=([None, 1], np.int64))
    armnn("batch", model, *JOB)
    assert results() == {"0.npy": [10], "1.npy": [11], "2.npy": [12]}
    assert list(failures()) == ["7.npy"]


def test_items_run_in_batches_while_the_next_ones_decode(armnn, monkeypatch):
    expected, sizes, decoded_ahead = make_items(12), [], threading.Event()
    read, run = worker.read_inputs, Session.run

    def watched_read(sources, *rest):
        if sources[0][1].name == "0007.npy":
            decoded_ahead.set()
        return read(sources, *rest)

    def watched_run(session, arrays):
        assert decoded_ahead.wait(60), "the second batch does not decode while the first runs"
        sizes.append(len(arrays["x"]))
        return run(session, arrays)

    monkeypatch.setattr(worker, "read_inputs", watched_read)
    monkeypatch.setattr(Session, "run", watched_run)
    armnn("batch", doubler(), *JOB, "--batch-size", 4)
    assert results() == expected
    assert sizes == [4, 4, 4]


def test_items_do_not_mix_in_a_model_whose_first_axis_is_no_batch(armnn):
    make_items(5)
    armnn("batch", formula(lambda graph, x: graph.CumSum(x, 0), x=[None, 3]), *JOB)
    assert results() == {f"{index:04}.npy": [index] * 3 for index in range(5)}


@pytest.mark.parametrize(("name", "column"), [(HOSTILE, HOSTILE), ("path", "path_")])
def test_hostile_names_stay_text_in_parquet(armnn, name, column):
    Path("items").mkdir()
    good, bad = "=1+1 \x1b[2J\n<b>.npy", "\x1b]0;title\x07\n.npy"
    for file in (good, os.fsdecode(b"caf\xe9.npy")):
        np.save(f"items/{file}", np.float32([1, 2, 3]))
    Path("items", bad).touch()
    armnn("batch", doubler(output=name), *JOB)
    assert results(column) == {good: [2, 4, 6], "/caf%E9.npy": [2, 4, 6]}
    assert list(failures()) == [bad]
    assert armnn.err.removesuffix("\n").isprintable()


def test_a_folder_takes_no_other_job(armnn):
    expected = make_items(2)
    armnn("batch", doubler(), *JOB)
    assert "another model" in armnn.refusal("batch", echo([1, 3]), *JOB)
    assert "another --mean or --std" in armnn.refusal("batch", doubler(), *JOB, "--mean", 1)
    halves = "--backend-option", "CpuAcc.fp16_arithmetic=true"
    assert "another fp16_arithmetic" in armnn.refusal("batch", doubler(), *JOB, *halves)
    assert "holds other files" in armnn.refusal("batch", doubler(), "items", "--output", ".")
    assert results() == expected
    Path("results/part-00000000.parquet").write_bytes(b"PAR1")
    assert "delete it, and its items will run again" in armnn.refusal("batch", doubler(), *JOB)


def test_a_job_tells_how_many_plans_it_needed_and_why(armnn):
    make_items(3)
    text = armnn("batch", doubler(), *JOB, "--batch-size", 2)
    assert "2 made" in text and "2: axis 0 of 'x' is 2" in text


def test_an_entry_that_cannot_be_read_is_one_bad_item(armnn, monkeypatch):
    expected = make_items(2)
    Path("items/circle.npy").symlink_to("circle.npy")
    Path("items/locked").mkdir()
    scandir = os.scandir  # A folder's mode would not stop root.
    monkeypatch.setattr(os, "scandir", lambda path: scandir(str(path).replace("locked", "gone")))
    armnn("batch", doubler(), *JOB)
    assert (results(), set(failures())) == (expected, {"circle.npy", "locked"})


def test_external_weights_belong_to_a_job_unless_an_earlier_release_began_it(armnn):
    def with_weights(value):
        model = onnx.load(formula(lambda g, x: g.Mul(x, np.full(3, value, "f")), x=[None, 3]))
        Path("weights").unlink(missing_ok=True)
        onnx.save(model, "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
        return "m.onnx"

    make_items(1)
    armnn("batch", with_weights(2), *JOB)
    assert "external weights" in armnn.refusal("batch", with_weights(3), *JOB)
    settings = json.loads((manifest := Path("results/_job.json")).read_text())
    added = ("set of external weights", "--fit", "--bgr")
    manifest.write_text(json.dumps({k: v for k, v in settings.items() if k not in added}))
    expected = make_items(2)
    assert armnn.json("batch", with_weights(2), *JOB)["already_done"] == 1
    assert results() == expected
    assert "external weights" in armnn.refusal("batch", with_weights(3), *JOB)


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        ("a b c d e f", None),
        ("0 1 2 3 4 10", None),
        ("0 1 2 3 4 5", "u v w x y z"),
        ("Sea_Lion n02 kite crane val/ox yak", "sea_lion n02 kite,hawk crane ox yak"),
    ],
)
def test_accuracy_counts_the_whole_job_where_folders_name_classes(armnn, folders, labels):
    words = ["batch", doubler([None, 6]), *JOB, "--accuracy"]
    if labels:
        Path("labels.txt").write_text(labels.replace(" ", "\n"))
        words += ["--labels", "labels.txt"]
    for folder in folders.split():
        Path("items", folder).mkdir(parents=True)
    np.save("items/loose.npy", np.ones(6))
    for folder in folders.split():  # Each run resumes the job, and the first class always wins.
        np.save(f"items/{folder}/x.npy", -np.arange(6.0))
        report = armnn.json(*words)
    assert report["accuracy"] == {"items": 6, "unknown": 1, "top_1": 1 / 6, "top_5": 5 / 6}
    assert "top-1 16.7%, top-5 83.3%" in armnn(*words)


def test_accuracy_is_refused_at_once_if_no_folder_names_a_class(armnn):
    make_items(1)
    Path("labels.txt").write_text("a\nb\nc")
    assert "folder for each class" in armnn.refusal("batch", doubler(), *JOB, "--accuracy")
    words = "batch", doubler(), *JOB, "--accuracy", "--labels", "labels.txt"
    assert "named after a label" in armnn.refusal(*words)


def test_a_terminal_shows_a_progress_bar(armnn, monkeypatch):
    make_items(12)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    armnn.json("batch", doubler(), *JOB)
    assert "12/12" in armnn.err


def test_a_killed_job_resumes_with_nothing_lost_or_doubled(armnn, witnessed):
    expected = make_items(100)
    with subprocess.Popen(witnessed) as job:
        try:
            while not any(Path("gate").iterdir()):
                assert job.poll() is None
                time.sleep(0.02)
            assert "another job is writing" in armnn.refusal("batch", doubler([1, 3]), *JOB)
        finally:
            job.kill()
    Path("results/.unfinished").write_bytes(b"PAR1 as if killed in mid-write")
    kept = len(results())
    assert 0 < kept < 30
    report = armnn.json("batch", doubler([1, 3]), *JOB)
    assert (report["already_done"], report["written"]) == (kept, 100 - kept)
    assert results() == expected


def test_memory_stays_flat_at_ten_times_the_items(armnn):
    size = 2**16  # The larger job reads 500 MiB, and makes as much.
    np.save("item.npy", np.ones(size, np.float32))
    code = "from armnn_cli.main import main; main(); print(open('/proc/self/status').read())"

    def peak_mib(count):
        (folder := Path(f"items{count}")).mkdir()
        for index in range(count):
            (folder / f"{index}.npy").hardlink_to("item.npy")
        words = "batch", doubler([None, size]), folder, "-o", f"out{count}", "--backends=CpuRef"
        text = subprocess.check_output([sys.executable, "-c", code, *words], text=True)
        assert f"Wrote {count} of" in text
        return int(re.search(r"VmHWM:\s*(\d+)", text)[1]) / 1024

    assert peak_mib(2000) < peak_mib(200) + 50


@pytest.fixture
def on_ray(monkeypatch):
    """Runs a command with loopback as its only network. Ray never starts outside that."""
    pytest.importorskip("ray")
    if not offline.prefix():
        pytest.skip("this system forbids the loopback-only network namespace that Ray must run in")
    with tempfile.TemporaryDirectory() as folder:  # The paths of Ray's sockets must be short.
        for name in ("HOME", "RAY_TMPDIR"):
            monkeypatch.setenv(name, folder)

        def run(*command, status=0):
            done = subprocess.run([*offline.prefix(), *command], capture_output=True, text=True)
            assert done.returncode != offline.SOUGHT_ANOTHER_HOST
            assert done.returncode == status, done.stderr
            return done.stderr if status else json.loads(done.stdout)

        yield run


def test_ray_starts_embedded_and_resumes_a_local_job(armnn, on_ray):
    make_items(5)
    armnn("batch", doubler(), *JOB)
    expected = make_items(40)
    Path("items/bad.npy").touch()
    words = "--ray", "local", "--workers", "1", "--json"
    report = on_ray(armnn.script, "batch", doubler(), *JOB, *words)
    assert (report["already_done"], report["written"], report["failed"]) == (5, 35, 1)
    assert (results(), list(failures())) == (expected, ["bad.npy"])


def test_an_address_with_no_cluster_is_refused_at_once(armnn, on_ray):
    make_items(1)
    message = on_ray(armnn.script, "batch", doubler(), *JOB, "--ray", "127.0.0.1:6379", status=2)
    assert "cannot join Ray at 127.0.0.1:6379" in message
    assert "Connection refused" in message


def test_a_two_node_cluster_finishes_though_a_worker_is_killed(witnessed, on_ray):
    expected = make_items(320)
    report = on_ray(sys.executable, SUPPORT / "two_nodes.py", *witnessed, "--json")
    assert (report["written"], results()) == (320, expected)
    _, *loads = map(str.split, Path("loads").read_text().splitlines())  # The first is the job's.
    assert set(Counter(process for process, _ in loads).values()) == {1}, "one session a worker"
    assert len({node for _, node in loads}) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("absent -o results", "absent is not a folder"),
        ("empty -o results", "empty holds no files"),
        ("items -o formula.onnx", "formula.onnx is a file"),
        ("items -o results --workers 2", "add --ray"),
    ],
)
def test_a_mistake_gets_one_plain_message(armnn, words, cause):
    make_items(1)
    Path("empty").mkdir()
    assert cause in armnn.refusal("batch", doubler(), *words.split(), "--backends", "CpuRef")

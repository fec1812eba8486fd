"""armnn run and bench, and what all the commands have in common."""

import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub.errors import EntryNotFoundError

from support.cli.models import HOSTILE, SPELT_OUT, convnet, doubler, echo, formula, save
from support.tflite_builder import Model

REFERENCE = ("--backends", "CpuRef")
MODEL_COMMANDS = {
    "run": ("--input", "items/x.npy"),
    "batch": ("items", "--output", "results"),
    "inspect": (),
    "bench": ("--runs", 1),
    "profile": ("--runs", 1),
    "compare": (),
}
every_model_command = pytest.mark.parametrize("command", MODEL_COMMANDS)


@pytest.fixture
def item(armnn):
    Path("items").mkdir()
    np.save("items/x.npy", np.ones((1, 3, 16, 16), np.float32))


@pytest.fixture
def difference(armnn):
    np.save("5.npy", np.float32([5, 5]))
    np.save("2.npy", np.float32([2, 1]))
    return formula(lambda graph, a, b: graph.Sub(a, b), a=[2], b=[2])


def test_mobilenet_names_the_cat_with_every_node_on_cpuacc(armnn, corpus):
    files = "--input", corpus / "chelsea.png", "--labels", corpus / "imagenet_labels.txt"
    model = corpus / "mobilenet_v2_224_f32.tflite"
    _, *top, _, placed = armnn("run", model, *files, "--mean", 127.5, "--std", 127.5).splitlines()
    assert len(top) == 5
    assert top[0].endswith("Egyptian cat")
    assert placed.endswith(" nodes on CpuAcc.")
    assert "," not in placed


@pytest.mark.parametrize(
    ("model", "scaling"),
    [
        ("mobilenet_v1_075_192_uint8.tflite", ""),
        ("resnet18.onnx", "--mean 0.485,0.456,0.406 --std 0.229 0.224 0.225"),
    ],
)
def test_quantised_and_channels_first_models_name_the_cat(armnn, corpus, model, scaling):
    files = "--input", corpus / "chelsea.png", "--labels", corpus / "imagenet_labels.txt"
    (top,) = armnn.json("run", corpus / model, *REFERENCE, *files, *scaling.split())["top"]
    assert top[0]["label"] in ("Egyptian cat", "tabby, tabby cat", "tiger cat")


@pytest.mark.parametrize(
    "words",
    [
        "5.npy 2.npy",
        "5.npy --input 2.npy",
        "b=2.npy a=5.npy",
        "b=2.npy 5.npy",
        "named.npz",
        "positional.npz",
    ],
)
def test_files_find_their_inputs(armnn, difference, words):
    np.savez("named.npz", b=np.load("2.npy"), a=np.load("5.npy"))
    np.savez_compressed("positional.npz", np.load("5.npy"), np.load("2.npy"))
    assert armnn.result(difference, *words.split()).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-i 5.npy", "nothing is given for 'b': the model takes 'a' float32[2], 'b' float32[2]"),
        ("-i 5.npy 2.npy 2.npy", "use `armnn batch`"),
        ("-i c=5.npy", "is for the input 'c'"),
        ("-i a=5.npy a=2.npy", "given twice"),
        ("-i absent.npy", "absent.npy: No such file"),
        ("-i .", "is a folder; name a file, or run it with `armnn batch`"),
        ("5.npy", "'5.npy' belongs to no option; give input files after --input"),
        ("-i 5.npy 2.npy -o 2.npy", "already uses 2.npy"),
        ("-i 5.npy 2.npy -o absent/y.npz", "make its folder first"),
        ("--backends Quantum", "Quantum"),
        ("--threads 0", "threads"),
        ("--threads many", "--threads"),
        ("--shape two", "--shape takes sizes"),
        ("--limit tensor_bytes=4", "--limit NAME=NUMBER"),
        ("--backend-option fast", "a name, then = and a value"),
        ("-i 5.npy 2.npy --std 0", "--std must be above 0"),
        ("--colour", "--colour"),
    ],
)
def test_a_mistake_gets_one_plain_message(armnn, difference, words, cause):
    assert cause in armnn.refusal("run", difference, *REFERENCE, *words.split())


@pytest.mark.parametrize("name", ["y", "file", "allow_pickle", "a/b:0", "../../y"])
def test_outputs_are_saved_by_name(armnn, name):
    np.save("x.npy", np.float32([[1, 2, 3]]))
    text = armnn("run", doubler(output=name), *REFERENCE, "-i", "x.npy", "-o", "résultat 1.npz")
    assert text.startswith(f"{name}  float32[1,3]  2.0 4.0 6.0\n")
    with np.load("résultat 1.npz") as saved:
        assert {key: array.tolist() for key, array in saved.items()} == {name: [[2, 4, 6]]}


@pytest.mark.parametrize(("name", "warns"), [("y.npz", False), ("y.npy", True), ("y.json", True)])
def test_an_output_file_whose_name_misleads_brings_a_warning(armnn, difference, name, warns):
    armnn("run", difference, *REFERENCE, "-i", "5.npy", "2.npy", "-o", name)
    assert zipfile.is_zipfile(name)
    assert ("is in NumPy's .npz format" in armnn.err) == warns


def test_json_spells_out_what_is_no_number(armnn):
    np.save("x.npy", np.float32([[np.nan, np.inf, -np.inf]]))
    report = armnn.json("run", doubler(), *REFERENCE, "-i", "x.npy")
    assert report["outputs"]["y"]["values"] == [["NaN", "Infinity", "-Infinity"]]


@pytest.mark.parametrize(
    "saved",
    [
        lambda x: x.astype(">f4"),
        lambda x: x.astype(np.float64),
        lambda x: np.asfortranarray(x),
        lambda x: x[0],
    ],
    ids=["big-endian", "float64", "Fortran order", "no batch axis"],
)
def test_u10_an_array_is_read_however_it_was_saved(armnn, saved):
    x = np.arange(6, dtype=np.float32).reshape(1, 2, 3)
    np.save("x.npy", saved(x))
    np.testing.assert_array_equal(armnn.result(echo(x.shape), "x.npy"), x, strict=True)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.int8([1, 2, 3]), "has shape [3], but the input takes [2]"),
        (np.int64([1, 300]), "holds int64 values, which do not fit"),
        (np.float32([0.5, 1]), "quantise them"),
        (np.array(["1", "2"]), "holds <U1 values"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(armnn, array, cause):
    np.save("x.npy", array)
    assert cause in armnn.refusal("run", echo([2], "int8", 0.5), *REFERENCE, "-i", "x.npy")


@pytest.mark.parametrize(("kept", "cause"), [(0, "is empty"), (20, "damaged"), (-4, "damaged")])
def test_a_cut_array_is_refused(armnn, difference, kept, cause):
    Path("2.npy").write_bytes(Path("2.npy").read_bytes()[:kept])
    assert cause in armnn.refusal("run", difference, *REFERENCE, "-i", "5.npy", "2.npy")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.parametrize("name", ["objects.npy", "objects.npz", "x.pt", "0.npy", "2.npy", "5.txt"])
def test_nothing_is_unpickled(armnn, name):
    Path("items").mkdir()
    np.save("items/objects.npy", np.array([Trap()]))
    np.savez("items/objects.npz", x=np.array([Trap()]))
    with zipfile.ZipFile("items/x.pt", "w") as archive:
        archive.writestr("x/data.pkl", pickle.dumps(Trap()))
    for file in ("0.npy", "2.npy", "5.txt"):
        Path("items", file).write_bytes(pickle.dumps(Trap(), int(file[0])))
    path = Path("items", name)
    assert name in armnn.refusal("run", doubler(), *REFERENCE, "-i", path)
    assert name in armnn.refusal("run", path)
    assert "every item failed" in armnn.refusal("batch", doubler(), "items", "-o", "results")
    assert not Path("sprung").exists()
    pickle.loads(Path("items/0.npy").read_bytes())
    assert Path("sprung").exists()


@every_model_command
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "LFS"),
        (lambda _: b"<!DOCTYPE html><html><body>Sign in</body></html>", "HTML"),
        (lambda _: b"", "empty"),
        (lambda good: good[: len(good) // 2], ""),
    ],
    ids=["LFS pointer", "web page", "empty", "half"],
)
def test_u11_a_file_that_is_no_model_gets_one_short_line(armnn, item, command, content, cause):
    Path("my model.onnx").write_bytes(content(Path(convnet()).read_bytes()))
    (line,) = armnn.refusal(command, "my model.onnx", *MODEL_COMMANDS[command]).splitlines()
    assert "my model.onnx" in line
    assert cause in line


def test_u8_one_error_names_every_unsupported_operator(armnn):
    model = Model()
    model.output(model.apply("Frobnicate", model.apply(HOSTILE, model.input([2]))))
    message = armnn.refusal("inspect", save(model, "custom.tflite"))
    assert "Frobnicate" in message
    assert "<script>alert(1)" in message
    assert message.replace("\n", "").isprintable()


def test_u6_open_sizes_are_asked_for_by_name(armnn):
    model = doubler(["batch", "length"])
    assert "--shape x=SIZES" in armnn.refusal("bench", model, *REFERENCE)
    for shape in ("3,8", "x=3x8", "[3, 8]"):
        report = armnn.json("bench", model, *REFERENCE, "--runs", 1, "--shape", shape)
        assert report["inputs"] == {"x": [3, 8]}


def test_all_open_sizes_are_asked_for_at_once(armnn):
    model = formula(lambda graph, a, b: graph.Add(a, b), a=[1, "n"], b=[1, "n"])
    assert "--shape a=SIZES b=SIZES" in armnn.refusal("bench", model, *REFERENCE)
    armnn("bench", model, *REFERENCE, "--runs", 1, "--shape", "a=1,3", "b=1,3")


def test_bench_reports_times_placement_and_memory(armnn):
    report = armnn.json("bench", convnet(), *REFERENCE, "--runs", 7)
    assert report["runs"] == 7
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"] <= report["max_ms"]
    assert list(report["placement"]) == ["CpuRef"]
    assert report["memory"]["arena_bytes"] >= report["memory"]["lower_bound_bytes"] > 0
    assert "over 5 runs" in armnn("bench", convnet(), *REFERENCE, "--seconds", 0)


@pytest.mark.parametrize("command", [*MODEL_COMMANDS, "backends"])
def test_help_explains_every_command(armnn, command):
    assert f"\n  {command} " in armnn()
    text = armnn(command, "--help")
    assert "--json" in text
    if command in MODEL_COMMANDS:
        assert "hf://OWNER/REPO" in text
        assert f"\n  armnn {command} " in text  # An example.


@pytest.fixture
def hub(armnn, monkeypatch):
    """Stands in for the Hub's client, with one file. Gives the list of requests."""
    requests = []

    def download(repo, file, repo_type, revision):
        requests.append((repo, revision, file))
        if file != "onnx/model.onnx":
            raise EntryNotFoundError("404: no such entry")
        return convnet()

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return requests


@every_model_command
def test_every_command_takes_a_model_from_the_hub_and_prints_json(armnn, item, hub, command):
    address = "hf://owner/repo@v2/onnx/model.onnx"
    assert armnn.json(command, address, *MODEL_COMMANDS[command], *REFERENCE)
    assert set(hub) == {("owner/repo", "v2", "onnx/model.onnx")}


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("hf://owner/repo", "names no file"),
        ("hf://a/b/c.onnx", "(404: no"),
        ("https://huggingface.co/a/b/blob/main/c.onnx", "write hf://OWNER/REPO/PATH"),
    ],
)
def test_a_wrong_hub_address_is_explained(armnn, hub, address, cause):
    assert cause in armnn.refusal("inspect", address)


@pytest.mark.parametrize("command", ["run", "inspect", "bench", "profile", "compare"])
def test_hostile_names_stay_text_in_the_terminal(armnn, item, command):
    text = armnn(command, convnet(HOSTILE[-20:]), *MODEL_COMMANDS[command], *REFERENCE)
    assert SPELT_OUT[-24:] in text  # Its control characters, in a name that tables show whole.
    assert text.replace("\n", "").isprintable()


def test_the_installed_script_exits_with_0_or_2(armnn, difference):
    command = [armnn.script, "run", difference, *REFERENCE, "--input", "5.npy"]
    good = subprocess.run([*command, "2.npy"], capture_output=True, text=True)
    assert (good.returncode, good.stderr) == (0, "")
    assert "3.0 4.0" in good.stdout
    bad = subprocess.run(command, capture_output=True, text=True)
    assert (bad.returncode, bad.stdout, bad.stderr.count("\n")) == (2, "", 1)


def test_starting_imports_nothing_heavy():
    code = "import sys, armnn_cli.main; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"huggingface_hub", "numba", "onnx", "pyarrow", "pyopencl", "ray"}

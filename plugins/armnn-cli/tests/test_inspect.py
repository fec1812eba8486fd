"""armnn inspect, and its dot output as Graphviz reads it."""

import itertools
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from support.cli.models import HOSTILE, SPELT_OUT, convnet, doubler, echo, formula

REFERENCE = ("--backends", "CpuRef")
MIXED = ("--backends", "Picky,CpuRef")
PICKY = """
from support.networks import host_backend, plugin

ARMNN_CONTRACT = 1
armnn_backends = plugin(backends=[host_backend("Picky", "Conv2d")]).armnn_backends
"""
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def graphviz(form):
    done = subprocess.run(["dot", f"-T{form}", "graph.dot"], capture_output=True, check=True)
    assert done.stderr == b""
    return done.stdout


def test_it_shows_ports_operations_weights_and_work(armnn):
    report = armnn.json("inspect", convnet(), *REFERENCE)
    plain = {"dtype": "float32", "quantization": None}
    assert report["inputs"] == {"x": plain | {"shape": [1, 3, 16, 16]}}
    assert report["outputs"] == {"y": plain | {"shape": [1, 4]}}
    assert report["operations"]["Conv2d"] == 2
    filters, biases = 8 * 27 + 4 * 8, 8 + 4
    assert report["weights"]["bytes"] == 4 * (filters + biases)
    assert report["flops"] == 2 * 16 * 16 * filters


def test_products_of_bytes_count_as_work(armnn):
    weights = np.ones((4, 3, 1, 1), np.int8)
    model = formula(lambda graph, x: graph.ConvInteger(x, weights), x=([1, 3, 5, 5], np.uint8))
    report = armnn.json("inspect", model, "--backends", "CpuAcc")
    assert "IntegerConv2d" in report["operations"]
    assert report["flops"] == 2 * 5 * 5 * weights.size


@pytest.mark.parametrize(
    "words", ["run -o", "inspect --dot", "profile --html", "profile --trace", "compile -o"]
)
def test_no_command_overwrites_external_weights(armnn, words):
    external = {"save_as_external_data": True, "location": "weights.a", "size_threshold": 0}
    onnx.save(onnx.load(convnet()), "model.onnx", **external)
    command, flag = words.split()
    assert "already uses weights.a" in armnn.refusal(command, "model.onnx", flag, "weights.a")


def test_it_shows_quantisation(armnn):
    model = echo([1, 2], "int8", 0.25, -3)
    assert "int8[1,2]  scale 0.25, zero point -3  x" in armnn("inspect", model, *REFERENCE)
    found = armnn.json("inspect", model, *REFERENCE)["inputs"]["x"]["quantization"]
    assert (found["scales"], found["zero_points"]) == ([0.25], [-3])


def test_it_shows_where_each_node_runs_and_why(armnn, install):
    install("picky", PICKY)
    nodes = {node["name"]: node for node in armnn.json("inspect", convnet(), *MIXED)["nodes"]}
    assert (nodes["second"]["backend"], nodes["second"]["reason"]) == ("Picky", "")
    assert nodes["wave"]["backend"] == "CpuRef"
    assert "not on my list" in nodes["wave"]["reason"]
    assert "not on my list" in armnn("inspect", convnet(), *MIXED)


def test_open_sizes_follow_the_shape_or_the_data(armnn):
    model = doubler(["batch", "length"])
    np.save("x.npy", np.ones((2, 5), np.float32))
    assert armnn("inspect", model, *REFERENCE).count("float32[batch,length]") == 2
    for words in (["--shape", "2,5"], ["--input", "x.npy"]):
        (node,) = armnn.json("inspect", model, *REFERENCE, *words)["nodes"]
        assert node["outputs"][0]["shape"] == [2, 5]


def test_a_size_that_follows_from_others_is_shown_as_its_formula(armnn):
    model = formula(lambda graph, x: graph.Concat(x, x, axis=1), x=[None, "length"])
    assert "float32[x[0],2 * length]" in armnn("inspect", model, *REFERENCE)


def test_a_backend_that_takes_no_open_sizes_is_shown_with_a_batch_of_one(armnn, install):
    install("picky", PICKY.replace("Conv2d", "Concat"))
    model = formula(lambda graph, x: graph.Concat(x, x, axis=1), x=[None, 3])
    (node,) = armnn.json("inspect", model, *MIXED)["nodes"]
    assert (node["backend"], node["outputs"][0]["shape"]) == ("Picky", [1, 6])


def test_a_model_that_starts_with_a_branch_asks_for_data(armnn, corpus):
    model, data = corpus / "silero_vad.onnx", corpus / "silero_vad.inputs.npz"
    assert "Give --input" in armnn("inspect", model, *REFERENCE)
    assert armnn.json("inspect", model, *REFERENCE, "--input", data)["operations"]["Conv2d"]


@needs_graphviz
def test_graphviz_finds_the_placed_graph(armnn, install):
    install("picky", PICKY)
    nodes = armnn.json("inspect", convnet(), *MIXED, "--dot", "graph.dot")["nodes"]
    graph = json.loads(graphviz("json"))
    shapes = graph["objects"]
    following = {shapes[e["tail"]]["label"]: shapes[e["head"]]["label"] for e in graph["edges"]}
    chain = ["x", *(f"{n['op']} on {n['backend']}\\n{n['name']}" for n in nodes), "y"]
    assert following == dict(itertools.pairwise(chain))
    assert len({shape["fillcolor"] for shape in shapes if shape["shape"] == "box"}) == 2


@needs_graphviz
@pytest.mark.parametrize("name", ['"]; evil [label="', "\\N \\l &lt; <b>\\", "é\x1b[2J", HOSTILE])
def test_hostile_names_stay_text_in_dot(armnn, name):
    nodes = armnn.json("inspect", convnet(name), *REFERENCE, "--dot", "graph.dot")["nodes"]
    picture = ElementTree.fromstring(graphviz("svg"))
    assert len(picture.findall(".//*[@class='node']")) == len(nodes) + 2
    ending = SPELT_OUT[-40:] if name == HOSTILE else name.replace("\x1b", "\\x1b")
    texts = [text.text for text in picture.findall(".//{*}text")]
    assert sum(text.endswith(ending) for text in texts) == len(nodes) + 2
    assert Path("graph.dot").read_text().replace("\n", "").isprintable()

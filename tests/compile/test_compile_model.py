"""A library gives the bits that a session gives, or compiling is refused and leaves nothing."""

import importlib.util
import itertools

import numpy as np
import pytest

import armnn
from armnn import InvalidArgumentError, LimitError, UnsupportedError, ops
from armnn.graph import Node, Tensor
from armnn.network import Macro
from support.compiling import assert_runs_as_loaded, totals_network
from support.cpuacc import build
from support.cpuacc.sketch import Sketch
from support.onnx_builder import OnnxGraph

SHAPES = {
    "minilm_dynamic_int8.onnx": {"input_ids": (1, range(1, 513))},
    "ppocr_v4_det.onnx": {"x": (1, 3, range(32, 961, 32), range(32, 961, 32))},
}
MODELS = """
    dtln_lstm_int8.tflite kws_dscnn_hybrid.tflite mnist_lstm_f32.tflite
    mobilenet_v2_224_f32.tflite mobilenet_v2_qdq_int8.onnx ssd_traffic_uint8.tflite
"""


@pytest.fixture
def library(tmp_path):
    (folder := tmp_path / 'mes "données", (1)').mkdir()
    return folder / "lib model.so"


def refusal(kind, model, library, **options):
    with pytest.raises(kind) as caught:
        armnn.compile_model(model, library, **{"threads": 1} | options)
    assert not list(library.parent.iterdir())
    return str(caught.value)


def relu(*shape):
    network = armnn.Network()
    network.output("y", network.relu(network.input("x", shape)))
    return network


@pytest.mark.parametrize("name", [*MODELS.split(), *SHAPES])
def test_a_real_model_gives_the_same_bits(corpus, name, library):
    armnn.compile_model(corpus / name, library, shapes=SHAPES.get(name), threads=2)
    feeds = dict(np.load((corpus / name).with_suffix(".inputs.npz")))
    assert_runs_as_loaded(library, corpus / name, [feeds, feeds], threads=2)


def test_any_thread_count_gives_the_same_bits(library):
    sketch = build("inverted_residuals_in_strips")
    armnn.compile_model(sketch, library, threads=(4, 1))
    for threads in (1, 3, 4, 7):
        assert_runs_as_loaded(library, sketch, [sketch.feeds], threads)


def test_every_size_in_the_ranges_is_served_in_any_order(library):
    n = Sketch()
    x = n.input("x", ("batch", "height", "width", 16))
    y = n.add(x, n.conv(n.depthwise(n.conv(x, 96)), 16))
    n.output("y", n.conv(n.concat([y, x], 2), 16, 3))
    ranges = range(1, 4), range(1, 7), range(1, 66, 16)
    armnn.compile_model(n, library, shapes={"x": (*ranges, 16)}, threads=2)
    shapes = n.random.permutation(list(itertools.product(*ranges)))
    runs = (n.random.standard_normal((*shape, 16), np.float32) for shape in shapes)
    assert_runs_as_loaded(library, n, runs, threads=2)


class _BySize(Macro):
    """Takes another path at each side of three kinds of guard."""

    takes_open_sizes = True

    def expand(self, network, x):
        (size,) = x.shape
        if size == 7:
            return network.concat([x] * 50, 0)
        return network.add(x, 1.0) if size < 20 else network.concat([x, x], 0)


class _ByValue(Macro):
    def expand(self, network, x):
        return network.add(x, float(x.shape[0]))


def with_macro(macro):
    network = armnn.Network()
    node = Node(macro, (network.input("x", (None,)),), (Tensor((None,), np.float32),), "sized")
    network.output("y", *network.append(node))
    return network


@pytest.mark.parametrize(("macro", "sizes"), [(_BySize(), range(1, 40)), (_ByValue(), range(3, 6))])
def test_each_side_of_a_guard_has_its_plan(macro, sizes, library):
    armnn.compile_model(with_macro(macro), library, shapes={"x": [sizes]}, threads=1)
    runs = [np.arange(size, dtype=np.float32) for size in (*sizes, *reversed(sizes))]
    assert_runs_as_loaded(library, with_macro(macro), runs)


def test_results_that_no_node_computes(library):
    graph = OnnxGraph()
    x = graph.feed(np.ones((2, 3), np.float32), ["rows", 3], "x")
    passed = graph.feed(np.ones(2, np.int16), ["rows"], "passed")
    graph.feed(np.ones(2, np.float32), name="unused")
    y, constant = graph.Relu(x), graph.Identity(np.float16([1, 2]))
    narrow = graph.Cast(graph.Shape(x), to=6)
    outputs = y, graph.Identity(y), graph.Identity(x), graph.Identity(passed), constant, narrow
    model = graph.model(*outputs, graph.Shape(x)).SerializeToString()
    shapes = {"x": (range(1, 40_000), 3), "passed": [range(1, 40_002, 20_000)]}
    armnn.compile_model(model, library, shapes=shapes, threads=1)
    runs = [
        graph.feeds | {"x": graph.random((rows, 3)), "passed": graph.random(others, np.int16)}
        for rows, others in [(1, 1), (5, 20_001), (39_999, 40_001)]
    ]
    assert_runs_as_loaded(library, model, runs)


def test_variables_that_swap_and_a_cache_that_stays_in_place(library):
    network = armnn.Network()
    new, start = network.input("new", (1, None, 4)), network.input("start", (1,), np.int32)
    cache = network.variable(np.zeros((1, 1, 3, 4), np.float32))
    first, second = network.variable(np.int8([1])), network.variable(np.int8([2]))
    updated = network.apply(ops.CacheUpdate(), cache, new, start)
    for variable, value in [(cache, updated), (first, second), (second, first)]:
        network.assign(variable, value)
    network.output("cache", network.relu(updated))
    network.output("first", first)
    armnn.compile_model(network, library, shapes={"new": (1, range(1, 3), 4)}, threads=1)
    runs = [
        {"new": np.full((1, count, 4), at + 1, np.float32), "start": np.int32([at])}
        for at, count in [(0, 2), (2, 1), (1, 1)]
    ]
    assert_runs_as_loaded(library, network, runs)


def test_one_error_names_every_node_in_the_way(library):
    graph = OnnxGraph()
    x, flag = graph.feed(np.ones((2, 2), np.float32), ["rows", "rows"]), graph.feed(np.array(True))

    wide = graph.feed(np.ones((2, 2)))

    def branch(source):
        arms = {name: graph.subgraph() for name in ("then_branch", "else_branch")}
        return graph.If(flag, **{name: arm.graph(arm.Relu(source)) for name, arm in arms.items()})

    outputs = branch(branch(x)), graph.NonZero(x), graph.MatMul(wide, wide), graph.Relu(x)
    for node, name in zip(graph.nodes, ["one", "two", "found", "wide", "fine"], strict=True):
        node.name = name
    model = graph.model(*outputs).SerializeToString()
    message = refusal(UnsupportedError, model, library, shapes={x: (2, 2)})
    assert "If 'one', 'two': it is control flow" in message
    assert "NonZero 'found': its sizes depend on values" in message
    assert "'wide': CpuAcc: " in message
    assert "fine" not in message


def test_ranges_that_cannot_be_covered_are_refused(library):
    pairs = armnn.Network()
    pairs.output("y", pairs.reshape(pairs.input("x", (None,)), (-1, 2)))
    message = refusal(InvalidArgumentError, pairs, library, shapes={"x": [range(2, 9)]})
    assert "'x' [7]" in message
    assert "give them a step" in message
    message = refusal(UnsupportedError, with_macro(_ByValue()), library, shapes={"x": [range(999)]})
    assert "more than 32 plans" in message
    message = refusal(LimitError, relu(None, None), library, shapes={"x": [range(9999)] * 2})
    assert "99,980,001 combinations" in message


def test_a_range_may_start_at_0(library):
    armnn.compile_model(relu(None), library, shapes={"x": [range(3)]}, threads=1)
    assert_runs_as_loaded(library, relu(None), [np.ones(size, np.float32) for size in (0, 2, 0, 1)])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shapes": None}, "--shape ids=1,1..512"),
        ({"shapes": {"id": (1, 2)}}, "a shape is given for 'id', but the inputs are 'ids',"),
        ({"shapes": {"ids": (1, 2, 3)}}, "[1, 2, 3]"),
        ({"shapes": {"ids": (1, range(5, 2))}}, "the least first"),
        ({"shapes": {"ids": "1,1..5"}}, "a list of sizes and ranges"),
        ({"target": "pi6"}, "the targets are pi4, pi5"),
        ({"name": "my-model"}, "a prefix in C"),
        ({"threads": 0}, "threads must be"),
        ({"threads": ()}, "threads is empty"),
    ],
)
def test_a_mistake_is_named(options, words, library):
    options = {"shapes": {"ids": (1, 2)}} | options
    assert words in refusal(InvalidArgumentError, totals_network(), library, **options)


def test_nothing_of_the_users_is_overwritten(library):
    for output, words in [("model.onnx", "must end in .so"), ("absent/lib.so", "cannot write in")]:
        with pytest.raises(InvalidArgumentError, match=words):
            armnn.compile_model(relu(2), library.parent / output)
    library.with_name("model.h").write_text("int mine;\n")
    with pytest.raises(InvalidArgumentError, match="not a header that armnn wrote"):
        armnn.compile_model(relu(2), library)
    assert [path.read_text() for path in library.parent.iterdir()] == ["int mine;\n"]


@pytest.mark.parametrize("path", ["~no-such-user/lib.so", "a\0.so", "x" * 300 + ".so"])
def test_a_path_that_cannot_be_is_refused(path):
    with pytest.raises(InvalidArgumentError, match="cannot write"):
        armnn.compile_model(relu(2), path)
    with pytest.raises(InvalidArgumentError, match="cannot load"):
        armnn.load_compiled(path)


def test_a_missing_or_failing_toolchain_is_named(library, monkeypatch):
    assert "the C toolchain failed" in refusal(armnn.BackendError, relu(2), library, name="sem")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert "pip install ziglang" in refusal(armnn.BackendUnavailableError, relu(2), library)

"""Open sizes, control flow, functions, noise, external data and the `onnx.backend` adapter."""

import pickle

import numpy as np
import onnx
import pytest
from onnx import helper

import armnn
from armnn_onnx import backend
from support.onnx_builder import OnnxGraph, assert_close, run_oracle, run_ours
from support.onnx_cases import FAMILIES, generate


def load(model, **options):
    return armnn.load(model.SerializeToString(), ["CpuRef"], **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_session_of_any_operator_can_be_pickled(family):
    for seed in range(2):
        model, feeds, _ = generate(family, seed)
        with load(model) as session, pickle.loads(pickle.dumps(session)) as copy:
            np.testing.assert_equal(copy.run(feeds), session.run(feeds))


def test_exported_flatten_takes_any_batch():
    """U6."""
    g = OnnxGraph(opset=13)
    x = g.feed(g.random([1, 8, 1, 1]), ["N", 8, 1, 1], "x")
    batch = g.Unsqueeze(g.Gather(g.Shape(x), 0), [0])
    with load(g.model(g.Reshape(x, g.Concat(batch, [-1], axis=0)))) as session:
        assert session.inputs["x"].shape == (None, 8, 1, 1)
        for count in (1, 3):
            data = g.random([count, 8, 1, 1])
            (flat,) = session.run(data).values()
            np.testing.assert_array_equal(flat, data.reshape(count, 8), strict=True)


def test_size_that_depends_on_data_changes_from_run_to_run():
    g = OnnxGraph()
    x = g.input([6])
    with load(g.model(g.Neg(g.Compress(x, g.Greater(x, 0.0))))) as session:
        for data in ([1, -1, 2, -2, 3, 0], [0] * 6, [-1, 4, 5, 6, -2, 0]):
            (kept,) = session.run(np.float32(data)).values()
            assert kept.tolist() == [-value for value in data if value > 0]


def test_branch_sees_outer_values_and_may_differ_in_shape():
    g = OnnxGraph()
    first, second = g.subgraph(), g.subgraph()
    x, weights = g.feed(g.random([2, 3]), name="x"), g.constant(g.random([3, 5]))
    branches = {
        "then_branch": first.graph(first.MatMul(x, weights)),
        "else_branch": second.graph(second.Neg(x)),
    }
    model = g.model(g.Relu(g.If(g.Greater(g.ReduceSum(x, keepdims=0), 0.0), **branches)))
    with load(model) as session:
        for sign in (1, -1, 1):
            feeds = {"x": sign * abs(g.feeds["x"])}
            assert_close(list(session.run(feeds).values()), run_oracle(model, feeds))


def _doubling_loop(g, most_trips, bound):
    body = g.subgraph()
    _trip, _go_on, value = body.feed(0), body.feed(True), body.input([2])
    doubled = body.Mul(value, 2.0)
    go_on = body.Less(body.ReduceMax(doubled, keepdims=0), bound)
    graph = body.graph(go_on, doubled, body.Neg(doubled))
    return g.model(*g.Loop(most_trips, True, g.feed(np.float32([0, 1])), body=graph, outputs=2))


@pytest.mark.parametrize("most_trips", [3, 50, ""])
def test_loop_stops_at_its_count_or_its_condition(most_trips):
    g = OnnxGraph()
    model = _doubling_loop(g, most_trips, g.feed(np.float32(100)))
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds))


def test_endless_loop_meets_the_limit():
    g = OnnxGraph()
    body = g.subgraph()
    _trip, go_on, value = body.feed(0), body.feed(True), body.input([2])
    graph = body.graph(body.Identity(go_on), body.Neg(value))
    model = g.model(g.Loop("", True, g.input([2]), body=graph))
    with pytest.raises(armnn.LimitError, match="loop_trips"):
        run_ours(model, g.feeds, limits={"loop_trips": 20})


def test_local_functions_nest_and_take_attributes():
    leak = helper.make_node("LeakyRelu", ["x"], ["y"])
    leak.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    twice = [
        helper.make_node("Leak", ["x"], ["half"], domain="local", alpha=0.5),
        helper.make_node("Leak", ["half"], ["y"], domain="local", alpha=0.25),
    ]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    functions = [
        helper.make_function("local", "Leak", ["x"], ["y"], [leak], opsets, ["alpha"]),
        helper.make_function("local", "Twice", ["x"], ["y"], twice, opsets),
    ]
    g = OnnxGraph()
    model = g.model(g.Twice(g.feed(np.float32([-8, 8])), domain="local"), functions=functions)
    assert run_ours(model, g.feeds)[0][0].tolist() == [-1, 8]


def test_noise_is_fresh_in_each_node_and_run_unless_seeded():
    g = OnnxGraph()
    x = g.input([4000])
    normal = [g.RandomNormalLike(x, mean=3.0, scale=2.0) for _ in range(2)]
    with load(g.model(*normal, g.RandomUniform(shape=[4000], low=-1.0, seed=7.0))) as session:
        (a, b, uniform), (later, _, again) = (session.run(g.feeds).values() for _ in range(2))
    assert (a.mean(), a.std()) == pytest.approx((3, 2), abs=0.25)
    assert (uniform.min(), uniform.max()) == pytest.approx((-1, 1), abs=0.02)
    assert (a != b).any()
    assert (a != later).any()
    assert (uniform == again).all()


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_gives_the_same_answer(tmp_path, one_file):
    g = OnnxGraph()
    model = g.model(g.Gemm(g.input([2, 40]), g.random([40, 50]), g.random([50])))
    expected, path = run_oracle(model, g.feeds), tmp_path / "modèle 1.onnx"
    options = {"all_tensors_to_one_file": one_file, "location": "poids é.bin", "size_threshold": 0}
    onnx.save(model, path, save_as_external_data=True, **options)
    assert path.stat().st_size < 1000
    assert_close(run_ours(path, g.feeds)[0], expected)


@pytest.mark.parametrize("size", [4, 4000])
@pytest.mark.parametrize("flag", [onnx.TensorProto.DEFAULT, onnx.TensorProto.EXTERNAL])
def test_inline_weights_win_over_a_stale_location(tmp_path, size, flag):
    g = OnnxGraph()
    model = g.model(g.Add(g.input([size]), np.ones(size, np.float32)))
    (weights,) = model.graph.initializer
    weights.data_location = flag
    weights.external_data.add(key="location", value="old.bin")
    (tmp_path / "old.bin").write_bytes(bytes(40_000))
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert_close(run_ours(path, g.feeds)[0], [x + 1 for x in g.feeds.values()])


def test_planning_reads_no_large_weights(tmp_path):
    """A file that is spoilt after it was parsed is missed only when its weights are packed."""
    g = OnnxGraph()
    y = g.Conv(g.input([1, 32, 4, 4]), g.random([32, 32, 3, 3]))
    y = g.BatchNormalization(y, *(g.random([32], low=1, high=2) for _ in range(4)))
    path = tmp_path / "model.onnx"
    onnx.save(g.model(g.MatMul(g.Flatten(g.Relu(y)), g.random([128, 64]))), path)
    network, runtime = armnn.read_model(path), armnn.Runtime()
    path.write_bytes(b"")
    optimized = armnn.optimize(network, ["CpuRef"], runtime)
    with pytest.raises(armnn.ModelFormatError, match="has changed"):
        runtime.load_network(optimized).run(g.feeds)


def test_adapter_runs_a_node_and_a_model():
    node = helper.make_node("Sub", ["a", "b"], ["difference"])
    results = backend.run_node(node, [np.float32([3, 5]), np.float32(1)], backends=["CpuRef"])
    assert results["difference"].tolist() == results[0].tolist() == [2, 4]
    g = OnnxGraph()
    prepared = backend.prepare(g.model(g.Neg(g.feed([1, 2], name="x"))), backends=["CpuRef"])
    for inputs in (g.feeds, [g.feeds["x"]], g.feeds["x"]):
        assert prepared.run(inputs)[0].tolist() == [-1, -2]
    with pytest.raises(armnn.InvalidArgumentError, match="takes 1 inputs"):
        prepared.run([])
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA:0")

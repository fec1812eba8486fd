"""A session on stored plans is the same as one that made them."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import armnn
from support import signatures
from support.compiling import assert_same_bits
from support.onnx_builder import OnnxGraph
from support.stored_plans import IDS, check, load, open_inputs, stored, write_open_model


def test_a_stored_plan_is_a_whole_session(model):
    first, second = load(model), load(model)
    assert second.plans[0].is_stored
    assert (second.inputs, second.outputs) == (first.inputs, first.outputs)
    assert second.placement == first.placement != []
    expected = first.run(IDS)
    with ThreadPoolExecutor(3) as threads:
        for results in threads.map(second.run, [IDS] * 30):
            assert_same_bits(results, expected)
    assert second.memory == first.memory
    with pytest.raises(
        armnn.InvalidArgumentError, match="index -1001 is out of range for size 1000"
    ):
        second.run([0, -1001])
    assert_same_bits(second.clone().run(IDS), expected)
    assert_same_bits(pickle.loads(pickle.dumps(second)).run(IDS), expected)
    layers = [[(event.name, event.op) for event in each.profile(IDS)] for each in (first, second)]
    assert layers[0] == layers[1]
    assert second.memory.weights_bytes == first.memory.weights_bytes
    assert_same_bits(second.run(IDS), expected)


@pytest.mark.parametrize(
    "name",
    ["dtln_lstm_int8.tflite", "mobilenet_v2_224_f32.tflite", "magika.onnx", "silero_vad.onnx"],
)
def test_real_models_keep_their_bits_and_their_state(corpus, name, plans):
    feeds = dict(np.load((corpus / name).with_suffix(".inputs.npz")))
    first = load(corpus / name, threads=2)
    expected = [first.run(feeds) for _ in range(3)]
    second = load(corpus / name, threads=2)
    for each in expected:
        assert_same_bits(second.run(feeds), each)
    assert stored(second) == [True] * len(first.plans)
    assert second.metadata == first.metadata


def test_the_next_process_neither_reads_the_model_nor_plans(model):
    check(model, False)
    program = (
        f"import armnn, sys; armnn.load({str(model)!r}, ['CpuAcc', 'CpuRef'], threads=1)"
        ".run([0, 1]); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "armnn_cpuacc.saving" in modules
    slow = {"onnx", "armnn.ops", "armnn._plan.planner", "armnn_cpuacc.lowering", "numba"}
    assert not slow & set(modules)


def test_a_stored_plan_keeps_its_sizes_open(plans, tmp_path):
    model = write_open_model(tmp_path / "open.onnx")
    first = load(model)
    first.run(open_inputs(2, 5))
    second = load(model)
    for sizes in [(3, 9), (40, 2), (2, 300)]:
        assert_same_bits(second.run(open_inputs(*sizes)), first.run(open_inputs(*sizes)))
        assert second.placement == first.placement
        assert second.placement[-1].node.output.shape == first.placement[-1].node.output.shape
    assert stored(second) == [True] * len(first.plans)
    with pytest.raises(armnn.InvalidArgumentError, match="index 7 is out of range for size 6"):
        second.run(open_inputs(2, 6, ids=(0, 7)))


def test_stored_plans_and_new_ones_share_their_weights(plans, tmp_path):
    model = write_open_model(tmp_path / "open.onnx")
    first = load(model)
    first.run(open_inputs(1, 5))
    (file,) = plans.iterdir()
    weights, size = first.memory.weights_bytes, file.stat().st_size
    for expected in ([True, False], [True, True]):
        with load(model) as session:
            session.run(open_inputs(1, 5))
            session.run(open_inputs(3, 5))
            assert stored(session) == expected
            assert session.memory.weights_bytes == weights
    assert size < file.stat().st_size < size + weights / 4


def test_branches_loops_and_sizes_from_data_are_stored_for_any_process(plans, tmp_path):
    graph = OnnxGraph()
    first, second, body = graph.subgraph(), graph.subgraph(), graph.subgraph()
    x, weights = graph.feed(graph.random([40]), name="x"), graph.constant(graph.random([40, 40]))
    doubled, negated = graph.Add(x, x), graph.Neg(x)
    chosen = graph.If(
        graph.Greater(graph.ReduceSum(x, keepdims=0), 0.0),
        then_branch=first.graph(first.Sub(first.MatMul(doubled, weights), negated)),
        else_branch=second.graph(second.Sub(negated, doubled)),
    )
    _, going, carried = body.feed(np.int64(0)), body.feed(True), body.input([40])
    step = body.graph(body.Identity(going), body.Sub(carried, doubled))
    looped = graph.Loop(graph.feed(np.int64(3), name="trips"), "", chosen, body=step)
    kept = graph.Neg(graph.Compress(looped, graph.Greater(looped, 0.0)))
    onnx.save(graph.model(kept), model := tmp_path / "model.onnx")
    program = f"""if True:
        import armnn, numpy as np
        session = armnn.load({str(model)!r}, ["CpuAcc"], threads=1)
        for x in np.float32([np.linspace(-1, 2, 40), np.linspace(-2, 1, 40)]):
            print(session.run({{"x": x, "trips": 3}}))
        print({{plan.is_stored for plan in session.plans}})
    """

    def answers(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)

    assert answers("1").replace("False", "True") == answers("2")


def test_optional_inputs_have_plans_of_their_own(plans, tmp_path):
    graph = OnnxGraph()
    shift = graph.constant(np.float32([1, 2]))
    result = graph.Add(graph.feed(np.float32([0, 0]), name="x"), shift)
    graph.feed(np.float32([0, 0]), name=shift)
    onnx.save(graph.model(result), model := tmp_path / "model.onnx")
    for is_stored in (False, True):
        with load(model) as session:
            assert session.run({"x": [1, 1]})[result].tolist() == [2, 3]
            assert session.run({"x": [1, 1], shift: [5, 7]})[result].tolist() == [6, 8]
            assert stored(session) == [is_stored] * 2


def test_nodes_that_fall_to_the_reference_are_stored_with_the_rest(plans, tmp_path):
    graph = OnnxGraph()
    x = graph.feed(graph.random((3, 16)), ["rows", 16], "x")
    noise = graph.RandomNormalLike(graph.Reshape(x, [-1, 8]), seed=1.0)
    both = graph.Concat(graph.Relu(graph.Reshape(x, [-1, 8])), noise, axis=0)
    spectrum = graph.DFT(graph.Reshape(both, [1, -1, 8, 1]), "", 2)
    onnx.save(graph.model(graph.Add(spectrum, graph.random((8, 2)))), model := tmp_path / "m.onnx")
    first = load(model)
    first.run(graph.random((3, 16)))
    assert {each.backend for each in first.placement} == {"CpuAcc", "CpuRef"}
    second = load(model)
    for rows in (3, 11):
        x = graph.random((rows, 16))
        assert_same_bits(second.run(x), first.run(x))
    assert set(stored(second)) == {True}


def test_placement_is_known_when_an_input_holds_a_size_that_is_fixed(plans, tmp_path):
    graph = OnnxGraph()
    reshaped = graph.Reshape(graph.input([6]), graph.feed(np.int64([6])))
    onnx.save(graph.model(graph.Relu(reshaped)), model := tmp_path / "model.onnx")
    first = load(model)
    first.run(graph.feeds)
    second = load(model)
    second.run(graph.feeds)
    assert set(stored(second)) == {True}
    for _ in range(2):
        assert second.placement == first.placement != []


def test_each_signature_keeps_its_plans_its_state_and_its_warning(plans, tmp_path):
    (model := tmp_path / "model.tflite").write_bytes(signatures.store())
    for is_stored in (False, True):
        add = load(model, signature="add")
        with pytest.warns(UserWarning, match="only reads"):
            get = load(model, signature="get")
        assert add.run([2.0])["total"] == 3
        assert get.run({})["value"] == 1
        get.update_state(add.state)
        assert get.run({})["value"] == 3
        assert stored(add) == stored(get) == [is_stored]

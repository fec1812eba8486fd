"""A plan that an earlier load stored gives the same answers, and is never used when it is stale."""

import fcntl
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numpy as np
import onnx
import pytest

import armnn
from armnn._store import dependencies
from armnn.backend import cache_folder
from armnn.reader import _disk_file
from armnn_cpuacc.jit import cache
from support.compiling import assert_same_bits
from support.onnx_builder import OnnxGraph

IDS = np.int64([1, 700])


def write_model(path, scale=1):
    graph = OnnxGraph()
    rows = graph.Gather(scale * graph.random((1000, 4)), graph.feed(IDS, name="ids"))
    path.write_bytes(graph.model(graph.Add(rows, graph.Relu(rows))).SerializeToString())
    return path


@pytest.fixture
def plans(tmp_path, monkeypatch):
    """An empty folder of plans, beside the usual kernels."""
    (kernels := cache_folder() / "cpuacc").mkdir(0o755, parents=True, exist_ok=True)
    (tmp_path / "cpuacc").symlink_to(kernels.absolute())
    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path))
    # uv links equal files together, so installing anything makes our sources look newly changed.
    monkeypatch.setattr(dependencies, "IMPORTED_AT", 2**63)
    return tmp_path / "plans"


@pytest.fixture
def model(tmp_path, plans):
    return write_model(tmp_path / "model.onnx")


def load(model, **options):
    return armnn.load(model, ["CpuAcc", "CpuRef"], **{"threads": 1} | options)


def stored(session):
    return [plan.is_stored for plan in session.plans]


def check(model, is_stored, **options):
    with load(model, **options) as session, armnn.load(model, ["CpuRef"]) as reference:
        assert stored(session) == [is_stored]
        assert_same_bits(session.run(IDS), reference.run(IDS))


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


def test_other_weights_or_options_get_another_plan(model):
    check(model, False)
    before = model.stat()
    write_model(model, scale=2)
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    check(model, False)
    check(model, False, fast_math=True)
    check(model, False, input_shapes={"ids": (2,)})
    check(model, True)


def test_a_source_file_that_changed_makes_the_plan_stale(model, tmp_path, monkeypatch):
    (source := tmp_path / "passes.py").write_text("old")
    monkeypatch.setitem(sys.modules, "armnn.some_passes", type(sys)("some_passes"))
    sys.modules["armnn.some_passes"].__file__ = str(source)
    monkeypatch.setattr(dependencies, "IMPORTED_AT", source.stat().st_ctime_ns)
    check(model, False)
    check(model, False)  # The file is newer than this process, which may be running older code.
    monkeypatch.setattr(dependencies, "IMPORTED_AT", 2**63)
    check(model, False)
    check(model, True)
    source.write_text("newer")
    check(model, False)


@pytest.mark.parametrize("at", [0, 5, 3000, -20_000, -3000, -1, None])
def test_damage_is_noticed_and_mended(model, plans, at):
    check(model, False)
    (file,) = plans.iterdir()
    content = bytearray(file.read_bytes())
    if at is None:
        del content[9:]
    else:
        content[at] ^= 1
    file.write_bytes(content)
    check(model, False)
    check(model, True)


def test_a_plan_is_not_used_without_its_kernels_or_if_others_could_write_it(
    model, plans, monkeypatch
):
    check(model, False)
    (file,) = plans.iterdir()
    assert file.stat().st_mode & 0o077 == 0
    file.chmod(0o666)
    check(model, False)
    monkeypatch.setattr(cache, "stored_addresses", lambda symbols: None)
    check(model, False)


def test_the_folder_is_bounded_and_can_be_switched_off(model, plans, tmp_path, monkeypatch):
    monkeypatch.setenv("ARMNN_PLAN_CACHE_BYTES", "0")
    check(model, False)
    assert not plans.exists()
    monkeypatch.setenv("ARMNN_PLAN_CACHE_BYTES", "200000")
    for number in range(8):
        check(write_model(tmp_path / f"{number}.onnx"), False)
    assert 100_000 < sum(file.stat().st_size for file in plans.iterdir()) <= 200_000
    check(tmp_path / "7.onnx", True)
    check(tmp_path / "0.onnx", False)
    monkeypatch.setenv("ARMNN_PLAN_CACHE_BYTES", "1G")
    with pytest.raises(armnn.InvalidArgumentError, match="a number of bytes"):
        load(model)


def test_making_room_spares_files_that_are_not_plans(model, plans, monkeypatch):
    (plans / "drawings").mkdir(0o755, parents=True)
    (plans / "house.txt").write_bytes(bytes(300_000))
    monkeypatch.setenv("ARMNN_PLAN_CACHE_BYTES", "200000")
    check(model, False)
    assert {"drawings", "house.txt"} < {file.name for file in plans.iterdir()}


def test_nothing_is_written_to_a_folder_that_would_not_be_trusted(model, plans):
    plans.mkdir()
    plans.chmod(0o777)
    check(model, False)
    assert not list(plans.iterdir())


def test_a_session_outlives_its_cache_and_its_file(model, plans, tmp_path):
    expected, session = load(model).run(IDS), load(model)
    assert session.plans[0].is_stored
    (tmp_path / "cpuacc").unlink()
    shutil.rmtree(plans)
    write_model(model, scale=2)
    assert_same_bits(session.clone().run(IDS), expected)
    with pytest.raises(armnn.ModelFormatError, match="has changed since"):
        session.profile(IDS)
    assert_same_bits(session.run(IDS), expected)


def test_a_custom_operator_may_change_with_no_source_file(plans, tmp_path, monkeypatch):
    settings = {"shift": 1}

    def shift(network, inputs, *_):
        return [network.add(inputs[0], network.constant(np.float32([settings["shift"]])))]

    plugin = ModuleType("shifting")
    plugin.ARMNN_CONTRACT = 1
    plugin.armnn_operators = armnn.hookimpl(lambda: {"example::Shift": shift})
    runtime = armnn.Runtime(plugins=[plugin])
    monkeypatch.setattr("armnn._runtime.Runtime", lambda: runtime)  # As if it were installed.
    graph = OnnxGraph()
    shifted = graph.Shift(graph.Mul(graph.input((4000,)), np.zeros(4000, np.float32)))
    graph.nodes[-1].domain = "example"
    (model := tmp_path / "model.onnx").write_bytes(graph.model(shifted).SerializeToString())
    for settings["shift"] in (1, 2):
        assert load(model).run(graph.feeds)[shifted][0] == settings["shift"]


def write_open_model(path):
    graph = OnnxGraph()
    table = graph.feed(graph.random((2, 3, 16)), ["batch", "length", 16], "table")
    rows = graph.Gather(table, graph.feed(IDS, name="ids"), axis=1)
    result = graph.MatMul(graph.Relu(rows), graph.random((16, 4096)))
    onnx.save(graph.model(result), path)
    return path


def open_inputs(batch, length, ids=(0, 1)):
    table = np.random.default_rng(length).standard_normal((batch, length, 16), np.float32)
    return {"table": table, "ids": np.int64(ids)}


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


def test_external_weights_are_watched_through_their_link(plans, tmp_path):
    model, link = tmp_path / "model.onnx", tmp_path / "weights"
    for scale in (1, 2):
        whole = onnx.load(write_model(tmp_path / "whole.onnx", scale))
        onnx.save(whole, model, save_as_external_data=True, location=link.name)
        os.utime(link.rename(tmp_path / f"weights{scale}"), (0, 0))
    link.symlink_to("weights1")
    check(model, False)
    check(model, True)
    link.unlink()
    link.symlink_to("weights2")
    check(model, False)
    check(model, True)


def test_a_file_that_is_rewritten_long_after_its_plan_is_noticed(model, monkeypatch):
    monkeypatch.setattr(_disk_file, "_COARSEST_CLOCK", 0)  # Its times now spare the checksum.
    check(model, False)
    check(model, True)
    before = model.stat()
    write_model(model, scale=2)
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    check(model, False)


def test_a_writer_that_is_busy_or_was_cut_off_holds_nobody_up(plans, tmp_path):
    model = write_open_model(tmp_path / "open.onnx")
    load(model).run(open_inputs(1, 5))
    (file,) = plans.iterdir()

    def run():
        with load(model) as session:
            session.run(open_inputs(1, 5))
            session.run(open_inputs(2, 5))
            return stored(session)

    with file.open("ab", buffering=0) as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        writer.write(bytes(8) + b"the start of a record")
        assert run() == run() == [True, False]
    assert [run(), run()] == [[True, False], [True, True]]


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

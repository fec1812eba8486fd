"""A plan that an earlier load stored gives the same answers, and is never used when it is stale."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import attrs
import numpy as np
import pytest

import armnn
from armnn._load import plan_store
from armnn.backend import cache_folder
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
    monkeypatch.setattr(plan_store, "IMPORTED_AT", 2**63)
    return tmp_path / "plans"


@pytest.fixture
def model(tmp_path, plans):
    return write_model(tmp_path / "model.onnx")


def load(model, **options):
    return armnn.load(model, ["CpuAcc", "CpuRef"], **{"threads": 1} | options)


def check(model, is_stored, **options):
    with load(model, **options) as session, armnn.load(model, ["CpuRef"]) as reference:
        assert [plan.is_stored for plan in session.plans] == [is_stored]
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
    memories = (attrs.evolve(each.memory, weights_bytes=0) for each in (first, second))
    assert next(memories) == next(memories)
    with pytest.raises(
        armnn.InvalidArgumentError, match="index -1001 is out of range for size 1000"
    ):
        second.run([0, -1001])
    assert_same_bits(second.clone().run(IDS), expected)
    layers = [[(event.name, event.op) for event in each.profile(IDS)] for each in (first, second)]
    assert layers[0] == layers[1]
    assert second.memory.weights_bytes == first.memory.weights_bytes
    assert_same_bits(second.run(IDS), expected)


@pytest.mark.parametrize("name", ["dtln_lstm_int8.tflite", "mobilenet_v2_224_f32.tflite"])
def test_real_models_keep_their_bits_and_their_state(corpus, name, plans):
    feeds = dict(np.load((corpus / name).with_suffix(".inputs.npz")))
    first, second = (load(corpus / name, threads=2) for _ in range(2))
    assert second.plans[0].is_stored
    for _ in range(3):
        assert_same_bits(second.run(feeds), first.run(feeds))


def test_the_next_process_imports_no_lowering(model):
    check(model, False)
    program = (
        f"import armnn, sys; armnn.load({str(model)!r}, ['CpuAcc', 'CpuRef'], threads=1)"
        ".run([0, 1]); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "armnn_cpuacc.saving" in modules
    assert not {"armnn_cpuacc.lowering", "armnn._plan.passes.pipeline", "numba"} & set(modules)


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
    monkeypatch.setattr(plan_store, "IMPORTED_AT", source.stat().st_ctime_ns)
    check(model, False)
    check(model, False)  # The file is newer than this process, which may be running older code.
    monkeypatch.setattr(plan_store, "IMPORTED_AT", 2**63)
    check(model, False)
    check(model, True)
    source.write_text("newer")
    check(model, False)


@pytest.mark.parametrize("at", [0, 3000, -300, -20, -1, None])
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

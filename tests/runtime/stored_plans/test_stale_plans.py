"""A stored plan is never used after something that decided it has changed."""

import os
import sys
from types import ModuleType

import numpy as np
import onnx

import armnn
from armnn._store import dependencies
from armnn.reader import _disk_file
from armnn_cpuacc.jit import cache
from support.compiling import assert_same_bits
from support.onnx_builder import OnnxGraph
from support.stored_plans import (
    IDS,
    check,
    load,
    stored,
    write_model,
)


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


def write_without_weights(path, operator):
    """With two open sizes, its first plan is stored by a run, and not by loading."""
    graph = OnnxGraph()
    result = getattr(graph, operator)(graph.feed(graph.random((2, 2)), ["rows", "columns"]))
    onnx.save(graph.model(result), path)
    os.utime(path, (0, 0))
    return result


def test_a_file_that_is_rewritten_before_its_first_run_gets_no_old_plan(plans, tmp_path):
    model, x = tmp_path / "model.onnx", np.ones((2, 2), np.float32)
    result = write_without_weights(model, "Abs")
    old = load(model)
    write_without_weights(model, "Neg")
    assert (old.run(x)[result] == 1).all()
    assert (load(model).run(x)[result] == -1).all()


def test_a_file_that_is_touched_before_its_first_run_still_runs(plans, tmp_path):
    result = write_without_weights(model := tmp_path / "model.onnx", "Neg")
    session = load(model)
    model.touch()
    assert (session.run(np.ones((2, 2), np.float32))[result] == -1).all()


def test_kernels_of_another_compiler_are_not_used(model, monkeypatch):
    check(model, False)
    monkeypatch.setattr(cache, "compiler_digest", lambda: "another")
    check(model, False)
    check(model, True)


def test_a_late_read_is_of_the_file_that_was_loaded(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = load(model.name).run(IDS)
    session = load(model.name)
    assert stored(session) == [True]
    write_model(tmp_path / "new.onnx", scale=2).replace(model)
    monkeypatch.chdir(tmp_path.parent)
    assert_same_bits(session.run(IDS, on_layer=lambda _: None), expected)
    check(model, False)

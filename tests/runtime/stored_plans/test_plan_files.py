"""The folder of plans stays within its bounds, and trouble with it only costs time."""

import fcntl
import resource
import shutil
from unittest.mock import Mock

import numpy as np
import onnx
import pytest

import armnn
from armnn._store import pickling
from armnn_cpuacc.jit import cache
from support.compiling import assert_same_bits
from support.onnx_builder import OnnxGraph
from support.stored_plans import (
    IDS,
    check,
    load,
    open_inputs,
    stored,
    write_model,
    write_open_model,
)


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


def test_damage_after_loading_only_costs_a_new_plan(plans, tmp_path):
    graph = OnnxGraph()
    x = graph.feed(graph.random([1, 40]), name="x")

    def branch():
        """It takes so much memory that it is freed, weights and all, when the other one runs."""
        inner = graph.subgraph()
        product = inner.MatMul(inner.Expand(x, [60_000, 40]), graph.random([40, 40]))
        return inner.graph(inner.ReduceSum(product, keepdims=0))

    is_positive = graph.Greater(graph.ReduceSum(x, keepdims=0), 0.0)
    result = graph.If(is_positive, then_branch=branch(), else_branch=branch())
    onnx.save(graph.model(result), model := tmp_path / "model.onnx")
    ones = np.ones((1, 40), np.float32)
    for _ in range(2):
        session = load(model, working_memory=0)
        expected = session.run(ones)
        session.run(-ones)
    assert set(stored(session)) == {True}
    (file,) = plans.iterdir()
    file.write_bytes(b"")
    assert_same_bits(session.run(ones), expected)
    assert not stored(session)[-1]


def test_a_full_disk_gets_its_room_back(model, plans):
    armnn.load(model.read_bytes(), threads=1)  # Its kernels are written first.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        check(model, False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.stat().st_size for file in plans.iterdir()] == [0]
    check(model, False)
    check(model, True)


def test_a_plan_with_too_many_constants_is_not_stored(model, monkeypatch):
    monkeypatch.setattr(pickling, "_MOST_BYTES", 100)
    check(model, False)
    check(model, False)


def test_plans_for_other_fixed_sizes_are_not_read(plans, tmp_path, monkeypatch):
    graph = OnnxGraph()
    x = graph.feed(graph.random((2, 3)), ["rows", "columns"])
    onnx.save(graph.model(graph.Neg(graph.Squeeze(x))), model := tmp_path / "model.onnx")
    feeds = [graph.random((2, columns)) for columns in (1, 3)]
    first = load(model)
    expected = [first.run(each) for each in feeds]
    assert len(first.plans) == len(feeds)
    monkeypatch.setattr(pickling, "load", reading := Mock(wraps=pickling.load))
    second = load(model)
    assert_same_bits(second.run(feeds[-1]), expected[-1])
    assert stored(second) == [True]
    assert reading.call_count == 1

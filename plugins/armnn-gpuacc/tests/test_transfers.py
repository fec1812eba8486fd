"""The way of inputs and outputs to and from a card. Any device can play one."""

from contextlib import closing

import attrs
import numpy as np
import pyopencl as cl
import pytest

import armnn
import armnn_gpuacc
from armnn_gpuacc.device import Device, Stream, copier, transfer
from armnn_gpuacc.fusion import batch_split
from armnn_gpuacc.memory import pinned
from support.cpuacc.sketch import Sketch, assert_matches_reference
from support.gpuacc import load
from support.networks import check_perceptron, features, perceptron


@pytest.fixture(autouse=True)
def card(monkeypatch):
    card = attrs.evolve(Device.open(), shares_host_memory=False, overlaps_copies=True)
    monkeypatch.setattr(Device, "open", lambda *_: card)


@pytest.fixture
def copies(monkeypatch):
    """The queue and the host array of each copy."""
    copies, enqueue_copy = [], cl.enqueue_copy

    def spy(queue, target, source, **options):
        copies.append((queue, source if isinstance(source, np.ndarray) else target))
        return enqueue_copy(queue, target, source, **options)

    def spy_on_stream(stream, enqueue, buffer, offset, array, copy=Stream._copy):
        copies.append((stream.queue, array))
        copy(stream, enqueue, buffer, offset, array)

    monkeypatch.setattr(cl, "enqueue_copy", spy)
    monkeypatch.setattr(Stream, "_copy", spy_on_stream)
    return copies


def pin(array):
    copy = armnn_gpuacc.pinned_empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def test_ordinary_arrays_pass_through_the_same_pinned_memory_at_each_run(copies):
    with load(perceptron(1)) as session:
        copies.clear()
        results = [session.run(features(seed=seed)) for seed in range(2)]
    for seed, outputs in enumerate(results):
        check_perceptron(outputs, features(seed=seed))
    assert all(pinned.is_pinned(array) for _, array in copies)
    assert (len(copies), len({id(array) for _, array in copies})) == (6, 3)


def test_pinned_arrays_go_straight(copies):
    with load(perceptron(1)) as session:
        x = pin(features())
        out = {
            name: armnn_gpuacc.pinned_empty(info.shape) for name, info in session.outputs.items()
        }
        copies.clear()
        session.run(x, out)
    check_perceptron(out, features())
    assert [id(array) for _, array in copies] == list(map(id, (x, *out.values())))


def test_pinning_needs_known_sizes():
    with pytest.raises(armnn.InvalidArgumentError, match="known sizes"):
        armnn_gpuacc.pinned_empty((None, 3))


@pytest.mark.parametrize("prepare", [np.asarray, pin])
def test_a_large_batch_is_sent_in_pieces_while_the_first_layers_run(monkeypatch, copies, prepare):
    monkeypatch.setattr(transfer, "LEAST_BYTES", 1024)
    monkeypatch.setattr(batch_split, "_PIXELS_PER_UNIT", 0)
    sketch = Sketch()
    first = sketch.max_pool(sketch.x(8, 8, 8, 4), 3, stride=1, padding="same")
    second = sketch.max_pool(first, 2)
    sketch.output("first", sketch.softmax(first))
    sketch.output("second", sketch.softmax(second, axis=0))
    with load(sketch) as session:
        for _ in range(2):
            sketch.feeds["x0"] = prepare(-sketch.feeds["x0"])
            copies.clear()
            assert_matches_reference(sketch, session.run(sketch.feeds))
        computing, _ = copies[-1]
        pieces = copies[: 2 if prepare is pin else 4]
        steps = [event.op for event in session.profile(sketch.feeds)]
    assert steps == ["MaxPool2d"] * 4 + ["Softmax"] * 2
    assert sum(queue != computing for queue, _ in pieces) == len(pieces)
    assert sum(array.nbytes for _, array in pieces) == sketch.feeds["x0"].nbytes
    assert all(pinned.is_pinned(array) for _, array in pieces)
    assert {np.shares_memory(array, sketch.feeds["x0"]) for _, array in pieces} == {prepare is pin}


def test_a_kernel_waits_for_an_input_that_grows_large_after_its_other_one(monkeypatch):
    monkeypatch.setattr(transfer, "LEAST_BYTES", 1024)
    network, random = armnn.Network(), np.random.default_rng(0)
    wide, narrow = network.input("wide", ("rows", 256)), network.input("narrow", ("rows", 1))
    network.output("y", network.add(wide, narrow))
    with load(network) as session:
        for rows in (2, 300, 2, 301):
            wide, narrow = (random.standard_normal((rows, n), np.float32) for n in (256, 1))
            results = session.run({"wide": wide, "narrow": narrow})
            np.testing.assert_array_equal(results["y"], wide + narrow)


def test_a_large_ordinary_output_arrives_in_pieces(monkeypatch, copies):
    monkeypatch.setattr(transfer, "LEAST_BYTES", 1024)
    monkeypatch.setattr(copier, "_PART_BYTES", 100)
    sketch = Sketch()
    sketch.output("y", sketch.add(sketch.x(33, 1), sketch.x(1, 35)))
    with load(sketch) as session:
        for _ in range(2):
            sketch.feeds["x0"] *= -1
            copies.clear()
            assert_matches_reference(sketch, session.run(sketch.feeds))
    assert [array.nbytes for _, array in copies[2:]] == [33 * 35] * 4


@pytest.mark.parametrize("threads", [1, 4])
def test_threads_copy_an_array_in_order_and_whole(monkeypatch, threads):
    monkeypatch.setattr(copier, "_PART_BYTES", 100)
    source, target = np.arange(1, 5001).reshape(50, 100), np.zeros((50, 100), int)
    with closing(copier.Copier(threads)) as team:
        copy = team.start(target, source)
        copy.finish(source[:20].nbytes)
        np.testing.assert_array_equal(target[:20], source[:20])
        copy.finish()
    np.testing.assert_array_equal(target, source)

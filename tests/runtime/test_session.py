"""Running a session: inputs, outputs, shapes, state and its end."""

import gc
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import armnn
from support.allocators import CountingAllocator
from support.networks import check_perceptron, features, perceptron

Invalid = armnn.InvalidArgumentError


@pytest.fixture(params=["CpuRef", "CpuAcc"])
def session(request):
    with armnn.load(perceptron(), [request.param], threads=2) as loaded:
        yield loaded


def counted(network, allocator):
    runtime = armnn.Runtime({"CpuRef": allocator})
    return runtime.load_network(armnn.optimize(network, ["CpuRef"], runtime))


def accumulator():
    network = armnn.Network()
    total = network.variable(np.zeros(2, np.float32))
    update = network.add(total, network.input("x", (2,)))
    network.assign(total, update)
    network.output("total", update)
    return network


def test_a_new_batch_size_just_works_and_shares_the_weights(session):
    assert session.inputs == {"x": armnn.TensorInfo((None, 32), np.dtype("float32"))}
    assert session.outputs["y"].shape == (None, 4)
    sizes = set()
    for batch in (20, 50, 20):
        check_perceptron(session.run({"x": features(batch)}), features(batch))
        sizes.add(session.memory.weights_bytes)
    assert len(sizes) == 1
    assert session.run(features(0))["y"].shape == (0, 4)


def test_input_shapes_fix_what_the_network_leaves_open():
    session = armnn.load(perceptron(), ["CpuRef"], input_shapes={"x": [3, 32]})
    assert (session.inputs["x"].shape, session.outputs["y"].shape) == ((3, 32), (3, 4))
    with pytest.raises(Invalid, match=r"\(3, 32\), got \(1, 32\)"):
        session.run(features(1))


def test_results_belong_to_the_caller(session):
    first = session.run(features(seed=1))
    session.run(features(seed=2))
    session.close()
    check_perceptron(first, features(seed=1))


class Exporter:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x: np.asfortranarray(x),
        lambda x: x[..., ::-1].copy()[..., ::-1],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape),
        lambda x: x.tolist(),
        Exporter,
    ],
    ids=["transposed", "reversed", "big-endian", "read-only and misaligned", "list", "DLPack"],
)
def test_any_layout_gives_the_same_answer(session, disguise):
    """U10."""
    check_perceptron(session.run(disguise(features(3))), features(3))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"image": features()}, "no input 'image'; its inputs are 'x'"),
        ({}, r"missing: 'x' needs float32 of shape \(None, 32\)"),
        (features()[0], r"shape \(None, 32\), got \(32,\)"),
        (features()[:, :5], r"shape \(None, 32\), got \(1, 5\)"),
        (features().astype(float), "must be float32, got float64"),
        ("photo.png", "needs float32 .* got str"),
        (None, "got NoneType"),
        ([[1.0], [1.0, 2.0]], "got list"),
    ],
)
def test_a_wrong_input_says_what_was_expected_and_what_came(session, inputs, message):
    with pytest.raises(Invalid, match=message):
        session.run(inputs)
    check_perceptron(session.run(features()), features())


def test_out_is_filled_and_returned(session):
    out = {"hidden": np.empty((48, 2), np.float32).T, "y": np.empty((2, 4), np.float32)}
    results = session.run(features(2), out=out)
    assert all(results[name] is out[name] for name in out)
    check_perceptron(results, features(2))


@pytest.mark.parametrize(
    ("hidden", "message"),
    [
        (None, r"'hidden' needs float32 of shape \(None, 48\)"),
        (np.zeros((1, 47), np.float32), r"'hidden' needs float32 of shape \(1, 48\) \(192 bytes\)"),
        (np.zeros((1, 48)), "got float64"),
        (np.broadcast_to(np.float32(0), (1, 48)), "read-only"),
        ([0] * 48, "got list"),
    ],
)
def test_a_forgotten_or_unfit_out_is_refused_with_nothing_written(session, hidden, message):
    """U9."""
    out = {"y": np.full((1, 4), 7, np.float32)} | ({} if hidden is None else {"hidden": hidden})
    with pytest.raises(Invalid, match=message):
        session.run(features(), out=out)
    assert (out["y"] == 7).all()
    check_perceptron(session.run(features()), features())


def test_outputs_that_repeat_an_input_a_constant_or_each_other_are_separate_copies():
    network = armnn.Network()
    x = network.input("x", (2,))
    doubled = network.add(x, x)
    outputs = {"a": doubled, "b": doubled, "x": x, "c": network.constant([5, 6], np.float32)}
    for name, tensor in outputs.items():
        network.output(name, tensor)
    session, given = armnn.load(network, ["CpuRef"]), np.float32([1, 2])
    expected = {"a": [2, 4], "b": [2, 4], "x": [1, 2], "c": [5, 6]}
    for array in session.run(given).values():
        array += 100
    out = {name: np.empty(2, np.float32) for name in expected} | {"a": given}
    assert {name: each.tolist() for name, each in session.run(given, out).items()} == expected
    with pytest.raises(Invalid, match="overlap"):
        session.run(given, out | {"b": given})


def test_eight_threads_share_a_session(session):
    def work(seed):
        for turn in range(25):
            x = features(1 + turn % 3, seed)
            check_perceptron(session.run(x), x)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


def test_closing_under_running_threads_frees_everything():
    allocator, busy = CountingAllocator(), threading.Barrier(9)
    session = counted(perceptron(), allocator)

    def work(seed):
        busy.wait()
        with pytest.raises(Invalid, match="closed"):
            while True:
                check_perceptron(session.run(features(1 + seed, seed)), features(1 + seed, seed))

    with ThreadPoolExecutor(8) as threads:
        runs = threads.map(work, range(8))
        busy.wait()
        for _ in range(20):
            session.run(features())
        session.close()
        list(runs)
    assert allocator.held == 0


def test_a_closed_session_refuses_work_and_closes_again(session):
    session.close()
    session.close()
    for use in (lambda: session.run(features()), session.clone, session.reset_state):
        with pytest.raises(Invalid, match="closed"):
            use()


def test_a_forgotten_session_gives_its_memory_back():
    allocator = CountingAllocator()
    session = counted(perceptron(1), allocator)
    assert allocator.held
    del session
    gc.collect()
    assert allocator.held == 0


def test_the_cache_of_plans_is_bounded():
    allocator = CountingAllocator()
    session, blocks = counted(perceptron(), allocator), []
    for batch in range(1, 81):
        check_perceptron(session.run(features(batch)), features(batch))
        blocks.append(len(allocator.blocks))
    assert blocks[0] < blocks[69] == blocks[79]


def test_state_lasts_until_reset_and_a_clone_starts_afresh():
    session, x = armnn.load(accumulator(), ["CpuRef"]), np.float32([1, 2])
    session.run(x)["total"][:] = -1
    assert session.run(x)["total"].tolist() == [2, 4]
    clone = session.clone()
    session.reset_state()
    assert session.run(x)["total"].tolist() == [1, 2]
    session.close()
    with ThreadPoolExecutor(4) as threads:
        totals = [result["total"][0] for result in threads.map(clone.run, [x] * 40)]
    assert sorted(totals) == list(range(1, 41))


def test_a_clone_shares_the_weights():
    allocator = CountingAllocator()
    session = counted(perceptron(1), allocator)
    before, memory = allocator.held, session.memory
    with session.clone():
        assert allocator.held - before == memory.arena_bytes + memory.scratch_bytes


def test_a_session_travels_with_its_state():
    session, x = armnn.load(accumulator(), ["CpuRef"]), np.float32([1, 2])
    session.run(x)
    assert pickle.loads(pickle.dumps(session)).run(x)["total"].tolist() == [2, 4]


@pytest.mark.parametrize("name", ["mnist_lstm_f32.tflite", "magika.onnx", "silero_vad.onnx"])
def test_a_session_of_a_file_travels(corpus, name):
    session = armnn.load(corpus / name, ["CpuRef"])
    inputs = dict(np.load((corpus / name).with_suffix(".inputs.npz")))
    copy = pickle.loads(pickle.dumps(session))
    np.testing.assert_equal(copy.run(inputs), session.run(inputs))

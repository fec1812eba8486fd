"""Shared storage, imports, and the memory of real models."""

import tracemalloc

import numpy as np
import pytest

import armnn
from support.allocators import CountingAllocator
from support.networks import (
    check_perceptron,
    features,
    host_backend,
    lazy_device,
    load_with,
    perceptron,
)

FLOAT_MODELS = [
    "mobilenet_v2_224_f32",
    "resnet8_cifar10_f32",
    "vww_96_f32",
    "face_detection_short_fp16",
    "palm_detection_lite_fp16",
    "selfie_segmentation_fp16",
]


def tangle(seed):
    """A random network of the operators that share storage, with its inputs and answers."""
    random, network = np.random.default_rng(seed), armnn.Network()
    inputs = {name: random.standard_normal((4, 16), np.float32) for name in "ab"}
    made = [(network.input(name, x.shape), x) for name, x in inputs.items()]

    def pick(shape=None):
        fitting = [each for each in made if shape in (None, each[1].shape)]
        return fitting[-min(random.geometric(0.45), len(fitting))]

    for _ in range(14):
        (t, x), axis = pick(), int(random.integers(2))
        u, y = pick(x.shape)
        half = x.shape[axis] // 2
        match random.integers(6):
            case 0:
                made.append((network.tanh(t), np.tanh(x)))
            case 1:
                made.append((network.subtract(t, u), x - y))
            case 2:
                made.append((network.reshape(t, x.shape[::-1]), x.reshape(x.shape[::-1])))
            case 3:
                made.append((network.concat([t, u], axis), np.concatenate([x, y], axis)))
            case 4 if half:
                parts = network.split(t, [half, x.shape[axis] - half], axis)
                made += zip(parts, np.split(x, [half], axis), strict=True)
            case _:
                made.append((network.multiply(t, 0.5), x * 0.5))
    answers = {}
    for index in {len(made) - 1, *random.integers(2, len(made), 2).tolist()}:
        network.output(f"out{index}", made[index][0])
        answers[f"out{index}"] = made[index][1]
    return network, inputs, answers


def importable(array):
    copy = armnn.aligned_empty(array.shape, array.dtype)
    copy[...] = array
    return copy


@pytest.mark.parametrize(
    ("backends", "options"),
    [
        (["CpuRef"], {}),
        (["CpuRef"], {"import_enabled": True}),
        (["CpuRef"], {"backend_options": {"CpuRef": {"memory_affinity": "buffer"}}}),
        (["CpuAcc"], {}),
        (["CpuAcc"], {"import_enabled": True}),
        (["Dense", "CpuRef"], {}),
        (["One", "Two", "CpuRef"], {}),
        (["Staging", "CpuRef"], {}),
        (["Staging", "Two", "CpuRef"], {}),
    ],
)
def test_sharing_storage_never_changes_an_answer(backends, options):
    kinds = [
        host_backend("Dense", "Tanh", "Concat"),
        lazy_device("One", "Tanh", "Reshape", "Slice"),
        lazy_device("Two", "Mul", "Concat"),
        lazy_device("Staging", "Tanh", "Mul", "Sub", stages_uploads=True),
    ]
    for seed in range(20 if "CpuAcc" in backends else 60):
        network, inputs, answers = tangle(seed)
        with load_with(network, kinds, backends, **options) as session:
            for _ in range(2):
                given = {name: importable(x) for name, x in inputs.items()}
                for name, result in session.run(given).items():
                    np.testing.assert_allclose(result, answers[name], atol=1e-5, err_msg=f"{seed}")
                np.testing.assert_equal(given, inputs)


def test_reshapes_splits_and_concatenations_cost_nothing_and_activations_work_in_place():
    network = armnn.Network()
    x = network.input("x", (4, 16))
    joined = network.concat([network.tanh(x), network.sigmoid(x)], axis=1)
    left, right = network.split(network.reshape(network.softmax(joined), (8, 16)), [8, 8], axis=1)
    network.output("y", network.subtract(left, right))
    session = armnn.load(network, ["CpuRef"])
    ran = [event.op for event in session.profile(np.ones((4, 16), np.float32))]
    assert ran == ["Tanh", "Sigmoid", "Softmax", "Sub"]
    assert session.memory.arena_bytes == session.memory.lower_bound_bytes == 4 * 32 * 4


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_imported_arrays_are_used_in_place(backend):
    copying = armnn.load(perceptron(1), [backend])
    copying.run(features())
    assert copying.memory.copied_bytes == 4 * (32 + 48 + 4)
    session = armnn.load(perceptron(1), [backend], import_enabled=True)
    x = importable(features())
    out = {name: armnn.aligned_empty(info.shape) for name, info in session.outputs.items()}
    for seed in range(2):
        x[...] = features(seed=seed)
        session.run(x, out)
        check_perceptron(out, features(seed=seed))
        assert session.memory.copied_bytes == 0
    misaligned = armnn.aligned_empty(49)[1:]
    with pytest.raises(armnn.MemoryImportError, match=r"input 'x'.*alignment of 64 bytes"):
        session.run(misaligned[None, :32])
    with pytest.raises(armnn.MemoryImportError, match=r"output 'hidden'.*alignment of 64 bytes"):
        session.run(x, out | {"hidden": misaligned[None]})
    with pytest.raises(armnn.MemoryImportError, match="byte order"):
        session.run(importable(x.astype(">f4")))
    with pytest.raises(armnn.MemoryImportError, match="overlaps"):
        session.run(x, out | {"y": x[:, :4]})
    check_perceptron(session.run(importable(features(seed=5))), features(seed=5))
    check_perceptron(out, features(seed=1))


def test_export_can_be_turned_off_alone():
    session = armnn.load(perceptron(1), ["CpuRef"], import_enabled=True, export_enabled=False)
    check_perceptron(session.run(importable(features())), features())
    assert session.memory.copied_bytes == 4 * (48 + 4)


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_a_real_models_totals_agree_with_a_counting_allocator(corpus, name):
    allocator = CountingAllocator()
    runtime = armnn.Runtime({"CpuRef": allocator})
    network = armnn.read_model(corpus / f"{name}.tflite")
    with runtime.load_network(armnn.optimize(network, ["CpuRef"], runtime)) as session:
        calls = allocator.calls
        session.run(dict(np.load(corpus / f"{name}.inputs.npz")))
        memory = session.memory
        assert memory.arena_bytes + memory.scratch_bytes + memory.weights_bytes == allocator.held
        assert memory.lower_bound_bytes <= memory.arena_bytes <= 1.10 * memory.lower_bound_bytes
        assert allocator.calls == calls
    assert allocator.held == 0


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_on_cpuacc_the_arena_is_tight_and_a_run_allocates_only_its_outputs(corpus, name):
    inputs = dict(np.load(corpus / f"{name}.inputs.npz"))
    with armnn.load(corpus / f"{name}.tflite", ["CpuAcc", "CpuRef"]) as session:
        session.run(inputs)
        tracemalloc.start()
        outputs = session.run(inputs)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak <= sum(array.nbytes for array in outputs.values()) + 4096
        assert session.memory.arena_bytes <= 1.10 * session.memory.lower_bound_bytes


@pytest.mark.parametrize("rows", [512, None])
@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_large_arrays_are_used_where_they_lie(backend, rows):
    network = armnn.Network()
    network.output("y", network.relu(network.relu(network.input("x", (rows, 512)))))
    x = np.random.default_rng(0).standard_normal(512 * 512 + 1, np.float32)
    first, second = x[1:].reshape(512, 512), x[:-1].reshape(512, 512)
    first.flags.writeable = False
    with armnn.load(network, [backend]) as session:
        results = [session.run(first)["y"], session.run(second)["y"]]
        assert session.memory.copied_bytes == 0
        results.append(session.run(first.T)["y"])
        assert session.memory.copied_bytes == first.nbytes
    for result, given in zip(results, (first, second, first.T), strict=True):
        np.testing.assert_array_equal(result, np.maximum(given, 0))
    assert x.min() < 0

"""A caller's memory used in place: NumPy, DLPack and PyOpenCL."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
from pyopencl.tools import ImmediateAllocator, MemoryPool

import armnn
from armnn_gpuacc.device import Device
from support.gpuacc import load
from support.networks import check_perceptron, features, host_backend, perceptron, plugin

OUTPUTS = {"y": (1, 4), "hidden": (1, 48)}


class Producer:
    """Another library's tensor."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def importable(array):
    copy = armnn.aligned_empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def host_outputs():
    return {name: armnn.aligned_empty(shape) for name, shape in OUTPUTS.items()}


def device_outputs(queue):
    return {name: cl_array.empty(queue, shape, np.float32) for name, shape in OUTPUTS.items()}


def fetched(arrays):
    return {name: array.get() for name, array in arrays.items()}


@pytest.fixture(scope="module")
def queue():
    """The caller's own, which the session is told of."""
    return cl.CommandQueue(Device.open().context)


@pytest.fixture(scope="module")
def session(queue):
    with load(perceptron(), gpuacc={"queue": queue}) as session:
        yield session


@pytest.fixture(scope="module")
def importing():
    with load(perceptron(1), import_enabled=True) as session:
        yield session


@pytest.mark.parametrize("wrap", [np.asarray, Producer])
def test_frames_changed_in_place_are_seen_and_nothing_is_copied(importing, wrap):
    """U14."""
    x, out = armnn.aligned_empty((1, 32)), host_outputs()
    for seed in range(3):
        x[...] = features(seed=seed)
        importing.run(wrap(x), {name: wrap(array) for name, array in out.items()})
        check_perceptron(out, features(seed=seed))
        assert importing.memory.copied_bytes == 0


def test_without_import_any_array_is_copied_silently(session):
    x = armnn.aligned_empty(65)[None, 1::2]
    x[...] = features()
    out = {name: np.empty((1, 2 * size), np.float32)[:, ::2] for name, (_, size) in OUTPUTS.items()}
    session.run(Producer(x), out)
    check_perceptron(out, features())
    assert session.memory.copied_bytes == 4 * (32 + 4 + 48)


def test_a_misaligned_array_is_refused_with_the_alignment_that_it_needs(importing):
    """U14."""
    misaligned, x = armnn.aligned_empty(49)[None, 1:], importable(features())
    with pytest.raises(armnn.MemoryImportError, match=r"input 'x'.*alignment of 64 bytes"):
        importing.run(misaligned[:, :32])
    with pytest.raises(armnn.MemoryImportError, match=r"output 'hidden'.*alignment of 64 bytes"):
        importing.run(x, host_outputs() | {"hidden": misaligned})
    check_perceptron(importing.run(x), x)


def test_the_alignment_that_it_names_is_enough(importing):
    x = armnn.aligned_empty(48)[None, 16:]
    out = {name: armnn.aligned_empty(16 + size)[None, 16:] for name, (_, size) in OUTPUTS.items()}
    x[...] = features()
    importing.run(x, out)
    check_perceptron(out, features())


def test_export_can_be_turned_off_alone():
    with load(perceptron(1), import_enabled=True, export_enabled=False) as session:
        check_perceptron(session.run(importable(features())), features())
        assert session.memory.copied_bytes == 4 * (4 + 48)


@pytest.mark.parametrize("pooled", [False, True])
def test_pyopencl_arrays_stay_on_the_device(session, queue, pooled):
    pool, out = MemoryPool(ImmediateAllocator(queue)) if pooled else None, device_outputs(queue)
    for seed in range(2):
        x = cl_array.to_device(queue, features(seed=seed), pool, async_=True)
        assert session.run(x, out)["y"] is out["y"]
        check_perceptron(fetched(out), features(seed=seed))
        assert session.memory.copied_bytes == 0
    check_perceptron(session.run(features(seed=5)), features(seed=5))
    check_perceptron(fetched(out), features(seed=1))


def test_an_array_may_be_part_of_another_and_bring_a_new_batch_size(session, queue):
    x = cl_array.to_device(queue, features(4))
    check_perceptron(session.run(x[1:3]), features(4)[1:3])
    assert session.memory.copied_bytes == 2 * 4 * (4 + 48)


def test_a_bare_buffer_takes_the_shape_of_its_port(session, queue):
    flags, out = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, device_outputs(queue)
    x = cl.Buffer(queue.context, flags, hostbuf=features())
    session.run(x, {name: array.data for name, array in out.items()})
    check_perceptron(fetched(out), features())


def test_one_session_feeds_the_next_in_the_callers_own_context():
    queue, network = cl.CommandQueue(cl.Context([Device.open().info])), armnn.Network()
    network.output("y", network.softmax(network.input("x", (1, 32))))
    between, options = cl_array.empty(queue, (1, 32), np.float32), {"queue": queue}
    with load(network, gpuacc=options) as first, load(perceptron(1), gpuacc=options) as second:
        first.run(features(), between)
        check_perceptron(second.run(between), first.run(features())["y"])
    with load(network) as stranger, pytest.raises(armnn.MemoryImportError, match="'queue'"):
        stranger.run(between)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda wide: wide[:, 1:33], "alignment of 16 bytes"),
        (lambda wide: wide[:, ::2], "one block"),
        (lambda wide: wide, r"shape \(None, 32\), got \(1, 64\)"),
        (lambda wide: wide.view(np.int32)[:, :32], "float32, got int32"),
        (lambda wide: wide.data[:64], "64 bytes, and 128 are needed"),
    ],
)
def test_an_unfit_device_input_is_refused(session, queue, make, message):
    with pytest.raises(armnn.ArmnnError, match=message):
        session.run(make(cl_array.empty(queue, (1, 64), np.float32)))


def test_device_outputs_must_be_writeable_and_apart_from_the_rest(session, queue):
    start = Device.open().alignment // 4
    whole, out = cl_array.empty(queue, (1, 2 * start), np.float32), device_outputs(queue)
    x = whole[:, start : start + 32]
    cl.enqueue_copy(queue, whole.data, features(), dst_offset=4 * start)
    read_only = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, 16)
    with pytest.raises(armnn.InvalidArgumentError, match="read-only"):
        session.run(x, out | {"y": read_only})
    for overlapping in (x[:, 28:], whole.data[4 * start :]):
        with pytest.raises(armnn.MemoryImportError, match="overlaps an output"):
            session.run(x, out | {"y": overlapping})
    out["y"] = whole[:, start - 4 : start]
    session.run(x, out)
    check_perceptron(fetched(out), features())


def test_a_device_array_for_a_node_on_the_host_is_refused(queue):
    runtime = armnn.Runtime(plugins=[plugin(backends=[host_backend("Dense", "FullyConnected")])])
    with load(perceptron(1), runtime, ["Dense", "GpuAcc"]) as session:
        with pytest.raises(armnn.MemoryImportError, match="its node runs on the host"):
            session.run(cl_array.to_device(queue, features()))
        check_perceptron(session.run(features()), features())

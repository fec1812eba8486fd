"""Plans with open sizes against plans with fixed ones, on random graphs and between guard pages."""

import random
from functools import partial

import numpy as np
import pytest

import armnn
from armnn import ops
from support.cpuacc.guarded import Guarded, load_on
from support.cpuacc.open_sizes import leave_no_spare_room, sides_of_guards
from support.cpuacc.sketch import Sketch

CHANNELS = 16  # The same in every layer, so that the graphs share their kernels.
# Around a tile, a vector, a transposed square and a growth of capacity, and far past them.
SIZES = [0, 1, 2, 3, 5, 7, 8, 9, 13, 15, 16, 17, 24, 33, 64, 65, 130]


@pytest.fixture
def no_spare_room(monkeypatch):
    leave_no_spare_room(monkeypatch)


def pooled(kind):
    return lambda n, x: n.apply(ops.Pool2d(kind, (3, 3), (2, 2), "same"), x)


def resized(method):
    def resize(n, x):
        return n.append(macro(lambda net, y: net.apply(op(y), y), x))[0]

    def op(y):
        return ops.Resize((2 * y.shape[1], y.shape[2] + 3), method, half_pixel_centers=True)

    return resize


def macro(expand, x):
    """A node that is built from the plan's own sizes."""

    class Sized(armnn.network.Macro):
        takes_open_sizes = True

        def expand(self, network, y):
            return expand(network, y)

    declared = armnn.graph.Tensor((None, None, None, CHANNELS), x.dtype)
    return armnn.graph.Node(Sized(), (x,), (declared,), "sized")


def mixed_along_rows(n, x):
    """Products whose rows, columns and depth are all open, and a softmax of open length."""
    scores = n.softmax(n.multiply(n.matmul(x, n.transpose(x, (0, 1, 3, 2))), 0.05))
    return n.matmul(scores, x)


def doubled(n, x):
    op = ops.TransposeConv2d((2, 2), ((1, 0), (0, 1)))
    return n.apply(op, x, n.w(CHANNELS, 3, 3, CHANNELS), n.w(CHANNELS))


def through_planes(n, x):
    planes = n.apply(ops.Slice.of(slice(None), slice(3), slice(None), slice(None)), to_planes(n, x))
    return n.conv(n.transpose(n.tanh(planes), (0, 2, 3, 1)), CHANNELS, 3)


def to_planes(n, x):
    return n.transpose(x, (0, 3, 1, 2))


def largest_place(n, x, axis):
    places = n.apply(ops.ArgReduce(axis), n.apply(ops.Cast(np.int32), n.multiply(x, 4.0)))
    n.output(f"places{len(n.outputs)}", places)
    return x


LAYERS = {
    "winograd": lambda n, x: n.conv(x, CHANNELS, 3),
    "strided": lambda n, x: n.conv(x, CHANNELS, 3, stride=2),
    "dilated": lambda n, x: n.conv(x, CHANNELS, (1, 3), dilation=2),
    "inverted": lambda n, x: n.add(x, n.conv(n.depthwise(n.conv(x, 96)), CHANNELS)),
    "depthwise": lambda n, x: n.depthwise(x, 3, 2),
    "dense": lambda n, x: n.dense(x, CHANNELS),
    "doubled": doubled,
    "max_pool": pooled(ops.PoolKind.MAX),
    "average_pool": pooled(ops.PoolKind.AVERAGE),
    "nearest": resized(ops.ResizeMethod.NEAREST),
    "bilinear": resized(ops.ResizeMethod.BILINEAR),
    "gate": lambda n, x: n.multiply(x, n.sigmoid(n.mean(x, (1, 2), keep_dims=True))),
    "centred_planes": lambda n, x: n.subtract(x, n.mean(x, 1, keep_dims=True)),
    "turned": lambda n, x: n.transpose(x, (0, 2, 1, 3)),
    "joined": lambda n, x: n.concat([x, n.tanh(x)], 2),
    "cropped": lambda n, x: n.apply(ops.Slice.along(2, slice(1, None), 4), x),
    "reversed": lambda n, x: n.apply(ops.Slice.along(1, slice(None, None, -2), 4), x),
    "padded": lambda n, x: n.pad(x, [(0, 0), (1, 2), (3, 0), (0, 0)], 0.5),
    "mirrored": lambda n, x: n.apply(
        ops.Pad(((0, 0), (2, 1), (0, 2), (0, 0)), ops.PadMode.REFLECT), x
    ),
    "mixed": mixed_along_rows,
    "planes": through_planes,
    "search": partial(largest_place, axis=1),
}


def graph(names, seed=0):
    n = Sketch(seed)
    x = n.input("x", ("batch", "height", "width", CHANNELS))
    for name in names:
        x = LAYERS[name](n, x)
    n.output("y", x)
    n.output("planes", to_planes(n, x))
    return n


def outcome(session, x):
    try:
        return session.run(x)
    except armnn.InvalidArgumentError:
        return None


def assert_holds_at(network, shapes, session):
    for number, shape in enumerate(shapes):
        x = np.random.default_rng(number).standard_normal((*shape, CHANNELS), np.float32)
        results = outcome(session, x)
        try:
            expected = armnn.load(network, ["CpuRef"], input_shapes={"x": x.shape}).run(x)
        except armnn.InvalidArgumentError:
            assert results is None, shape
            continue
        for name, array in expected.items():
            assert results[name].shape == array.shape, shape
            if array.dtype.kind == "f":
                tolerance = 1e-4 * np.nanmax(np.abs(array), initial=0) + 1e-6
                np.testing.assert_allclose(results[name], array, 0, tolerance, err_msg=str(shape))
            else:
                np.testing.assert_array_equal(results[name], array, str(shape))
    assert not [plan for plan in session.plans if "failed" in plan.reason + plan.why_fixed]


@pytest.mark.parametrize("name", LAYERS)
def test_one_plan_serves_every_size(name, no_spare_room):
    network = graph([name])
    session = load_on(Guarded, network, ["CpuRef"], threads=1)
    assert_holds_at(network, [(1, 20, 21)], session)
    assert_holds_at(network, [(1, 4, 3), (1, 9, 17), (1, 65, 130), (1, 7, 8), (1, 33, 5)], session)
    assert [plan.reason for plan in session.plans] == ["the first run"]
    assert {each.backend for each in session.placement} == {"Guarded"}


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_at_random_sizes(seed, no_spare_room):
    choose = random.Random(seed)
    network = graph(choose.sample(sorted(LAYERS.keys() - {"search"}), 3), seed)
    options = {"flush_with": choose.choice(["start", "end"])}
    session = load_on(Guarded, network, ["CpuRef"], options, threads=1 + seed % 3)
    shapes = [(choose.choice([1, 2, 3]), *choose.choices(SIZES, k=2)) for _ in range(12)]
    assert_holds_at(network, [*shapes, (0, 5, 5), (2, 1, 1)], session)
    sides = sides_of_guards(session, (2, 9, 8, CHANNELS), np.float32)
    assert_holds_at(network, [shape[:3] for shape in sides], session)


@pytest.mark.parametrize("seed", range(3))
def test_a_size_that_creeps_up_meets_each_side_of_each_capacity(seed):
    network = graph(random.Random(seed).sample(sorted(LAYERS.keys() - {"search"}), 3), seed)
    session = load_on(Guarded, network, ["CpuRef"], threads=1 + seed)
    assert_holds_at(network, [(2, 6, width) for width in [*range(4, 36), 5]], session)


def test_a_result_has_the_same_bits_whatever_came_before():
    network = graph(["winograd", "inverted", "gate"])
    images = [np.random.default_rng(n).random((1, n, n + 3, CHANNELS), "f") for n in (70, 6, 31)]
    sessions = [armnn.load(network, ["CpuAcc"], threads=threads) for threads in (1, 2)]
    forwards = [sessions[0].run(x) for x in images]
    backwards = [sessions[1].run(x) for x in reversed(images)]
    np.testing.assert_equal(forwards, backwards[::-1])


@pytest.mark.usefixtures("no_spare_room")
def test_a_range_from_a_given_number_is_one_pass():
    class Range(armnn.network.Macro):
        takes_open_sizes = True

        def expand(self, network, x, first):
            return network.add(first, network.apply(ops.Arange(x.shape[0])))

    n = Sketch()
    inputs = n.input("x", (None,)), n.input("first", (), np.int64)
    declared = armnn.graph.Tensor((None,), np.int64)
    n.output("y", n.append(armnn.graph.Node(Range(), inputs, (declared,), "range"))[0])
    with load_on(Guarded, n, threads=2) as session:
        for size, first in zip([*SIZES, 300_001], range(-(2**40), 2**41, 2**37), strict=False):
            feeds = {"x": np.zeros(size, np.float32), "first": np.array(first)}
            np.testing.assert_array_equal(session.run(feeds)["y"], first + np.arange(size))
        assert [layer.op for layer in session.profile(feeds)] == ["ArangeFrom"]

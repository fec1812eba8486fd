"""One plan of quantised layers has CpuRef's bits at every size, between guard pages."""

import random

import numpy as np
import pytest

import armnn
from armnn import Quantization, ops
from armnn_cpuacc.jit import cache
from support.cpuacc.guarded import Guarded, load_on
from support.cpuacc.integers import conv, depthwise, layer, values
from support.cpuacc.open_sizes import leave_no_spare_room, sides_of_guards
from support.cpuacc.sketch import Sketch

CHANNELS = 16
SCALE = Quantization(0.05, 3)
SHAPES = [(2, 1, 1), (3, 2, 7), (2, 9, 17), (2, 75, 130), (5, 33, 4)]


class Stretch(armnn.network.Macro):
    takes_open_sizes = True

    def expand(self, network, x):
        size = 2 * x.shape[1], x.shape[2] + 3
        return network.apply(ops.Resize(size, half_pixel_centers=True), x)


def stretched(n, x):
    declared = armnn.graph.Tensor((None, None, None, CHANNELS), x.dtype, x.quantization)
    n.append(armnn.graph.Node(Stretch(), (x,), (declared,), "stretched"))
    return declared


def binary(n, kind, a, b):
    return n.apply(ops.Binary(ops.BinaryKind(kind)), a, b, quantization=SCALE)


def mean(n, x, axes):
    return n.apply(ops.Reduce(ops.ReduceKind.MEAN, axes, True), x, quantization=SCALE)


def as_unsigned(n, x):
    return n.apply(ops.Quantize("uint8", Quantization(0.031, 121)), x)


LAYERS = {
    "windows": lambda n, x: conv(n, conv(n, x, 64, (3, 3), strides=(2, 2)), 128, (3, 3)),
    "inverted": lambda n, x: binary(n, "add", x, conv(n, depthwise(n, conv(n, x, 96)), CHANNELS)),
    "depthwise": lambda n, x: depthwise(n, depthwise(n, x, dilations=(3, 2)), strides=(2, 2)),
    "dense": lambda n, x: layer(n, ops.FullyConnected(), x, CHANNELS, CHANNELS),
    "doubled": lambda n, x: layer(n, ops.TransposeConv2d((2, 2)), x, CHANNELS, 3, 3, CHANNELS),
    "pool": lambda n, x: n.apply(ops.Pool2d(ops.PoolKind.AVERAGE, (3, 3), (2, 2), "same"), x),
    "gate": lambda n, x: binary(n, "mul", x, mean(n, x, (1, 2))),
    "centred": lambda n, x: binary(n, "add", x, mean(n, x, (1,))),
    "resized": stretched,
    "resized_unsigned": lambda n, x: stretched(n, as_unsigned(n, x)),
    "softmax": lambda n, x: n.apply(ops.Softmax(2), x, quantization=Quantization(1 / 256, -128)),
}


def graph(names):
    n = Sketch()
    x = n.input("x", ("batch", "height", "width", CHANNELS), np.int8, Quantization(0.031, -7))
    for name in names:
        x = LAYERS[name](n, x)
    n.output("y", x)
    return n


def assert_same_bits(n, session, shape):
    image = values(n, shape, np.int8)
    try:
        expected = armnn.load(n, ["CpuRef"], input_shapes={"x": shape}).run(image)
    except armnn.InvalidArgumentError:
        with pytest.raises(armnn.InvalidArgumentError):
            session.run(image)
    else:
        np.testing.assert_array_equal(session.run(image)["y"], expected["y"], str(shape))


@pytest.mark.parametrize("name", LAYERS)
def test_one_plan_and_its_kernels_serve_every_size(name, monkeypatch):
    leave_no_spare_room(monkeypatch)
    n = graph([name])
    with load_on(Guarded, n, threads=2) as session:
        for shape in [(2, 20, 21), *SHAPES]:
            assert_same_bits(n, session, (*shape, CHANNELS))
            monkeypatch.setattr(cache, "object_files", None)
        assert len(session.plans) == 1


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_at_random_sizes_and_beside_each_guard(seed, monkeypatch):
    leave_no_spare_room(monkeypatch)
    choose = random.Random(seed)
    n = graph(choose.sample(["inverted", "depthwise", "dense", "pool", "gate", "resized"], 3))
    options = {"flush_with": choose.choice(["start", "end"])}
    with load_on(Guarded, n, ["CpuRef"], options, threads=1 + seed % 3) as session:
        for _ in range(8):
            height, width = choose.choices(range(1, 40), k=2)
            assert_same_bits(n, session, (choose.randint(1, 3), height, width, CHANNELS))
        for shape in sides_of_guards(session, (2, 9, 8, CHANNELS), np.int8):
            assert_same_bits(n, session, shape)


def test_a_dynamically_quantised_transformer_has_one_plan_for_all_lengths(corpus):
    model = corpus / "minilm_dynamic_int8.onnx"
    sample = dict(np.load(model.with_suffix(".inputs.npz")))
    with armnn.load(model, ["CpuAcc", "CpuRef"], threads=1) as session:
        results = {}
        for length in (19, 2, 128, 33, 19):
            feeds = {name: array[:, :length] for name, array in sample.items()}
            result = session.run(feeds)
            np.testing.assert_equal(result, results.setdefault(length, result))
        assert len(session.plans) == 1

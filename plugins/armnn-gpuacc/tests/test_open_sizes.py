"""One plan and one set of programs serve every size."""

import attrs
import numpy as np
import pytest

import armnn
from armnn import ops
from armnn_gpuacc.backend import GpuAcc
from armnn_gpuacc.device import Device, transfer
from armnn_gpuacc.device.programs import Programs
from armnn_gpuacc.fusion import batch_split
from armnn_gpuacc.launch import Target
from support.gpuacc import load

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return (RANDOM.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)


def layer(network, op, x, *shape):
    return network.apply(op, x, *map(network.constant, (weights(*shape), weights(shape[0]))))


def encoder():
    network = armnn.Network()
    x = network.input("x", ("batch", "length", 16))
    projections = [layer(network, ops.FullyConnected(), x, 16, 16) for _ in range(3)]
    y = network.add(network.apply(ops.Attention(2, 0.3), *projections), x)
    y = network.apply(ops.LayerNorm(), y, *(network.constant(weights(16)) for _ in range(2)))
    network.output("y", network.softmax(network.concat([y, x], 1), axis=1))
    return network


def detector():
    network = armnn.Network()
    y = layer(
        network, ops.Conv2d((2, 2), "same"), network.input("x", (1, None, None, 4)), 8, 3, 3, 4
    )
    y = network.apply(ops.Pad(((0, 0), (1, 0), (0, 2), (0, 0)), ops.PadMode.EDGE), y)
    y = network.apply(ops.Resize((9, 6)), y)
    network.output("y", y)
    return network


def run_all(network, shapes, monkeypatch):
    """Check each shape against CpuRef. Give the plans, and the programs built after the first."""
    late = []
    with load(network) as session, load(network, backends=["CpuRef"]) as reference:
        for shape in shapes:
            x = RANDOM.standard_normal(shape, np.float32)
            np.testing.assert_allclose(session.run(x)["y"], reference.run(x)["y"], atol=2e-5)
            add = Programs._add
            monkeypatch.setattr(Programs, "_add", lambda *x, add=add: late.append(add(*x)))
        return session.plans, late


@pytest.mark.parametrize(
    ("network", "shapes"),
    [
        (encoder, [(2, 5, 16), (3, 33, 16), (2, 1, 16), (7, 70, 16), (2, 5, 16)]),
        (detector, [(1, 9, 8, 4), (1, 30, 17, 4), (1, 4, 5, 4), (1, 9, 8, 4)]),
    ],
)
def test_a_new_size_makes_no_plan_and_builds_no_program(network, shapes, monkeypatch):
    plans, late = run_all(network(), shapes, monkeypatch)
    assert (len(plans), late) == (1, [])


def test_an_open_batch_is_sent_in_pieces_once_it_is_large(monkeypatch):
    card = attrs.evolve(Device.open(), shares_host_memory=False, overlaps_copies=True)
    monkeypatch.setattr(Device, "open", lambda *_: card)
    monkeypatch.setattr(transfer, "LEAST_BYTES", 2**14)
    monkeypatch.setattr(batch_split, "_PIXELS_PER_UNIT", 0)
    network = armnn.Network()
    y = network.apply(ops.Pool2d(ops.PoolKind.MAX, (1, 1)), network.input("x", (None, 8, 8, 4)))
    network.output("y", network.softmax(y))
    plans, late = run_all(network, [(batch, 8, 8, 4) for batch in (2, 32, 27, 3, 17)], monkeypatch)
    assert (len(plans), late) == (2, [])  # Loading prepares for a batch of 1.


def test_tuning_gives_each_shape_a_plan(tmp_path):
    network = armnn.Network()
    network.output("y", network.softmax(network.input("x", (2, None))))
    with load(network, gpuacc={"tuning_level": 1, "tuning_file": tmp_path / "file"}) as session:
        for length in (3, 4):
            session.run(np.zeros((2, length), np.float32))
        assert len(session.plans) == 2


def test_each_part_of_an_open_batch_gets_the_tile_for_its_size(monkeypatch):
    card = attrs.evolve(Device.open(), shares_host_memory=False, overlaps_copies=True)
    hopper = Target(132, 1024, 48 * 1024, is_gpu=True, ptx=True, hopper=True)
    monkeypatch.setattr(Device, "open", lambda *_: card)
    monkeypatch.setattr(Device, "target", hopper)
    kernels = []

    def link(backend, layers, context):
        launches = (launch for layer in layers for launch in layer.launches)
        kernels[:] = [x.source for x in launches if context.sizes.evaluate(x.global_size[0])]
        return lambda: None

    monkeypatch.setattr(GpuAcc, "link", link)
    network = armnn.Network()
    x = network.input("x", (None, 64, 64, 16))
    network.output("y", network.softmax(layer(network, ops.Conv2d(), x, 16, 1, 1, 16)))
    with load(network, fp16=True) as session:
        session.run(np.zeros((32, 64, 64, 16), np.float32))
    products = [source for source in kernels if "void gemm(" in source]
    assert (len(products), len(set(products))) == (2, 1)

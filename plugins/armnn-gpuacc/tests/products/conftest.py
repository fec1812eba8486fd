"""Runs the product kernels bare, between guard values, and holds them to CpuRef.

They run on a GPU if there is one. Elsewhere, tests still choose tiles as if there were.
"""

import attrs
import numpy as np
import pyopencl as cl
import pytest

import armnn
from armnn.graph import Graph, Tensor
from armnn_gpuacc import lowering
from armnn_gpuacc.device import Device
from armnn_gpuacc.fusion.blocks import fuse
from armnn_gpuacc.fusion.first_layer import unfold_rows
from armnn_gpuacc.launch import Target

GUARD = 64  # Elements of NaN on either side of a tensor.
TOLERANCE = {"float": 2e-5, "tf32": 3e-3, "half": 4e-3}  # Of the largest output.
DEVICE = Device.open()


def pytest_generate_tests(metafunc):
    if "precision" in metafunc.fixturenames:
        metafunc.parametrize(
            "precision", ["float", "half", *(["tf32"] if DEVICE.takes_ptx else [])]
        )


class Bench:
    """A network under construction, with random inputs and weights."""

    def __init__(self):
        self.network, self.values = armnn.Network(), {}
        self.apply = self.network.apply
        self._random = np.random.default_rng(0)

    def input(self, *shape):
        tensor = self.network.input(f"x{len(self.values)}", shape)
        self.values[tensor] = self._random.standard_normal(shape, np.float32)
        return tensor

    def weights(self, *shape):
        scale = np.prod(shape[1:]) ** -0.5
        return self.network.constant(self._random.standard_normal(shape) * scale, np.float32)

    def layer(self, op, x, outputs, *filter_size):
        """A convolution or, with no filter size, a fully connected layer."""
        channels = x.shape[-1] // getattr(op, "groups", 1)
        weights = self.weights(outputs, *filter_size, channels)
        return self.apply(op, x, weights, self.weights(outputs))

    def target(self, precision="float", **changes):
        device = DEVICE.info
        limits = (device.max_work_group_size, min(device.local_mem_size, 48 * 1024))
        modes = {"fp16": precision == "half", "fast_math": precision == "tf32"}
        traits = {
            "is_gpu": DEVICE.takes_ptx,
            "ptx": DEVICE.takes_ptx,
            "hopper": DEVICE.target.hopper,
        }
        return attrs.evolve(Target(132, *limits, **traits, **modes), **changes)

    def fused(self, *outputs, **changes):
        graph = Graph.pruned(self.network.nodes, self.values, outputs)
        target = self.target(**changes)
        return fuse(unfold_rows(graph, target), target)

    def check(self, output, precision="float", choose=lambda names: names[:1], **changes):
        """Compare with CpuRef the variants that `choose` picks for the last node. Return them."""
        target = self.target(precision, **changes)
        graph = self.fused(output, precision=precision, **changes)
        expected = self.reference(output)
        stored = np.float16 if precision == "half" else np.float32
        variables = {x for node in graph.nodes for x in (*node.inputs, node.output)}
        retyped = {x: Tensor(x.shape, stored) for x in variables if not x.is_constant}
        *earlier, last = (
            lowering.variants(
                attrs.evolve(node.substitute(retyped), outputs=(retyped[node.output],)), target
            )
            for node in graph.nodes
        )
        values = {retyped[x]: value for x, value in self.values.items() if x in retyped}
        launches = [launch for node in earlier for launch in next(iter(node.ways.values()))()]
        names = choose(list(last.ways))
        assert names
        for name in names:
            actual = _run([*launches, *last.ways[name]()], values, retyped[graph.outputs[0]])
            tolerance = TOLERANCE[precision] * np.nanmax(np.abs(expected))
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=name)
        return names

    def run(self, output):
        """The result of a network that fuses into one kernel."""
        (node,) = self.fused(output).nodes
        likeliest, *_ = lowering.variants(node, self.target()).ways.values()
        return _run(likeliest(), self.values, node.output)

    def reference(self, output):
        network = self.network.snapshot()
        network.output("y", output)
        runtime = armnn.Runtime()
        with runtime.load_network(armnn.optimize(network, ["CpuRef"], runtime)) as session:
            return session.run({x.name: value for x, value in self.values.items()})["y"]


def _run(launches, values, output):
    buffers = {}

    def locate(tensor):
        if tensor not in buffers:
            host = np.full(tensor.size + 2 * GUARD, np.nan, tensor.dtype)
            if tensor.is_constant or tensor in values:
                host[GUARD:-GUARD] = values.get(tensor, tensor.constant and tensor.value).ravel()
            buffers[tensor] = cl.Buffer(DEVICE.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
        return buffers[tensor], GUARD

    for launch in launches:
        kernel = cl.Kernel(DEVICE.programs.build(launch.source), launch.kernel)
        for position, value in enumerate(launch.values(locate)):
            kernel.set_arg(position, value)
        cl.enqueue_nd_range_kernel(DEVICE.queue, kernel, launch.global_size, launch.local_size)
    result = np.empty(output.size + 2 * GUARD, output.dtype)
    cl.enqueue_copy(DEVICE.queue, result, buffers[output])
    assert np.isnan(result[:GUARD]).all() and np.isnan(result[-GUARD:]).all()
    return result[GUARD:-GUARD].reshape(output.shape)


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def device():
    """The context, the device and the function that builds programs."""
    return DEVICE.context, DEVICE.info, DEVICE.programs.build

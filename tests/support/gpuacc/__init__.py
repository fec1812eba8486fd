"""What GpuAcc's tests share. They run on the best OpenCL device, which may be PoCL's CPU."""

import os

import numpy as np
import pyopencl as cl

import armnn
from armnn_gpuacc.device import Device
from armnn_gpuacc.tuning import Tuner
from support.loading import runtime as shared_runtime


def is_thorough():
    """A program takes PoCL a second to build, so by default it gets a sample of the cases."""
    return os.environ.get("ARMNN_CASES") == "all" or Device.open().is_gpu


def load(network, runtime=None, backends=("GpuAcc",), *, gpuacc=None, replans=False, **options):
    """`gpuacc` has the backend's options. Unless it `replans`, each kernel must build and fit."""
    runtime = runtime or shared_runtime()
    options["backend_options"] = {"GpuAcc": gpuacc or {}}
    optimized = armnn.optimize(network, backends, runtime, **options)
    session = runtime.load_network(optimized)
    if backend := optimized._source.backends.ready.get("GpuAcc"):
        assert backend._compiler._tries_each_kernel == replans
    return session


def take_way(monkeypatch, rank):
    """Have each node run its variant of this rank."""

    def launches(_, node):
        return [*node.ways.values()][rank % len(node.ways)]()

    monkeypatch.setattr(Tuner, "launches", launches)


def one_by_one():
    """Arm NN's test network: y = 1.0 * x."""
    network = armnn.Network()
    x = network.input("x", (1, 1))
    network.output("y", network.fully_connected(x, np.ones((1, 1)), name="fully connected"))
    return network


def fail_as_the_driver_does(*_, **__):
    """PyOpenCL's errors cannot be made by hand. This is that of a buffer too large to have."""
    cl.Buffer(Device.open().context, cl.mem_flags.READ_WRITE, 0)


class Spy:
    """Stands for a module, with some of its names replaced."""

    def __init__(self, module, **replacements):
        self._module = module
        vars(self).update(replacements)

    def __getattr__(self, name):
        return getattr(self._module, name)

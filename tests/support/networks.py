"""Small networks with answers known from NumPy, and small backends, for the runtime's tests."""

from types import SimpleNamespace

import numpy as np

import armnn
from armnn.backend import HostBackend, HostTensor, Status
from armnn_cpuref import kernel_for

_RANDOM = np.random.default_rng(0)
FIRST = _RANDOM.standard_normal((48, 32), np.float32)
SECOND = _RANDOM.standard_normal((4, 48), np.float32)


def perceptron(batch=None):
    """x [batch, 32] -> hidden [batch, 48], y [batch, 4]."""
    network = armnn.Network()
    x = network.input("x", (batch, 32))
    hidden = network.tanh(network.fully_connected(x, FIRST, name="first"), name="squash")
    network.output("y", network.softmax(network.fully_connected(hidden, SECOND, name="second")))
    network.output("hidden", hidden)
    return network


def features(batch=1, seed=0):
    return np.random.default_rng(seed).standard_normal((batch, 32), np.float32) / 8


def check_perceptron(results, x):
    hidden = np.tanh(x @ FIRST.T)
    powers = np.exp(hidden @ SECOND.T)
    assert list(results) == ["y", "hidden"]
    np.testing.assert_allclose(results["hidden"], hidden, atol=1e-5)
    np.testing.assert_allclose(results["y"], powers / powers.sum(1, keepdims=True), atol=1e-5)


def plugin(**answers):
    """A plugin whose hook `armnn_NAME` gives `answers[NAME]`."""

    def hook(answer):
        return armnn.hookimpl(lambda: answer)

    hooks = {f"armnn_{name}": hook(answer) for name, answer in answers.items()}
    return SimpleNamespace(ARMNN_CONTRACT=1, **hooks)


def load_with(network, kinds, backends, **options):
    runtime = armnn.Runtime(plugins=[plugin(backends=kinds)])
    return runtime.load_network(armnn.optimize(network, backends, runtime, **options))


def host_backend(name, *labels):
    """A backend that takes the operators with these labels, or all of them."""

    class Backend(HostBackend):
        def validate_node(self, node):
            return Status() if not labels or node.op.label in labels else Status("not on my list")

        def configure_node(self, node, context):
            inputs, outputs = (
                list(map(context.host, each)) for each in (node.inputs, node.outputs)
            )

            def run():
                results = kernel_for(node)(*(handle.array for handle in inputs))
                for handle, result in zip(outputs, results, strict=True):
                    handle.array[...] = result

            return run

    Backend.name = name
    return Backend


def lazy_device(name, *labels, stages_uploads=False):
    """The same in a memory space of its own, doing nothing until it is waited for."""

    class Handle(HostTensor):
        def write(self, array):
            array = array.copy() if stages_uploads else array
            self.context.state[name].append(lambda: HostTensor.write(self, array))

        def read(self, out):
            self.context.state[name].append(lambda: HostTensor.read(self, out))

    class Device(host_backend(name, *labels)):
        memory_space = name
        waits = 0

        def setup_backend_context(self, context):
            super().setup_backend_context(context)
            context.state[name] = []

        def create_tensor(self, tensor):
            return Handle(tensor, self.backend_allocator())

        def configure_node(self, node, context):
            run = super().configure_node(node, context)
            return lambda: context.state[name].append(run)

        def synchronize(self, context):
            Device.waits += 1
            while context.state[name]:
                context.state[name].pop(0)()

    return Device

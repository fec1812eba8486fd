"""`armnn.load` without looking for the plugins again, for tests that load models by the hundred."""

import functools

import armnn


@functools.cache
def runtime():
    return armnn.Runtime()


def optimize(content, backends, **options):
    if not isinstance(content, armnn.Network):
        content = armnn.read_model(content, limits=options.get("limits"), runtime=runtime())
    return armnn.optimize(content, backends, runtime(), **options)


def load(content, backends=("CpuRef",), **options):
    return runtime().load_network(optimize(content, list(backends), **options))

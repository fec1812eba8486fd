"""Writing a kernel's case, and holding it to CpuRef."""

import math
from functools import partial

import numpy as np

import armnn
from armnn import ops

CASES = {}
CORE = []  # Those that are also run for other CPUs. Between them they use each kernel.


class Sketch(armnn.Network):
    """A network that makes up its own inputs and weights."""

    def __init__(self, seed=0):
        super().__init__()
        self.random, self.feeds = np.random.default_rng(seed), {}

    def given(self, array, quantization=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = array = np.asarray(array)
        return self.input(name, array.shape, array.dtype, quantization)

    def x(self, *shape, dtype=np.float32):
        values = self.random.standard_normal(shape)
        if dtype != np.float32:
            values = (values * 30).astype(np.int64) if dtype != np.bool_ else values > 0
        return self.given(values.astype(dtype))

    def w(self, *shape):
        spread = math.sqrt(math.prod(shape[1:]))
        return self.constant(self.random.standard_normal(shape) / spread, np.float32)

    def conv(self, x, outputs, size=1, stride=1, dilation=1, groups=1, padding="same", **more):
        size, stride, dilation = (np.broadcast_to(n, 2).tolist() for n in (size, stride, dilation))
        op = ops.Conv2d(tuple(stride), padding, tuple(dilation), groups, **more)
        return self.apply(op, x, self.w(outputs, *size, x.shape[3] // groups), self.w(outputs))

    def depthwise(self, x, size=3, stride=1, **more):
        return self.conv(x, x.shape[3], size, stride, groups=x.shape[3], **more)

    def dense(self, x, outputs):
        return self.apply(ops.FullyConnected(), x, self.w(outputs, x.shape[-1]), self.w(outputs))

    def unary(self, kind, x, *attributes):
        return self.apply(ops.Unary(ops.UnaryKind(kind), *attributes), x)


def build(name):
    sketch = Sketch()
    results = CASES[name](sketch)
    for number, tensor in enumerate(results if isinstance(results, list | tuple) else [results]):
        sketch.output(f"y{number}", tensor)
    return sketch


def assert_matches_reference(sketch, results, share=2e-5):
    with armnn.load(sketch, ["CpuRef"]) as session:
        expected = session.run(sketch.feeds)
    for name, array in expected.items():
        assert (results[name].shape, results[name].dtype) == (array.shape, array.dtype)
        if array.dtype.kind == "f":
            tolerance = share * np.abs(array[np.isfinite(array)]).max(initial=0) + 1e-6
            np.testing.assert_allclose(results[name], array, 0, tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(results[name], array, name)


def case(function=None, *, core=False):
    if function is None:
        return partial(case, core=core)
    CASES[function.__name__] = function
    CORE.extend([function.__name__] * core)
    return function

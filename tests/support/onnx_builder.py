"""Small ONNX models written as expressions, and ONNX Runtime as their oracle."""

import functools
import itertools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from support.loading import optimize, runtime

onnxruntime.set_default_logger_severity(4)


class OnnxGraph:
    """`graph.Relu(x)` adds a node and gives its output's name. An array becomes an initialiser."""

    def __init__(self, seed=0, opset=21):
        self.rng = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.initializers, self.inputs, self.feeds = [], [], [], {}
        self.unbounded = []  # The inputs that may hold any value: not indices, sizes or divisors.
        self.names = (f"t{number}" for number in itertools.count())

    def subgraph(self):
        """A branch or a loop's body, which may use this graph's values."""
        inner = OnnxGraph(self.rng, self.opset)
        inner.names = self.names
        return inner

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def sizes(self, count, low=1, high=5):
        return self.rng.integers(low, high + 1, count).tolist()

    def size(self, low=1, high=5):
        return self.sizes(1, low, high)[0]

    def random(self, shape, dtype=np.float32, low=None, high=None):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            normal = self.rng.standard_normal(shape)
            return np.asarray(normal if low is None else self.rng.uniform(low, high, shape), dtype)
        if low is None:
            low, high = {"b": (0, 1), "u": (0, 9), "i": (-9, 9)}[dtype.kind]
        return np.asarray(self.rng.integers(low, high + 1, shape)).astype(dtype)

    def input(self, shape, dtype=np.float32, low=None, high=None):
        name = self.feed(self.random(shape, dtype, low, high))
        whole = np.dtype(dtype).kind in "iu" and (low, high) == _limits(dtype)
        if low is None or whole or np.dtype(dtype).kind == "f":
            self.unbounded.append(name)
        return name

    def feed(self, array, declared=None, name=None):
        """An input with this value, declared with its shape unless another is given."""
        name, array = name or next(self.names), np.asarray(array)
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, declared or array.shape))
        self.feeds[name] = array
        return name

    def constant(self, value):
        """Python floats become float32, and Python integers int64."""
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic) and array.dtype == np.float64:
            array = array.astype(np.float32)
        self.initializers.append(numpy_helper.from_array(array, next(self.names)))
        return self.initializers[-1].name

    def node(self, op_type, *inputs, outputs=None, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        results = [next(self.names) for _ in range(outputs or 1)]
        self.nodes.append(helper.make_node(op_type, names, results, **attributes))
        return results if outputs else results[0]

    def __getattr__(self, op_type):
        return functools.partial(self.node, op_type)

    def graph(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "graph", self.inputs, declared, self.initializers)

    def model(self, *outputs, functions=()):
        domains = {node.domain for node in self.nodes} - {""}
        opsets = [("", self.opset), *((domain, 1) for domain in sorted(domains))]
        return helper.make_model(
            self.graph(*outputs),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets],
            functions=functions,
            ir_version=10,
        )


def _limits(dtype):
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _source(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else model


def run_oracle(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(_source(model), options).run(None, feeds)


def run_ours(model, feeds, backends=("CpuRef",), **options):
    """The outputs, and the placement that gave them."""
    optimized = optimize(_source(model), backends, **options)
    with runtime().load_network(optimized) as session:
        return list(session.run(feeds).values()), session.placement


def assert_close(results, expected, steps=0, tolerance=1e-4):
    """Floats within `tolerance` of the largest, and integers within `steps`."""
    assert [(x.shape, x.dtype) for x in results] == [(x.shape, x.dtype) for x in expected]
    for ours, theirs in zip(results, expected, strict=True):
        if theirs.dtype.kind == "f":
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            share = 4e-3 if theirs.dtype == np.float16 else tolerance
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * largest + 1e-6)
        elif steps:
            np.testing.assert_allclose(ours.astype(np.int64), theirs, rtol=0, atol=steps)
        else:
            np.testing.assert_array_equal(ours, theirs)


def cosine(a, b):
    a, b = (x.astype(np.float64).ravel() for x in (a, b))
    return a @ b / (np.linalg.norm(a) * np.linalg.norm(b))

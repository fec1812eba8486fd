"""Operators on extreme, tied and non-finite values: CpuRef against the oracles, then the others.

Each exception here is named in docs/numerics.md. Each new kernel costs a compile, so the other
backends get a sample, unless `ARMNN_CASES=all`.
"""

import itertools
import os

import numpy as np
import onnx
import pytest

from armnn import InvalidArgumentError, Network, ops
from support import onnx_cases, tflite_cases
from support.edge_values import KINDS, edge_values, every_pair, spoilt
from support.litert import LiteRT
from support.loading import load, runtime
from support.onnx_builder import OnnxGraph, assert_close, run_oracle
from support.tflite_builder import Model, Type, table

THOROUGH = os.environ.get("ARMNN_CASES") == "all"
ACCELERATED = [name for name in runtime().backends if name != "CpuRef"]
LARGEST = np.finfo(np.float32).max
FLOATS, SIGNED = ["float32", "float64"], ["int32", "int64", "int8"]
NUMBERS = [*FLOATS, "float16", *SIGNED, "int16", "uint8", "uint16", "uint32"]


def run(content, feeds, backend="CpuRef"):
    with load(content, dict.fromkeys([backend, "CpuRef"])) as session:
        return list(session.run(feeds).values())


# Element-wise operators, on every edge value or pair of them. Capitals are TFLite's.

UNARY = """Abs Neg Sign Floor Ceil Round Exp Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh
    Acosh Atanh Sigmoid Softplus Softsign Relu HardSwish Mish Gelu Selu Sqrt Log Reciprocal
    LeakyRelu Elu Celu HardSigmoid ThresholdedRelu Shrink IsNaN IsInf ABS NEG SIGN FLOOR CEIL ROUND
    SQRT RSQRT EXP LOG SIN COS TANH LOGISTIC RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 ELU GELU SQUARE"""
BINARY = """Add Sub Mul Div Pow Min Max Equal Less GreaterOrEqual ADD SUB MUL DIV POW MAXIMUM
    MINIMUM FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE"""
ELEMENTWISE = [
    *(f"{name} float32" for name in UNARY.split()),
    *(f"{name} {t} {t}" for name in BINARY.split() for t in ("float32", "int32")),
    *(f"{name} {t} {t}" for name in ("Add", "Mul", "Div", "Mod", "Pow") for t in ["int64"]),
    *(f"{name} {t}" for name in ("Abs", "Neg", "Sign") for t in SIGNED),
    *(f"RIGHT_SHIFT {t} {t}" for t in ("int32", "uint32", "int8")),
    *("PRelu float32 float32", "ATAN2 float32 float32", "Pow int32 int64", "Pow int64 float32"),
    *(f"{name} {a} > {b}" for name in ("Cast", "CAST") for a in NUMBERS for b in NUMBERS),
    *(f"QuantizeLinear float32 > {t}" for t in ("int8", "uint8", "int16")),
]
ELEMENTWISE_SAMPLE = [
    *(f"{name} float32" for name in ("Sin", "Exp", "Tanh")),
    *("Pow float32 float32", "CAST float32 > uint8", "Cast float32 > int32"),
    "Cast float32 > uint32",
    "QuantizeLinear float32 > int8",
]


def elementwise(case):
    """The file, and its inputs."""
    operands, _, result = case.partition(" > ")
    name, *dtypes = operands.split()
    inputs = every_pair(*dtypes) if len(dtypes) == 2 else [edge_values(*dtypes)]
    inputs = [x[_is_defined(name, *inputs)] for x in inputs]
    if name.isupper():
        model = Model()
        has_options = name in ("ADD", "SUB", "MUL", "DIV")
        ports = [model.input(x.shape, Type(x.dtype.name)) for x in inputs]
        options = table(f"{name.title()}Options") if has_options else None
        model.output(model.apply(name, *ports, to=Type(result or dtypes[0]), options=options))
        return bytes(model), {f"t{port.index}": x for port, x in zip(ports, inputs, strict=True)}
    graph = OnnxGraph()
    ports = list(map(graph.feed, inputs))
    if name == "Cast":
        y = graph.Cast(*ports, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(result)))
    else:
        y = graph.node(name, *ports, *([1.0, np.array(3, result)] if result else []))
    return graph.model(y).SerializeToString(), graph.feeds


def _is_defined(name, a, b=None):
    """Where the oracle neither traps nor refuses, and LiteRT's comparisons meet no NaN."""
    if name.lower().endswith(("div", "mod")) and a.dtype.kind == "i":
        return (b != 0) & ((b != -1) | (a != np.iinfo(a.dtype).min))
    if name == "FLOOR_DIV":
        return b != 0
    if name == "POW" and a.dtype.kind == "i":
        return b >= 0
    return a == a if name in ("MAXIMUM", "MINIMUM") else slice(None)


def assert_each_close(ours, theirs):
    assert ours.dtype == theirs.dtype
    if ours.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)
    else:
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("case", ELEMENTWISE)
def test_elementwise_on_cpuref(case):
    content, feeds = elementwise(case)
    name, (ours,) = case.split()[0], run(content, feeds)
    (theirs,) = (
        LiteRT(content).run(feeds).values() if name.isupper() else run_oracle(content, feeds)
    )
    if name in ("ADD", "SUB", "MUL", "DIV") and ours.dtype.kind == "f":
        ours = ours.clip(-LARGEST, LARGEST)
    if name == "Cast" and "float" in case and ours.dtype == np.uint32:
        (real,) = (x.astype(np.float64) for x in feeds.values())
        is_settled = (real >= -(2**31)) & (real < 2**32)  # Or the oracle's depends on the position.
        ours, theirs = ours[is_settled], theirs[is_settled]
    assert_each_close(ours, theirs)


@pytest.mark.parametrize("case", ELEMENTWISE if THOROUGH else ELEMENTWISE_SAMPLE)
@pytest.mark.parametrize("backend", ACCELERATED)
def test_elementwise_on_other_backends(backend, case):
    content, feeds = elementwise(case)
    for x in feeds.values():
        if (backend, case) == ("CpuAcc", "Cast float16 > uint32"):
            x[~np.isfinite(x)] = 1
        if x.dtype == np.float32:
            x[abs(x) < np.finfo(np.float32).tiny] = 0
            if case.upper().startswith(("GELU", "FLOOR_DIV")):
                x[abs(x) >= LARGEST] = 1
    assert_each_close(*run(content, feeds, backend), *run(content, feeds))


# Every family of generated models, on spoilt inputs.

# Their integer results or shapes follow from what the oracle happens to make of a NaN, or they
# turn an infinity into a finite number in another place than it does.
FINITE_ONLY = (
    *("suppression", "quantizing", "softmax", "grid_sample", "recurrent"),
    *("unique", "non_max", "quantize-float", "per_channel"),
)
# The oracle traps on the least integer over -1, and leaves unused rows as it found them.
LEFT_OUT = (
    "division",
    "detection_post_process-fast-float32",
    "detection_post_process-regular-float32",
)
FAMILY_SAMPLE = """convolution pool matmul resize arg_reduce-ARG_MAX-float32
    inverted_residual-int8:int8:int32"""
FAMILIES = [name for name in (*onnx_cases.FAMILIES, *tflite_cases.FAMILIES) if name not in LEFT_OUT]


class Generated:
    """One of either format's generated models."""

    def __init__(self, family, seed):
        self.rng, self.steps, self.tolerance = np.random.default_rng(seed), 0, 1e-4
        if family in onnx_cases.FAMILIES:
            model, graph = onnx_cases.build(family, seed)
            self.content, self.feeds = model.SerializeToString(), graph.feeds
            self.steps = int(onnx_cases.FAMILIES[family].__module__.endswith("quantized"))
            self.oracle = lambda feeds: run_oracle(model, feeds)
        else:
            graph = tflite_cases.Case(family, seed)
            self.content, self.feeds = bytes(graph), graph.feeds()
            self.tolerance = 0.05 if graph.is_hybrid else 1e-4
            self.oracle = lambda feeds: LiteRT(self.content, graph.kernels).run(feeds).values()
        self.unbounded = graph.unbounded
        self.kinds = KINDS[:-1] if family.startswith(FINITE_ONLY) else KINDS

    def assert_agrees(self, backend, oracle):
        for kind in self.kinds:
            print(kind)
            feeds = self.feeds | {x: spoilt(self.feeds[x], kind, self.rng) for x in self.unbounded}
            ours, theirs = run(self.content, feeds, backend), list(oracle(feeds))
            if kind == "not finite":
                ours, theirs = zip(*map(_where_both_are_numbers, ours, theirs), strict=True)
            assert_close(ours, theirs, self.steps, self.tolerance)


def _where_both_are_numbers(ours, theirs):
    if ours.dtype.kind != "f":
        return ours, theirs
    both = (abs(ours) < LARGEST / 1e6) & (abs(theirs) < LARGEST / 1e6)
    return ours[both], theirs[both]


def seeds(family):
    return range((4 if family in onnx_cases.FAMILIES else 1) * (3 if THOROUGH else 1))


@pytest.mark.parametrize("family", FAMILIES)
def test_family_on_cpuref(family):
    for seed in seeds(family):
        print("seed", seed)
        case = Generated(family, seed)
        case.assert_agrees("CpuRef", case.oracle)


@pytest.mark.parametrize("family", FAMILIES if THOROUGH else FAMILY_SAMPLE.split())
@pytest.mark.parametrize("backend", ACCELERATED)
def test_family_on_other_backends(backend, family):
    case = Generated(family, 0)
    case.assert_agrees(backend, lambda feeds: run(case.content, feeds))


# Particular edges.


def on_onnx(backend, build):
    graph = OnnxGraph()
    content = graph.model(build(graph)).SerializeToString()
    return run(content, graph.feeds, backend)[0], lambda: run_oracle(content, graph.feeds)[0]


LONG = 1_000_003  # A prime, so that no backend can cut it into equal parts.
ALTERNATING = np.resize(np.float32([201, -201]), LONG - 1)


def _constant(graph, *shape):
    return graph.feed(np.full(shape, 201, np.float32))


LONG_SUMS = {
    "mean": (lambda g: g.ReduceMean(_constant(g, 4, LONG)), 201),
    "columns": (lambda g: g.ReduceSum(_constant(g, LONG, 3), [0]), 201 * LONG),
    "norm": (lambda g: g.ReduceL2(_constant(g, LONG)), 201 * LONG**0.5),
    "global pool": (lambda g: g.GlobalAveragePool(_constant(g, 1, 3, 1, LONG)), 201),
    "pool": (
        lambda g: g.AveragePool(_constant(g, 1, 3, 1, 150_001), kernel_shape=[1, 150_000]),
        201,
    ),
    "cumulative": (lambda g: g.CumSum(_constant(g, LONG), 0), 201 * np.arange(1, LONG + 1)),
    "layer norm": (
        lambda g: g.LayerNormalization(g.feed(ALTERNATING), np.ones_like(ALTERNATING)),
        ALTERNATING / 201,
    ),
    "softmax": (
        lambda g: g.Softmax(g.feed(ALTERNATING / 201)),
        np.exp(ALTERNATING / 201) / np.cosh(1) / (LONG - 1),
    ),
}


@pytest.mark.parametrize("name", LONG_SUMS)
@pytest.mark.parametrize("backend", runtime().backends)
def test_a_long_sum_does_not_drift(backend, name):
    build, expected = LONG_SUMS[name]
    np.testing.assert_allclose(on_onnx(backend, build)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("rule", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "asymmetric", "align_corners"])
def test_nearest_resize_breaks_ties_as_onnx_runtime_does(coordinates, rule):
    graph = OnnxGraph()
    options = {"coordinate_transformation_mode": coordinates, "nearest_mode": rule}
    outputs = [
        graph.Resize(graph.feed(np.arange(old, dtype=np.float32)), "", "", [new], **options)
        for old, new in itertools.product((7, 14, 28, 46, 640), (1, 2, 19, 38, 300))
    ]
    content = graph.model(*outputs).SerializeToString()
    assert_close(run(content, graph.feeds), run_oracle(content, graph.feeds))


@pytest.mark.parametrize("kind", ["Sum", "Prod", "L1", "L2", "SumSquare", "Mean"])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_int32_total_saturates(kind, sign):
    x = np.int32([sign * (2**31 - 3), sign * 2**30, sign])
    ours, oracle = on_onnx("CpuRef", lambda g: g.node(f"Reduce{kind}", g.feed(x)))
    assert ours == oracle()


@pytest.mark.parametrize(
    "build",
    [
        lambda g, at: g.MaxUnpool(g.input([1, 1, 1]), g.feed([[at]]), kernel_shape=[2]),
        lambda g, at: g.ReverseSequence(g.input([3, 1]), g.feed(at)),
    ],
)
@pytest.mark.parametrize("position", [-1, 9])
def test_a_position_outside_the_tensor_is_refused(build, position):
    with pytest.raises(InvalidArgumentError, match="out of range"):
        on_onnx("CpuRef", lambda g: build(g, [position]))


@pytest.mark.parametrize("level", [0.25, 1e-4, -3])
def test_a_constant_frame_has_a_phase(level):
    def phase(g):
        signal = g.feed(np.full((1, 40, 1), level, np.float32))
        real, imaginary = g.Split(g.STFT(signal, 5, "", 20), axis=3, num_outputs=2, outputs=2)
        return g.Atan(g.Div(imaginary, real))

    assert np.isfinite(on_onnx("CpuRef", phase)[0]).all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform_noise_stays_below_one(dtype):
    network = Network()
    network.output("y", network.apply(ops.Random((100_000,), dtype, seed=1)))
    with load(network, ["CpuRef"]) as session:
        assert 0.999 < session.run({})["y"].max() < 1

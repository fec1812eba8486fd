"""`can_batch` says yes only where each item of a batch gets the result that it would get alone."""

import numpy as np
import onnx
import pytest

import armnn
from support.loading import load

CONSTANTS = """<int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] rest = {-1},
    int64[2] rows = {-1, 4}, int64[2] pairs = {-1, 2}, int64[2] columns = {4, -1},
    int64[3] blocks = {2, -1, 2}, float[4,4] w = {1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5, 4, 3, 2},
    float[4] v = {1, 2, 3, 4}, int64[4] widths = {0, 1, 0, 2}, int64[4] shift = {1, 0, -1, 0}>"""
APART = [
    "m = MatMul(x, w) y = Softmax(m)",
    "y = LayerNormalization(x, v)",
    "t = Transpose(x) m = MatMul(w, t) y = Transpose(m)",
    "t = Transpose(x) c = CumSum(t, zero) y = Transpose(c)",
    "p = Reshape(x, pairs) s = Softmax(p) y = Reshape(s, rows)",
    "s = Shape(x) e = Expand(v, s) y = Concat <axis = 1> (e, x)",
    "s = Slice(x, one, two, one) y = Pad(s, widths)",
    "i = ArgMax <axis = 1> (x) y = Gather(w, i)",
]
MIXED = [
    "y = Softmax <axis = 0> (x)",
    "m = ReduceMax(x) y = Div(x, m)",
    "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)",
    "n = Size(x) f = Cast <to = 1> (n) y = Div(x, f)",
    "t = Transpose(x) m = MatMul(x, t) y = MatMul(m, x)",
    "t = Transpose(x) y = Reshape(t, rows)",
    "c = Reshape(x, columns) y = Transpose(c)",
    "b = Reshape(x, blocks) t = Transpose <perm = [1, 0, 2]> (b) y = Reshape(t, rows)",
    "s = Shape(x) e = Expand(v, s) c = Reshape(e, columns) t = Transpose(c) y = Add(x, t)",
    "y = Pad(x, shift)",
    "f = Slice(x, zero, one, zero) y = Sub(x, f)",
    "s = Squeeze(x) y = Relu(s)",
    "y = Reshape(x, rest)",
]


def session_of(body):
    graph = f"(float[N,4] x) => (float[] y) {CONSTANTS} {{ {body} }}"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 20]> g {graph}')
    return load(model.SerializeToString())


@pytest.mark.parametrize("body", APART + MIXED)
def test_the_answer_agrees_with_what_runs_show(body):
    session, x = session_of(body), np.random.default_rng(0).normal(size=(4, 4)).astype("f")
    together = session.run(x)["y"]
    alone = np.concatenate([session.run(x[[row]])["y"] for row in range(4)])
    agree = together.shape == alone.shape and np.allclose(together, alone, atol=1e-5)
    agree = agree and len(together) == 4
    assert session.can_batch({"x": x.shape}) == agree == (body in APART)


def test_state_or_a_fixed_first_axis_rules_a_batch_out():
    stateful, fixed = armnn.Network(), armnn.Network()
    last = stateful.variable(np.float32(0))
    stateful.output("y", stateful.add(stateful.input("x", (None, 4)), last))
    fixed.output("y", fixed.relu(fixed.input("x", (2, 4))))
    for network in (stateful, fixed):
        assert not armnn.load(network, ["CpuRef"]).can_batch({"x": (2, 4)})


@pytest.mark.parametrize(
    ("name", "sizes", "expected"),
    [
        ("resnet18", (3, 224, 224), True),
        ("mobilenet_v2_qdq_int8", (3, 224, 224), True),
        ("ppocr_v4_det", (3, 64, 96), True),
        ("magika", (2048,), True),
        ("minilm_f32", (9,), True),
        ("minilm_dynamic_int8", (9,), False),
    ],
)
def test_real_models(corpus, name, sizes, expected):
    session = load(corpus / f"{name}.onnx")
    assert session.can_batch(dict.fromkeys(session.inputs, (8, *sizes))) is expected

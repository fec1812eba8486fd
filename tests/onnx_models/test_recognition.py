"""What exporters spell out runs as one operator, and what only resembles it does not."""

import math

import numpy as np
import pytest

from support.onnx_builder import OnnxGraph, assert_close, run_oracle, run_ours
from support.onnx_cases import generate


def operators(model, feeds):
    return [entry.op for entry in run_ours(model, feeds)[1] if entry.op != "Reshape"]


@pytest.mark.parametrize(
    ("family", "choices"),
    [
        ("spelt_activation", [["Gelu"], ["GeluTanh"], ["HardSwish"]]),
        ("spelt_layer_norm", [["LayerNorm"]]),
        ("spelt_rms_norm", [["RmsNorm"]]),
        ("spelt_rotary", [["RotaryEmbedding"]]),
        ("dynamic_product", [["DynamicFullyConnected"]]),
    ],
)
def test_every_spelling_becomes_one_operator(family, choices):
    for seed in range(20):
        assert operators(*generate(family, seed)[:2]) in choices, seed


def test_attention_needs_no_transposes():
    for seed in range(20):
        found = set(operators(*generate("spelt_attention", seed)[:2]))
        assert found & {"Attention", "GroupedAttention"}, seed
        assert not found & {"Transpose", "MatMul", "Softmax", "Mul", "Div"}, seed


@pytest.mark.parametrize("family", ["masked_attention", "standard_attention"])
def test_attention_takes_its_masks_and_repeats_no_head(family):
    for seed in range(20):
        found = set(operators(*generate(family, seed)[:2]))
        assert found & {"Attention", "GroupedAttention"}, seed
        assert not found & {"Broadcast", "MatMul", "Softmax", "Mul"}, seed


def test_attention_with_merged_heads_is_recognised():
    for seed in range(8):
        assert "Attention" in operators(*generate("merged_head_attention", seed)[:2]), seed


def test_image_networks_keep_one_transpose_for_each_end():
    for seed in range(30):
        model, feeds, _ = generate("image_network", seed)
        ends = len(model.graph.input) + len(model.graph.output)
        assert operators(model, feeds).count("Transpose") <= ends, seed


def test_channel_shuffle_is_one_transpose():
    g = OnnxGraph()
    groups = g.Reshape(_conv(g, g.input([2, 4, 3, 5])), [2, 2, 2, 3, 5])
    model = g.model(_conv(g, g.Reshape(g.Transpose(groups, perm=[0, 2, 1, 3, 4]), [2, 4, 3, 5])))
    assert operators(model, g.feeds) == ["Transpose", "Conv2d"] * 2 + ["Transpose"]
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds))


def test_dynamically_quantized_convolution_needs_no_doubles():
    _, placement = run_ours(*generate("dynamic_convolution", 0)[:2])
    (convolution,) = (entry.node for entry in placement if entry.op == "Conv2d")
    assert convolution.output.dtype == np.float32


@pytest.mark.parametrize(
    "family",
    ["qdq_convolution", "qdq_transposed_convolution", "qdq_product", "qlinear_convolution"],
)
def test_quantized_layers_run_on_integers(family):
    for seed in range(8):
        assert "Dequantize" not in operators(*generate(family, seed)[:2]), seed


def _gelu(g, x, root=2**0.5, one=1.0, half=0.5, other=None):
    return g.Mul(g.Mul(other or x, g.Add(g.Erf(g.Div(x, root)), one)), half)


def _layer_norm(g, x, mean_axis=-1, variance_axis=-1):
    centred = g.Sub(x, g.ReduceMean(x, [mean_axis]))
    return g.Div(centred, g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [variance_axis]), 1e-5)))


def _attention(g, x, change=lambda scores: scores, axis=-1):
    return g.MatMul(g.Softmax(change(g.MatMul(x, x)), axis=axis), x)


def _conv(g, x):
    return g.Conv(x, g.random([4, 4, 3, 3]), g.random([4]), pads=[1, 1, 1, 1])


LOOKALIKES = {
    "gelu with another slope": lambda g, x: _gelu(g, x, root=1.4),
    "gelu with another offset": lambda g, x: _gelu(g, x, one=1.01),
    "gelu doubled": lambda g, x: _gelu(g, x, half=1.0),
    "gelu gating another tensor": lambda g, x: _gelu(g, x, other=g.Abs(x)),
    "hard swish off centre": lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 2.0), 0.0, 6.0)), 6.0),
    "a number over a ramp": lambda g, x: g.Div(6.0, g.Clip(g.Add(x, 9.0), 0.0, 6.0)),
    "norm with the mean of columns": lambda g, x: _layer_norm(g, x, mean_axis=2),
    "norm with the variance of columns": lambda g, x: _layer_norm(g, x, variance_axis=2),
    "attention over the queries": lambda g, x: _attention(g, x, axis=2),
    "attention scaled after its mask": lambda g, x: _attention(
        g, x, lambda scores: g.Mul(g.Add(scores, g.random([4, 4])), 0.5)
    ),
    "attention with a soft mask": lambda g, x: _attention(
        g, x, lambda scores: g.Where(np.tri(4, dtype=bool), scores, -1.0)
    ),
    "softmax of another tensor's sum": lambda g, x: g.Div(
        g.Exp(x), g.ReduceSum(g.Exp(g.Neg(x)), [-1])
    ),
    "a scale after an activation": lambda g, x: g.Mul(g.Relu(_conv(g, x)), -2.0),
    "a scale for each column": lambda g, x: g.Mul(_conv(g, x), g.random([4])),
    "an infinite scale": lambda g, x: g.Mul(_conv(g, x), math.inf),
    "a layer subtracted from a number": lambda g, x: g.Sub(1.0, _conv(g, x)),
    "ranges that do not meet": lambda g, x: g.Clip(g.Clip(_conv(g, x), 0.0, 1.0), 2.0, 3.0),
    "reflected padding": lambda g, x: _conv(g, g.Pad(x, [0, 0, 1, 1] * 2, mode="reflect")),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_lookalike_keeps_its_own_meaning(name):
    g = OnnxGraph()
    model = g.model(LOOKALIKES[name](g, g.input([2, 4, 4, 4])))
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds))


def test_half_precision_model_is_computed_in_singles():
    g = OnnxGraph()
    hidden = g.Relu(g.MatMul(g.input([3, 8], np.float16), g.random([8, 5], np.float16)))
    model = g.model(g.Softmax(hidden))
    assert operators(model, g.feeds) == ["Cast", "FullyConnected", "Softmax", "Cast"]
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds))

"""Models as ONNX Runtime's converter, optimisers and quantiser leave them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers import float16, optimizer
from onnxruntime.transformers.fusion_options import FusionOptions

import armnn
from support.classifiers import onnx_classifier
from support.onnx_builder import OnnxGraph, assert_close, cosine, run_oracle, run_ours
from support.onnx_cases import generate

LEVELS = onnxruntime.GraphOptimizationLevel
NETWORKS = ["image_network", "qdq_convolution", "dynamic_product", "spelt_attention", "branch"]


def optimized(model, path, level=LEVELS.ORT_ENABLE_EXTENDED):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(path)


def operators(model):
    return {node.op_type for node in model.graph.node}


@pytest.mark.parametrize("family", NETWORKS)
def test_the_optimiser(family, tmp_path):
    for seed in range(4):
        model, feeds, steps = generate(family, seed)
        model = optimized(model, tmp_path / "model.onnx")
        assert_close(run_ours(model, feeds)[0], run_oracle(model, feeds), steps)


@pytest.mark.parametrize(
    ("activation", "attributes"),
    [
        ("Relu", {}),
        ("Sigmoid", {}),
        ("Tanh", {}),
        ("LeakyRelu", {"alpha": 0.3}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
        ("Elu", {"alpha": 2.0}),
        ("Selu", {"gamma": 3.0}),
        ("Softplus", {}),
        ("Softsign", {}),
        ("ThresholdedRelu", {"alpha": 0.5}),
    ],
)
def test_each_fused_activation(activation, attributes, tmp_path):
    g = OnnxGraph()
    x = g.Conv(g.input([1, 3, 5, 5]), g.random([3, 3, 3, 3]), g.random([3]), pads=[1] * 4)
    x = g.Conv(g.node(activation, x, **attributes), g.random([4, 3, 1, 1]))
    x = g.Gemm(g.Flatten(g.Clip(x, -1.0, 2.0)), g.random([7, 100]), g.random([7]), transB=1)
    model = g.model(g.Neg(g.node(activation, x, **attributes)))
    fused = optimized(model, tmp_path / "model.onnx")
    assert {"FusedConv", "FusedGemm"} <= operators(fused)
    assert_close(run_ours(fused, g.feeds)[0], run_oracle(model, g.feeds))


def test_what_the_optimiser_writes_for_one_processor():
    g, microsoft = OnnxGraph(), {"domain": "com.microsoft"}
    scale, zero = np.float32(0.5), np.uint8(4)
    x, weights = g.input([1, 6, 7, 3], np.uint8), g.random([4, 3, 3, 3], np.uint8)
    inputs = x, scale, zero, weights, scale, zero, np.float32(2), np.uint8(100)
    y = g.QLinearConv(*inputs, channels_last=1, **microsoft)
    image, addend = g.input([1, 2, 3, 3]), g.input([1, 2, 3, 3])
    inputs = image, g.random([2, 2, 1, 1]), g.random([2]), addend
    model = g.model(
        g.NhwcMaxPool(y, kernel_shape=[2, 2], **microsoft),
        g.FusedConv(*inputs, activation="Relu", **microsoft),
    )
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds), steps=1)
    with pytest.raises(armnn.UnsupportedError, match="ORT_ENABLE_EXTENDED"):
        run_ours(g.model(g.ReorderInput(image, domain="com.microsoft.nchwc")), g.feeds)


@pytest.mark.parametrize("keep_io_types", [True, False])
def test_the_float16_converter(keep_io_types):
    model = onnx.load_from_string(onnx_classifier())
    image = OnnxGraph().random([2, 3, 32, 32])
    (expected,) = run_oracle(model, {"image": image})
    half = float16.convert_float_to_float16(model, keep_io_types=keep_io_types)
    (result,), _ = run_ours(half, {"image": image if keep_io_types else image.astype("f2")})
    np.testing.assert_allclose(result, expected, atol=5e-3 * abs(expected).max())


@pytest.mark.parametrize("family", ["image_network", "branch", "loop"])
def test_nodes_may_come_in_any_order(family):
    model, feeds, _ = generate(family, 0)
    expected, nodes = run_oracle(model, feeds), list(model.graph.node)
    del model.graph.node[:]
    model.graph.node.extend(reversed(nodes))
    assert_close(run_ours(model, feeds)[0], expected)


def test_a_cycle_is_damage():
    g = OnnxGraph()
    model = g.model(g.Neg(g.Add(g.input([2]), "t2")))
    with pytest.raises(armnn.ModelFormatError, match="before any node makes it"):
        run_ours(model, g.feeds)


def test_quantised_attention_and_embeddings(tmp_path):
    g, microsoft = OnnxGraph(), {"domain": "com.microsoft"}
    words, segments = g.input([2, 5], np.int32, 0, 9), g.input([2, 5], np.int32, 0, 1)
    tables = [g.random(shape) for shape in ([10, 16], [5, 16], [2, 16], [16], [16])]
    mask = g.feed(np.int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]]))
    x, lengths = g.EmbedLayerNormalization(words, segments, *tables, mask, outputs=2, **microsoft)
    y = g.Attention(x, g.random([16, 48]) / 8, g.random([48]), lengths, num_heads=2, **microsoft)
    model = g.model(y)
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(model, tmp_path / "model.onnx", extra_options=options)
    model = onnx.load(tmp_path / "model.onnx")
    assert {"QAttention", "QEmbedLayerNormalization"} <= operators(model)
    results, _ = run_ours(model, g.feeds)
    assert_close(results, run_oracle(model, g.feeds), tolerance=1e-2)


@pytest.mark.parametrize("approximate", [False, True], ids=["O2", "O3"])
def test_the_transformer_optimiser_as_optimum_calls_it(approximate, corpus, tmp_path):
    options = FusionOptions("bert")
    options.enable_gelu_approximation = approximate
    source, feeds = corpus / "minilm_f32.onnx", dict(np.load(corpus / "minilm_f32.inputs.npz"))
    model = optimizer.optimize_model(str(source), "bert", 12, 384, options, opt_level=0).model
    model = optimized(model, tmp_path / "model.onnx")  # opt_level=2 would import PyTorch for this.
    assert {"Attention", "SkipLayerNormalization"} <= operators(model)
    assert cosine(run_ours(model, feeds)[0][0], run_oracle(model, feeds)[0]) > 0.99999

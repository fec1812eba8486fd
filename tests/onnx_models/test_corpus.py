"""The real ONNX models: their answers, and what the passes leave of them."""

import collections
import functools

import numpy as np
import onnx
import pytest

import armnn
from support.onnx_builder import assert_close, cosine, run_oracle, run_ours

FLOAT = "magika minilm_f32 mobilenet_v2_f32 ppocr_v4_det resnet18 resnet50 silero_vad"
QUANTIZED = "minilm_dynamic_int8 mobilenet_v2_qdq_int8"
CHOICES = pytest.mark.parametrize("backends", [["CpuRef"], None], ids=["CpuRef", "default"])


@functools.cache
def case(corpus, name):
    """The model, its realistic input and the oracle's answer."""
    path, feeds = corpus / f"{name}.onnx", dict(np.load(corpus / f"{name}.inputs.npz"))
    return path, feeds, run_oracle(path, feeds)


@CHOICES
@pytest.mark.parametrize("name", FLOAT.split())
def test_float_model_matches_onnx_runtime(corpus, name, backends):
    path, feeds, expected = case(corpus, name)
    assert_close(run_ours(path, feeds, backends)[0], expected)


@CHOICES
@pytest.mark.parametrize("name", QUANTIZED.split())
def test_quantized_model_is_near_onnx_runtime(corpus, name, backends):
    path, feeds, (expected,) = case(corpus, name)
    (result,), _ = run_ours(path, feeds, backends)
    assert result.shape == expected.shape
    assert cosine(result, expected) >= 0.99


@CHOICES
def test_logits_behind_a_softmax_match(corpus, backends):
    path, feeds, _ = case(corpus, "mobilenet_v2_f32")
    model = onnx.load(path)
    model.graph.output[0].name = model.graph.node.pop().input[0]
    assert_close(run_ours(model, feeds, backends)[0], run_oracle(model, feeds))


def test_each_quantized_layer_is_within_a_step_given_the_oracles_inputs(corpus):
    path, feeds, _ = case(corpus, "mobilenet_v2_qdq_int8")
    model = onnx.load(path)
    names = [node.output[0] for node in model.graph.node if node.op_type == "QuantizeLinear"]
    model.graph.ClearField("output")
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    expected = run_oracle(model, feeds)
    for name, array in zip(names, expected, strict=True):
        feeds = {**feeds, f"given {name}": array}
        declared = onnx.helper.make_tensor_value_info(f"given {name}", 3, array.shape)
        model.graph.input.append(declared)
    for node in model.graph.node:
        if node.input[0] in names:
            node.input[0] = f"given {node.input[0]}"
    assert_close(run_ours(model, feeds)[0], expected, steps=1)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("resnet18", {"Transpose": 1, "Conv2d": 20, "Add": 8, "Mul": 0, "Clamp": 0}),
        ("mobilenet_v2_f32", {"Transpose": 1, "Conv2d": 52, "Clamp": 0, "FullyConnected": 1}),
        ("mobilenet_v2_qdq_int8", {"Transpose": 1, "Conv2d": 52, "Quantize": 3, "Dequantize": 3}),
        ("ppocr_v4_det", {"Transpose": 1, "HardSwish": 24, "ResizeNearest": 6, "Div": 0}),
        ("minilm_f32", {"Transpose": 0, "Attention": 6, "LayerNorm": 13, "Gelu": 6, "MatMul": 0}),
        ("minilm_dynamic_int8", {"Attention": 6, "DynamicFullyConnected": 36, "MatMul": 0}),
        ("magika", {"Transpose": 0, "GeluTanh": 2, "Softmax": 1}),
    ],
)
def test_passes_leave_a_clean_graph(corpus, name, counts):
    path, feeds, _ = case(corpus, name)
    shapes = {key: array.shape for key, array in feeds.items()}
    optimized = armnn.optimize(
        armnn.read_model(path), ["CpuRef"], armnn.Runtime(), input_shapes=shapes
    )
    found = collections.Counter(entry.op for entry in optimized.placement)
    assert {op: found[op] for op in counts} == counts


@CHOICES
def test_new_batch_sizes_and_lengths_just_work(corpus, backends):
    path, feeds, _ = case(corpus, "minilm_f32")
    with armnn.load(path, backends) as session:
        weights = set()
        for batch, length in ((1, 7), (3, 16), (1, 7)):
            cut = {name: np.tile(x[:, :length], (batch, 1)) for name, x in feeds.items()}
            assert_close(list(session.run(cut).values()), run_oracle(path, cut))
            weights.add(session.memory.weights_bytes)
    assert max(weights) < 1.05 * path.stat().st_size


def test_batch_sizes_share_a_cnns_weights(corpus):
    path, feeds, (expected,) = case(corpus, "mobilenet_v2_f32")
    (image,) = feeds.values()
    with armnn.load(path) as session:
        session.run(image)
        alone = session.memory.weights_bytes
        results = session.run(np.concatenate([image, image]))
        assert_close(list(results.values()), [np.concatenate([expected, expected])])
        assert session.memory.weights_bytes == alone


def test_voice_detector_follows_its_sample_rate_and_carries_its_state(corpus):
    path, feeds, _ = case(corpus, "silero_vad")
    with armnn.load(path, ["CpuRef"]) as session:
        for rate, samples in ((16000, 576), (8000, 288), (16000, 576)):
            audio = np.sin(np.arange(samples, dtype=np.float32) / 5)[None]
            feeds = {**feeds, "input": audio, "sr": np.array(rate)}
            results = list(session.run(feeds).values())
            assert_close(results, run_oracle(path, feeds))
            feeds["state"] = results[1]

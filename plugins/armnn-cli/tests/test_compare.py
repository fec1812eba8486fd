"""armnn compare."""

from pathlib import Path

import numpy as np
import pytest

import armnn as package
from support.cli.models import convnet, echo, formula, save
from support.onnx_builder import OnnxGraph

# Right but for the layer named "second", to which it adds ERROR.
SLOPPY = """
from support.networks import host_backend, plugin

ARMNN_CONTRACT = 1

class Sloppy(host_backend("Sloppy")):
    def configure_node(self, node, context):
        exact, result = super().configure_node(node, context), context.host(node.output)

        def sloppy():
            exact()
            result.array.flat[5] += float("ERROR")

        return sloppy if node.name == "second" else exact

armnn_backends = plugin(backends=[Sloppy]).armnn_backends
"""


@pytest.mark.parametrize(("error", "shown"), [("0.5", pytest.approx(0.5)), ("nan", "Infinity")])
def test_it_names_the_first_layer_that_diverges(armnn, install, error, shown):
    install("sloppy", SLOPPY.replace("ERROR", error))
    command = "compare", convnet(), "--backends", "Sloppy"
    report = armnn.json(*command)
    first = report["first_divergence"]
    assert (first["name"], first["backend"], first["absolute"]) == ("second", "Sloppy", shown)
    assert [each["diverges"] for each in report["outputs"]] == [True]
    verdict = armnn(*command, "--check", status=1).splitlines()[-1]
    assert verdict.startswith("First to diverge (*): Conv2d 'second' on Sloppy")


def test_a_tolerance_lets_small_differences_pass(armnn, install):
    install("sloppy", SLOPPY.replace("ERROR", "0.001"))
    command = "compare", convnet(), "--backends", "Sloppy", "--check"
    armnn(*command, status=1)
    assert armnn(*command, "--tolerance", 0.05).endswith("Nothing diverges.\n")


def test_a_fusing_backend_is_compared_at_the_results_that_it_keeps(armnn):
    def residual(graph, x):
        first = graph.Conv(x, graph.random((4, 3, 1, 1)))
        total = graph.Add(first, graph.Conv(first, graph.random((4, 4, 1, 1))), name="sum")
        graph.ReduceMean(total, [2, 3])

    model = formula(residual, x=[1, 3, 16, 16])
    layers = armnn.json("compare", model, "--backends", "CpuAcc,CpuRef", "--check")["layers"]
    assert [each["backend"] for each in layers if each["name"].endswith("+sum")] == ["CpuAcc"]


def test_half_precision_is_compared_with_full(armnn):
    command = "compare", convnet(), "--backends", "GpuAcc,CpuRef", "--fp16"
    assert armnn.json(*command)["first_divergence"] is None
    first = armnn.json(*command, "--tolerance", 1e-6)["first_divergence"]
    assert first["backend"] == "GpuAcc"
    assert 1e-6 < first["relative"] < 0.02


def test_a_float_model_is_compared_with_its_quantised_form_in_real_numbers(armnn):
    Path(echo([3], "int8", 0.5, 7)).rename("int8.tflite")
    np.save("x.npy", np.float32([1, -2, 3.125]))
    words = "--backends", "CpuRef", "--against-model", "int8.tflite", "--input", "x.npy"
    (output,) = armnn.json("compare", echo([3]), *words)["outputs"]
    assert (output["absolute"], output["diverges"]) == (0.125, True)


def chain_of_convolutions(path, steps=None):
    """Channels first, with a Relu after each layer, and with `steps` in ONNX's QDQ form."""
    graph, random = OnnxGraph(), np.random.default_rng(0)

    def rounded(x, step, name):
        zero = np.uint8(0)
        graph.QuantizeLinear(x, np.float32(step), zero, name=f"{name}_quantize")
        return graph.DequantizeLinear(graph.nodes[-1].output[0], np.float32(step), zero)

    x = graph.feed(np.float32(0), [1, 8, 12, 12], "x")
    x = rounded(x, 1 / 255, "x") if steps else x
    for index in range(4):
        weights = random.integers(-60, 64, (8, 8, 3, 3), np.int8)
        if steps:  # The unsigned range does the Relu's work, and the Conv takes its result's name.
            weights = graph.DequantizeLinear(weights, np.float32(1 / 256), np.int8(0))
            graph.Conv(x, weights, name=f"conv{index}")
        else:
            graph.Relu(graph.Conv(x, np.float32(weights / 256), name=f"conv{index}"))
        x = graph.nodes[-1].output[0] = f"relu{index}"
        x = rounded(x, steps[index], x) if steps else x
    return save(graph.model(graph.Neg(x)), path)


@pytest.mark.parametrize("spoilt", [None, 0, 2])
def test_a_qdq_model_is_paired_layer_by_layer_and_a_bad_scale_stands_out_from_noise(armnn, spoilt):
    steps = [0.0003 if index == spoilt else 0.03 for index in range(4)]
    models = chain_of_convolutions("int8.onnx", steps), chain_of_convolutions("float.onnx")
    command = "compare", models[0], "--against-model", models[1], "--backends", "CpuRef"
    layers = armnn.json(*command)["layers"]
    assert [each["name"][:5] for each in layers[:4]] == ["conv0", "conv1", "conv2", "conv3"]
    verdict = "builds up" if spoilt is None else f"first jumps at Conv2d 'conv{spoilt}"
    assert verdict in armnn(*command).splitlines()[-1]


def residual_layer(path, *, is_quantised):
    """A square product, so its quantised input has the shape of its result, and then a sum."""
    graph = OnnxGraph()
    weights = np.random.default_rng(0).integers(-60, 64, (16, 16), np.int8)
    x = graph.feed(np.float32(0), [1, 4, 16], "x")
    if is_quantised:
        stored, scale, zero = graph.DynamicQuantizeLinear(x, outputs=3)
        sums = graph.Cast(graph.MatMulInteger(stored, weights, zero, np.int8(0)), to=1)
        product = graph.Mul(sums, graph.Mul(scale, np.float32(1 / 256)))
    else:
        product = graph.MatMul(x, np.float32(weights / 256))
    graph.Add(product, np.ones(16, np.float32))
    graph.nodes[-1].output[0] = "layer"
    graph.Add("layer", x)
    graph.nodes[-1].output[0] = "sum"
    return save(graph.model(graph.Softmax("sum")), path)


@pytest.mark.parametrize("is_quantised", [True, False])
def test_a_step_inside_a_layer_is_not_taken_for_its_result(armnn, is_quantised):
    subject = residual_layer("subject.onnx", is_quantised=is_quantised)
    reference = residual_layer("reference.onnx", is_quantised=not is_quantised)
    ours, theirs = ("CpuAcc", "CpuRef") if is_quantised else ("CpuRef", "CpuAcc")
    words = "--against-model", reference, "--backends", ours, "--against", theirs
    (layer,) = armnn.json("compare", subject, *words)["layers"]
    assert layer["name"].endswith("sum")
    assert layer["rms"] < 0.01


def test_two_models_are_paired_by_their_names_whatever_the_order(armnn):
    graph = OnnxGraph()
    a, b = (graph.feed(np.float32(0), [2], name) for name in "ab")
    model = graph.model(graph.Sub(a, b), graph.Div(a, b))
    save(model, "first.onnx")
    model.graph.input.reverse()
    model.graph.output.reverse()
    save(model, "second.onnx")
    words = "--against-model", "second.onnx", "--backends", "CpuRef"
    report = armnn.json("compare", "first.onnx", *words)
    assert [each["absolute"] for each in report["outputs"]] == [0, 0]


def test_the_reference_never_computes_in_halves(armnn, monkeypatch):
    optimize, asked = package.optimize, []

    def record(*arguments, backend_options, **options):
        asked.append(backend_options)
        return optimize(*arguments, **options)

    monkeypatch.setattr(package, "optimize", record)
    options = "--backend-option", "CpuAcc.fp16_arithmetic=true", "GpuAcc.device=0"
    armnn("compare", echo([3]), "--backends", "CpuRef", *options)
    device = {"GpuAcc": {"device": 0}}
    assert asked == [device | {"CpuAcc": {"fp16_arithmetic": True}}, device]

"""armnn compare."""

from pathlib import Path

import numpy as np
import pytest

from support.cli.models import convnet, echo, formula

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

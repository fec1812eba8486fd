"""Small model files for the command line's tests. Each function returns the path that it wrote."""

from pathlib import Path

import numpy as np

from support.onnx_builder import OnnxGraph
from support.tflite_builder import Model, Type

HOSTILE = '</td><script>alert(1)</script><img src=x>"]; evil [label="\\N&lt;$a\x1b[2J\u202e\n[red]é'
SPELT_OUT = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e").replace("\n", "\\n")


def save(model, path):
    Path(path).write_bytes(bytes(model) if isinstance(model, Model) else model.SerializeToString())
    return path


def echo(shape, dtype="float32", scale=None, zero_point=0):
    """y = x, which shows what a file was read as."""
    model, kind = Model(), Type(dtype, scale, zero_point)
    x = model.input(shape, kind, "x")
    sizes = [-1 if size is None else size for size in shape]
    model.output(model.apply("RESHAPE", x, np.int32(sizes), to=model.tensor(kind, x.shape, "y")))
    return save(model, "echo.tflite")


def formula(build, output="y", **inputs):
    """`build(graph, *inputs)` as an ONNX file. Each input is a shape, or a shape and a dtype."""
    graph = OnnxGraph()
    for name, given in inputs.items():
        shape, dtype = given if isinstance(given, tuple) else (given, np.float32)
        graph.feed(np.zeros((), dtype), shape, name)
    build(graph, *inputs)
    graph.nodes[-1].output[0] = output
    return save(graph.model(output), "formula.onnx")


def doubler(shape=(None, 3), output="y"):
    return formula(lambda graph, x: graph.Add(x, x), output, x=list(shape))


def convnet(name=""):
    """Four layers on a 16x16 photo, with `name` at the end of every name in the file."""
    graph = OnnxGraph()
    x = graph.feed(np.float32(0), [1, 3, 16, 16], f"x{name}")
    x = graph.Conv(x, graph.random((8, 3, 3, 3)) / 8, pads=[1] * 4, name=f"first{name}")
    x = graph.Conv(x, graph.random((4, 8, 1, 1)) / 8, name=f"second{name}")
    x = graph.Sin(x, name=f"wave{name}")
    graph.ReduceMean(x, [2, 3], keepdims=0, name=f"pool{name}")
    for before, node in zip(graph.nodes, graph.nodes[1:], strict=False):
        before.output[0] = node.input[0] = f"after {before.name}"
    graph.nodes[-1].output[0] = f"y{name}"
    return save(graph.model(f"y{name}"), "convnet.onnx")

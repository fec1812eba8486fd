"""Small model files, and checks on whether their plans came from the cache."""

import numpy as np
import onnx

import armnn
from support.compiling import assert_same_bits
from support.onnx_builder import OnnxGraph

IDS = np.int64([1, 700])


def write_model(path, scale=1):
    graph = OnnxGraph()
    rows = graph.Gather(scale * graph.random((1000, 4)), graph.feed(IDS, name="ids"))
    path.write_bytes(graph.model(graph.Add(rows, graph.Relu(rows))).SerializeToString())
    return path


def write_open_model(path):
    graph = OnnxGraph()
    table = graph.feed(graph.random((2, 3, 16)), ["batch", "length", 16], "table")
    rows = graph.Gather(table, graph.feed(IDS, name="ids"), axis=1)
    result = graph.MatMul(graph.Relu(rows), graph.random((16, 4096)))
    onnx.save(graph.model(result), path)
    return path


def open_inputs(batch, length, ids=(0, 1)):
    table = np.random.default_rng(length).standard_normal((batch, length, 16), np.float32)
    return {"table": table, "ids": np.int64(ids)}


def load(model, **options):
    return armnn.load(model, ["CpuAcc", "CpuRef"], **{"threads": 1} | options)


def stored(session):
    return [plan.is_stored for plan in session.plans]


def check(model, is_stored, **options):
    with load(model, **options) as session, armnn.load(model, ["CpuRef"]) as reference:
        assert stored(session) == [is_stored]
        assert_same_bits(session.run(IDS), reference.run(IDS))

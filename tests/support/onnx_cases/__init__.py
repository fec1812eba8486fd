"""Generated ONNX models. Each family is a function that fills a seeded graph."""

import inspect
import zlib

from support.onnx_builder import OnnxGraph
from support.onnx_cases import (
    control_flow,
    fusions,
    graphs,
    images,
    microsoft,
    quantized,
    tensors,
    transformers,
)


def _families(*modules):
    return {
        name: function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


FAMILIES = _families(control_flow, graphs, images, microsoft, quantized, tensors, transformers)
FUSIONS = _families(fusions)
_ALL = FAMILIES | FUSIONS


def build(family, seed):
    """The model, and the graph that it was made from."""
    graph = OnnxGraph([zlib.crc32(family.encode()), seed])
    outputs = _ALL[family](graph)
    return graph.model(*([outputs] if isinstance(outputs, str) else outputs)), graph


def generate(family, seed):
    """The model, its inputs, and by how many steps an integer output may differ."""
    model, graph = build(family, seed)
    return model, graph.feeds, int(_ALL[family].__module__ == quantized.__name__)

"""What a file tells about itself that has no bearing on a run."""

from typing import Any

import onnx


def header_of(model: onnx.ModelProto) -> dict[str, Any]:
    graph = model.graph
    return {
        "format": "ONNX",
        "model": {
            "producer_name": model.producer_name,
            "graph_name": graph.name,
            "graph_description": graph.doc_string,
            "domain": model.domain,
            "description": model.doc_string,
            "version": model.model_version,
        },
        "dimension_names": {
            info.name: _dimension_names(info) for info in (*graph.input, *graph.output)
        },
        "class_labels": _class_labels(graph),
    }


def _class_labels(graph: onnx.GraphProto) -> dict[str, list[int] | list[str]]:
    """By the output that a ZipMap makes, the labels of its columns."""
    producers = {name: node for node in graph.node for name in node.output}
    labels: dict[str, list[int] | list[str]] = {}
    for info in graph.output:
        node = producers.get(info.name)
        if node and node.op_type == "Identity" and node.input:
            node = producers.get(node.input[0])
        for entry in node.attribute if node and node.op_type == "ZipMap" else ():
            texts = [text.decode(errors="replace") for text in entry.strings]
            if found := texts or list(entry.ints):
                labels[info.name] = found
    return labels


def _dimension_names(info: onnx.ValueInfoProto) -> dict[int, str]:
    sizes = enumerate(info.type.tensor_type.shape.dim)
    return {axis: size.dim_param for axis, size in sizes if size.dim_param}

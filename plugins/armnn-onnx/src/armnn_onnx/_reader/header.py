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
        "class_labels": {},
    }


def _dimension_names(info: onnx.ValueInfoProto) -> dict[int, str]:
    sizes = enumerate(info.type.tensor_type.shape.dim)
    return {axis: size.dim_param for axis, size in sizes if size.dim_param}

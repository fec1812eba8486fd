"""What a program can ask about a model."""

from typing import Any

import attrs
import numpy as np

from armnn import TensorInfo

# By their numbers in ONNX's `TensorProto.DataType`.
ELEMENT_TYPES: dict[int, np.dtype[Any]] = {
    1: np.dtype(np.float32),
    2: np.dtype(np.uint8),
    3: np.dtype(np.int8),
    4: np.dtype(np.uint16),
    5: np.dtype(np.int16),
    6: np.dtype(np.int32),
    7: np.dtype(np.int64),
    9: np.dtype(np.bool_),
    10: np.dtype(np.float16),
    11: np.dtype(np.float64),
    12: np.dtype(np.uint32),
    13: np.dtype(np.uint64),
}
_C_NAMES = {"float32": "float", "float64": "double"}


@attrs.frozen
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@attrs.frozen
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str | bytes]


def tensor_type(dtype: np.dtype[Any]) -> str:
    return f"tensor({_C_NAMES.get(dtype.name, dtype.name)})"


def describe_port(
    name: str, info: TensorInfo, header: dict[str, Any], sizes: dict[str, int]
) -> NodeArg:
    """An open size shows as its name in the file, unless `sizes` fixes that name."""
    if labels := header["class_labels"].get(name):
        key = "string" if isinstance(labels[0], str) else "int64"
        return NodeArg(name, f"seq(map({key},{tensor_type(info.dtype)}))", [])
    shape: list[int | str | None] = list(info.shape or ())
    for axis, dimension in header["dimension_names"].get(name, {}).items():
        if axis < len(shape) and shape[axis] is None:
            shape[axis] = sizes.get(dimension, dimension)
    return NodeArg(name, tensor_type(info.dtype), shape)

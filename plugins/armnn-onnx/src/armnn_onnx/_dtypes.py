"""ONNX's element types as NumPy's."""

from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto

from armnn.errors import ModelFormatError, UnsupportedError
from armnn.graph import Constant

DType: TypeAlias = np.dtype[Any]

PLAIN_TYPES: dict[int, DType] = {
    TensorProto.BOOL: np.dtype(np.bool_),
    TensorProto.FLOAT16: np.dtype(np.float16),
    TensorProto.FLOAT: np.dtype(np.float32),
    TensorProto.DOUBLE: np.dtype(np.float64),
    TensorProto.INT8: np.dtype(np.int8),
    TensorProto.INT16: np.dtype(np.int16),
    TensorProto.INT32: np.dtype(np.int32),
    TensorProto.INT64: np.dtype(np.int64),
    TensorProto.UINT8: np.dtype(np.uint8),
    TensorProto.UINT16: np.dtype(np.uint16),
    TensorProto.UINT32: np.dtype(np.uint32),
    TensorProto.UINT64: np.dtype(np.uint64),
}

# Types that NumPy lacks, and one that holds each exactly. Only stored weights may have them.
NARROW_TYPES: dict[int, DType] = {
    TensorProto.INT2: np.dtype(np.int8),
    TensorProto.INT4: np.dtype(np.int8),
    TensorProto.UINT2: np.dtype(np.uint8),
    TensorProto.UINT4: np.dtype(np.uint8),
    TensorProto.BFLOAT16: np.dtype(np.float32),
    TensorProto.FLOAT4E2M1: np.dtype(np.float32),
    TensorProto.FLOAT8E4M3FN: np.dtype(np.float32),
    TensorProto.FLOAT8E4M3FNUZ: np.dtype(np.float32),
    TensorProto.FLOAT8E5M2: np.dtype(np.float32),
    TensorProto.FLOAT8E5M2FNUZ: np.dtype(np.float32),
}


class Nibbles(Constant):
    """Integers that the file stores in 4 bits, widened to a byte each."""


def numpy_dtype(element_type: int) -> DType:
    if element_type not in PLAIN_TYPES:
        raise UnsupportedError(type_problem(element_type))
    return PLAIN_TYPES[element_type]


def type_problem(element_type: int) -> str:
    """Why tensors of this type cannot be had."""
    if not element_type or element_type not in TensorProto.DataType.values():
        raise ModelFormatError(f"{element_type} is not an element type; the model is damaged")
    name = TensorProto.DataType.Name(element_type).lower()
    return f"{name} tensors are not supported; export the model with floats, integers or booleans"

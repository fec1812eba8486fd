"""ONNX's operators in terms of the core's. Importing a module registers its translators."""

from armnn_onnx._operators import (  # noqa: F401
    convolution,
    elementwise,
    indexing,
    layout,
    linear,
    normalization,
    pooling,
    quantization,
    recurrent,
    reduction,
    resize,
)
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import TRANSLATORS, Translated

__all__ = ["TRANSLATORS", "Context", "Translated"]

"""ONNX's operators in terms of the core's. Importing a module registers its translators."""

from armnn_onnx._operators import (  # noqa: F401
    convolution,
    determinant,
    elementwise,
    indexing,
    layout,
    linear,
    lists,
    lookup,
    mel,
    microsoft,
    ml,
    normalization,
    packed,
    pooling,
    quantization,
    random,
    recurrent,
    reduction,
    resize,
    rotary,
    sampling,
    selection,
    signal,
)
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import IDIOM_DOMAIN, PREPARATIONS, TRANSLATORS, Translated

__all__ = ["IDIOM_DOMAIN", "PREPARATIONS", "TRANSLATORS", "Context", "Translated"]

"""The operators of ONNX Runtime's own domain that its quantiser and its optimiser write."""

from armnn_onnx._operators.microsoft import (  # noqa: F401
    attention,
    blocks,
    fused,
    layers,
    quantized,
    quantized_transformers,
)

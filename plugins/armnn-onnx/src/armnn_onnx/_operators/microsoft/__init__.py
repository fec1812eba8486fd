"""The operators of ONNX Runtime's own domain that its quantiser and its optimiser write."""

from armnn_onnx._operators.microsoft import attention, blocks, fused, quantized  # noqa: F401

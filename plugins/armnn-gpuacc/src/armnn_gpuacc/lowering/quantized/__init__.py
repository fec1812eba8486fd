"""Kernels for quantised tensors. They give CpuRef's bits, or decline."""

from armnn_gpuacc.lowering.quantized import (  # noqa: F401
    conversion,
    dynamic,
    elementwise,
    images,
    products,
    reduction,
)

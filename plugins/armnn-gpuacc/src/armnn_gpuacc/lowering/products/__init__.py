"""The float kernels that take most of a model's time: convolutions, matrix products, attention."""

from armnn_gpuacc.lowering.products import attention, expansion, nodes  # noqa: F401

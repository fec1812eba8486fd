"""Every kernel but the float products. Importing a module registers its own."""

from armnn_gpuacc.kernels import (  # noqa: F401
    elementwise,
    indexing,
    layout,
    pooling,
    quantized,
    recurrent,
    reduction,
    resize,
)
from armnn_gpuacc.kernels.registry import DeclinedError, launches

__all__ = ["DeclinedError", "launches"]

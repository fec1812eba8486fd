"""From a node to the launches of the kernels that compute it. Importing a module registers it."""

from armnn_gpuacc.lowering import (  # noqa: F401
    elementwise,
    first_layer,
    indexing,
    layout,
    pooling,
    products,
    quantized,
    recurrent,
    reduction,
    regions,
    resize,
    transformer,
)
from armnn_gpuacc.lowering.registry import DeclinedError, check, variants

__all__ = ["DeclinedError", "check", "variants"]

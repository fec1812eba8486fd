"""The float kernels that take most of a model's time: convolutions, matrix products, attention."""

from armnn_gpuacc.products.block import Block, Fused
from armnn_gpuacc.products.fusion import fuse
from armnn_gpuacc.products.lowering import declines, variants

__all__ = ["Block", "Fused", "declines", "fuse", "variants"]

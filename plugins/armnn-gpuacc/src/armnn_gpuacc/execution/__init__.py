"""Running launches: their kernels made and their arguments set once, for any number of runs."""

from armnn_gpuacc.execution.layers import LinkedNodes, LoweredNode

__all__ = ["LinkedNodes", "LoweredNode"]

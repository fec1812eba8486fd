"""Running launches: their kernels made and their arguments set once, for any number of runs."""

from armnn_gpuacc.execution.layers import Layer, LinkedLayers

__all__ = ["Layer", "LinkedLayers"]

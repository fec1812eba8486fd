"""Quantised operators: their kernels, lowerings and fusion rules."""

from armnn_cpuacc.integer import lowering  # noqa: F401 - It registers its operators.
from armnn_cpuacc.integer.fusion import products  # noqa: F401 - So does this.

"""Quantised operators: their kernels, lowerings and fusion rules."""

from armnn_cpuacc.integer import fusion, lowering  # noqa: F401 - They register themselves.

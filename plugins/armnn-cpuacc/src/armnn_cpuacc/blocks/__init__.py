"""Weights that stay narrow in memory and are widened in registers: block-quantised, or 16-bit."""

from armnn_cpuacc.blocks import lowering  # noqa: F401 - It registers its operators.

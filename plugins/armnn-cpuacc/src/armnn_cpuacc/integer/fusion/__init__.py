"""Rewrites for quantised nodes. Importing a module registers its pass."""

from armnn_cpuacc.integer.fusion import dynamic, products, tables  # noqa: F401

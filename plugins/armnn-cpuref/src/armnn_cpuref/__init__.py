"""CpuRef: every armnn operator in plain NumPy."""

from armnn_cpuref.registry import kernel_for, why_not

__all__ = ["kernel_for", "why_not"]

"""CpuRef: every armnn operator in plain NumPy."""

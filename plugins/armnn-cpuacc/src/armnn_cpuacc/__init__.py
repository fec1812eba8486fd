"""CpuAcc: SIMD kernels and threads for armnn."""

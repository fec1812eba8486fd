"""CpuAcc: SIMD kernels, compiled for the CPU at hand, and the threads that run them."""

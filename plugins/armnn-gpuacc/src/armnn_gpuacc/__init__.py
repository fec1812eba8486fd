"""GpuAcc: OpenCL kernels for armnn."""

"""Ways to run CpuAcc's kernels under watch: between guard pages, and for other CPUs."""

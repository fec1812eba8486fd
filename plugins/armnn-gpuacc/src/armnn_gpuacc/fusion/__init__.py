"""Rewrites a partition into the nodes that GpuAcc runs fastest."""

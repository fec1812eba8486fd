"""Rewrites a partition into the nodes that CpuAcc runs fastest. `pipeline` has their order."""

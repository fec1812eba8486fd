"""Runs a partition's kernels as one native call, on one thread or many."""

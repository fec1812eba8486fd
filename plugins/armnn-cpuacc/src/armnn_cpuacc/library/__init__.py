"""Links a model's kernels, tables and weights with a small runtime in C (c/) into a library."""

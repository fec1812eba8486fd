"""Float and data-movement kernels. They know addresses and sizes, and nothing of graphs."""

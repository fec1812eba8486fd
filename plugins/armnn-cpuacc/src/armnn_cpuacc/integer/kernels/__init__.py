"""The kernels for 8-bit integers, and the vector operations that only they need."""

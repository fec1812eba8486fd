"""Quantised operators: their kernels, lowerings and fusion rules."""

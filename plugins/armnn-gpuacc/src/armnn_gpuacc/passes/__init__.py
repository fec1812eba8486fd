"""Rewrites of a partition, besides the fusion in `products`."""

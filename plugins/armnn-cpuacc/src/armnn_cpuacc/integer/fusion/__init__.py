"""Rewrites for quantised nodes."""

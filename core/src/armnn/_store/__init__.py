"""Keeping the plans of a model file on disk, so that the next process need not make them."""

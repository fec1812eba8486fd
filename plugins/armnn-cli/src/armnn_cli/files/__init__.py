"""The files that people give and get: photos, tensors, labels and models on a hub."""

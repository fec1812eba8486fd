"""A drop-in for PyArmNN programs."""

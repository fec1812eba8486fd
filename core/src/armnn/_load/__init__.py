"""What happens once for a model: it is read, its options are checked, and its backends start."""

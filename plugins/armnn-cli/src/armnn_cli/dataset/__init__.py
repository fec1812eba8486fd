"""Running a model over a folder, on this machine or on a Ray cluster."""

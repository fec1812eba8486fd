"""Packages under the real runtimes' names. `install` puts this folder first on `sys.path`."""

"""Choosing backends for a program that knows nothing of them."""

import os


def preferred_backends(*, cpu_only: bool = False) -> list[str] | None:
    """`ARMNN_BACKENDS` has the last word, since the program itself cannot be asked to change."""
    if names := os.environ.get("ARMNN_BACKENDS", "").replace(",", " ").split():
        return names
    return ["CpuAcc", "CpuRef"] if cpu_only else None

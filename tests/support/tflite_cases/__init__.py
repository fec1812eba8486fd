"""Seeded, generated TFLite models of one operator or a few. Importing a module adds its own."""

from support.tflite_cases import (  # noqa: F401
    elementwise,
    graphs,
    indexing,
    layers,
    layout,
    recurrent,
    reduction,
)
from support.tflite_cases.case import FAMILIES, Case

__all__ = ["FAMILIES", "Case"]

"""One small model for each operator that real models use, at a size that they use it at."""

from collections.abc import Iterator

from operator_cases import onnx_cases, tflite_cases
from operator_cases.case import Case


def cases() -> Iterator[Case]:
    yield from onnx_cases.cases()
    yield from tflite_cases.cases()

"""Quantising one number at a time."""

import math

import numpy as np

__all__ = ["dequantize", "quantize"]

_DTYPES = ("uint8", "int8", "int16", "int32")


def quantize(value: float, scale: float, offset: int, target_dtype: str) -> int:
    """In float32, with halves going away from zero."""
    low, high = _range(target_dtype)
    if not scale or math.isnan(value):
        raise ValueError(f"cannot quantise {value} with a scale of {scale}")
    with np.errstate(over="ignore"):
        steps = float(np.float32(value) / np.float32(scale))
    rounded = math.copysign(np.floor(abs(steps) + 0.5), steps)
    return int(min(max(rounded + offset, low), high))


def dequantize(value: int, scale: float, offset: int, from_dtype: str) -> float:
    low, high = _range(from_dtype)
    if not low <= value <= high:
        raise ValueError(f"{value} is outside the range of {from_dtype}")
    return float(np.float32(int(value) - int(offset)) * np.float32(scale))


def _range(dtype: str) -> tuple[int, int]:
    if dtype not in _DTYPES:
        raise ValueError(f"the dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}")
    return np.iinfo(dtype).min, np.iinfo(dtype).max

"""Between a quantised tensor's integers and the numbers that they stand for."""

import numpy as np

from armnn import Quantization, TensorInfo
from armnn.graph import Array


def to_real(array: Array, quantization: Quantization | None) -> Array:
    real = array.astype(np.float64)
    if quantization is None or array.dtype.kind == "f":
        return real
    scales, zero_points = quantization.arrays(array.ndim)
    return np.asarray((real - zero_points) * scales)


def from_real(real: Array, info: TensorInfo) -> Array:
    if info.quantization and info.dtype.kind in "iu":
        scales, zero_points = info.quantization.arrays(real.ndim)
        limits = np.iinfo(info.dtype)
        real = np.clip(np.rint(real / scales) + zero_points, limits.min, limits.max)
    return np.asarray(real, info.dtype)

"""Fourier transforms, and the complex numbers that they give.

The core has no complex type. Such a number travels as the int64 that has its eight bytes, so an
operator that only moves elements need not know.
"""

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor
from armnn.network import integers
from armnn_tflite._operators.lowering import LOWERINGS, Lowering, lowers
from armnn_tflite._operators.step import Step

_TAKE_COMPLEX = {
    *("RFFT2D", "REAL", "IMAG", "COMPLEX_ABS", "SHAPE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS"),
    *("TRANSPOSE", "SLICE", "STRIDED_SLICE", "GATHER", "CONCATENATION", "PACK", "UNPACK", "SPLIT"),
}


def complex_lowering(name: str, *, gives_complex: bool) -> Lowering:
    """For an operator that has a complex input or output."""
    if name == "CAST" and not gives_complex:
        return LOWERINGS["REAL"]
    if name not in _TAKE_COMPLEX:
        raise UnsupportedError("it has no kernel for complex64; split that with REAL and IMAG")
    return LOWERINGS[name]


@lowers("RFFT2D")
def real_fourier_2d(step: Step, x: Tensor, lengths: Tensor) -> Tensor:
    height, width = integers(lengths)
    spectrum = step.apply(ops.Fourier(width, onesided=True), step.unsqueeze(x, -1))
    if (height, x.shape[-2]) != (1, 1):
        columns = step.move_axes(spectrum, [x.rank - 2], x.rank - 1)
        spectrum = step.move_axes(
            step.apply(ops.Fourier(height), columns), [x.rank - 1], x.rank - 2
        )
    return step.apply(ops.Bitcast(np.int64), spectrum)


@lowers("REAL")
def real(step: Step, x: Tensor) -> Tensor:
    return step.cast(_part(step, x, 0), step.output.dtype)


@lowers("IMAG")
def imaginary(step: Step, x: Tensor) -> Tensor:
    return _part(step, x, 1)


@lowers("COMPLEX_ABS")
def magnitude(step: Step, x: Tensor) -> Tensor:
    parts = step.apply(ops.Bitcast(np.float32), x)
    squares = step.sum(step.multiply(parts, parts), [-1])
    return step.sqrt(squares)


def _part(step: Step, x: Tensor, index: int) -> Tensor:
    parts = step.apply(ops.Bitcast(np.float32), x)
    return step.reshape(step.take(parts, -1, index, index + 1), x.shape)

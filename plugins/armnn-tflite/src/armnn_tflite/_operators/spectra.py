"""Fourier transforms, and the complex numbers that they give.

The core has no complex type. Such a number travels as the int64 that has its eight bytes, so an
operator that only moves elements need not know.
"""

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor
from armnn.network import integers
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.lowering import LOWERINGS, Lowering, lowers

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
def real_fourier_2d(net: Context, x: Tensor, lengths: Tensor) -> Tensor:
    height, width = integers(lengths)
    spectrum = net.apply(ops.Fourier(width, onesided=True), net.unsqueeze(x, -1))
    if (height, x.shape[-2]) != (1, 1):
        columns = net.move_axes(spectrum, [x.rank - 2], x.rank - 1)
        spectrum = net.move_axes(net.apply(ops.Fourier(height), columns), [x.rank - 1], x.rank - 2)
    return net.apply(ops.Bitcast(np.int64), spectrum)


@lowers("REAL")
def real(net: Context, x: Tensor) -> Tensor:
    return net.cast(_part(net, x, 0), net.output.dtype)


@lowers("IMAG")
def imaginary(net: Context, x: Tensor) -> Tensor:
    return _part(net, x, 1)


@lowers("COMPLEX_ABS")
def magnitude(net: Context, x: Tensor) -> Tensor:
    parts = net.apply(ops.Bitcast(np.float32), x)
    squares = net.sum(net.multiply(parts, parts), [-1])
    return net.sqrt(squares)


def _part(net: Context, x: Tensor, index: int) -> Tensor:
    parts = net.apply(ops.Bitcast(np.float32), x)
    return net.reshape(net.take(parts, -1, index, index + 1), x.shape)

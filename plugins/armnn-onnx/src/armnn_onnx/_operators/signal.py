"""Fourier transforms."""

import numpy as np

from armnn import ops
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.network import integer
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import translates


@translates("DFT")
def dft(
    net: Context,
    x: Tensor,
    length: Tensor | None = None,
    axis: Tensor | int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    default = -2 if net.opset >= 20 else 1
    axis = positive_axis(default if axis is None else integer(axis), x.rank)
    refuse_if(axis == x.rank - 1, "the last axis holds the real and imaginary parts")
    size = 2 * (x.shape[axis] - 1) if inverse and onesided else x.shape[axis]
    size = integer(length) if length else size
    op = ops.Fourier(size, bool(inverse), bool(onesided))
    return net.move_axis(_transform(net, op, net.move_axis(x, axis, -2)), -2, axis)


@translates("STFT")
def stft(
    net: Context,
    signal: Tensor,
    step: Tensor,
    window: Tensor | None = None,
    length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    signal = net.unsqueeze(signal, -1) if signal.rank == 2 else signal  # As PyTorch exports it.
    refuse_if(signal.rank != 3, "the signal must have 3 dimensions")
    if length:
        size = integer(length)
    elif window:
        size = window.size
    else:
        size = signal.shape[1]
    hop = integer(step)
    refuse_if(hop < 1 or not 0 < size <= signal.shape[1], "the frames do not fit the signal")
    shape = ((signal.shape[1] - size) // hop + 1, size)
    places = net.add(net.multiply(net.positions(shape, 0), hop), net.positions(shape, 1))
    frames = net.gather(signal, places, 1)
    frames = net.multiply(frames, net.reshape(window, (size, 1))) if window else frames
    return _transform(net, ops.Fourier(size, onesided=bool(onesided)), frames)


def _transform(net: Context, op: ops.Fourier, frames: Tensor) -> Tensor:
    """The transform, in which only a silent frame has bins of exactly zero.

    ONNX Runtime's rounding leaves none, and exported vocoders count on that: they take a bin's
    phase as `atan(imaginary / real)`.
    """
    spectrum = net.apply(op, frames)
    if op.inverse:
        return spectrum
    peak = net.reduce(ops.ReduceKind.MAX, net.absolute(frames), (-2, -1), keep_dims=True)
    residue = float(np.finfo(frames.dtype).eps) ** 2  # Far too small to change any other bin.
    return net.add(spectrum, net.multiply(peak, net.constant([residue, 0], frames.dtype)))

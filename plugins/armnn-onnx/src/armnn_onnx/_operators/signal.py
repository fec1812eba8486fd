"""Fourier transforms, as products with a table of sines and cosines."""

import numpy as np

from armnn.graph import Array, Constant, Tensor, positive_axis, refuse_if
from armnn_onnx._operators.context import Context, integer
from armnn_onnx._operators.registry import translates


def _transform(net: Context, x: Tensor, length: int, inverse: bool, onesided: bool) -> Tensor:
    """x [..., n, 1 or 2] -> [..., m, 1 or 2], where the last axis is (real, imaginary)."""
    parts, to_real = x.shape[-1], inverse and onesided
    refuse_if(parts not in (1, 2) or length < 1, "it takes a real or complex signal, not empty")
    refuse_if(onesided and parts != 1 + inverse, "a one-sided spectrum is of a real signal")
    taken = min(x.shape[-2], length // 2 + 1 if to_real else length)
    made, kept = length // 2 + 1 if onesided and not inverse else length, 1 if to_real else 2
    net.reserve(made, taken, 4)

    def table() -> Array:
        turns = np.outer(np.arange(made), np.arange(taken)) % length / length
        waves = np.exp(2j * np.pi * turns) / length if inverse else np.exp(-2j * np.pi * turns)
        if to_real:  # These frequencies stand for their mirror images too.
            waves[:, 1 : (length + 1) // 2] *= 2
        products = np.stack([waves, 1j * waves][:parts], -1)
        return np.stack([products.real, products.imag][:kept], 1)

    recipe = f"Fourier {length} {inverse} {onesided} {parts}"
    weights = net.constant(Constant.derived(recipe, (made * kept, taken * parts), x.dtype, table))
    rows = net.reshape(net.take(x, -2, 0, taken), (*x.shape[:-2], taken * parts))
    return net.reshape(net.fully_connected(rows, weights), (*x.shape[:-2], made, kept))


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
    result = _transform(net, net.move_axis(x, axis, -2), size, bool(inverse), bool(onesided))
    return net.move_axis(result, -2, axis)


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
    size = integer(length) if length else window.size if window else signal.shape[1]
    hop = integer(step)
    refuse_if(hop < 1 or not 0 < size <= signal.shape[1], "the frames do not fit the signal")
    outline = ((signal.shape[1] - size) // hop + 1, size)
    places = net.add(net.multiply(net.positions(outline, 0), hop), net.positions(outline, 1))
    frames = net.gather(signal, places, 1)
    frames = net.multiply(frames, net.reshape(window, (size, 1))) if window else frames
    return _transform(net, frames, size, inverse=False, onesided=bool(onesided))

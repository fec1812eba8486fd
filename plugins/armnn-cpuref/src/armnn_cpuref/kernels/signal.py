"""Signal processing."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.registry import kernel


@kernel(ops.Fourier)
def fourier(node: Node, x: Array) -> Array:
    op = cast(ops.Fourier, node.op)
    signal = x[..., 0] if x.shape[-1] == 1 else x[..., 0] + 1j * x[..., 1]
    if op.onesided and op.inverse:
        return np.fft.irfft(signal, op.length)
    transform = np.fft.rfft if op.onesided else np.fft.ifft if op.inverse else np.fft.fft
    spectrum = transform(signal, op.length)
    return np.stack([spectrum.real, spectrum.imag], -1)

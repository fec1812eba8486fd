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
    if op.onesided:
        spectrum = np.fft.rfft(signal, op.length)
    elif op.inverse:
        spectrum = np.fft.ifft(signal, op.length)
    else:
        spectrum = np.fft.fft(signal, op.length)
    return np.stack([spectrum.real, spectrum.imag], -1)

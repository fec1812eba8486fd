"""Signal processing."""

import attrs

from armnn.graph import Operator, Tensor, refuse_if


@attrs.frozen
class Fourier(Operator):
    """The discrete Fourier transform of x [..., n, parts], cut or padded with zeros to `length`.

    The last axis is (real,) or (real, imaginary). A `onesided` transform maps a real signal to the
    first `length // 2 + 1` frequencies, and its inverse maps those back.
    """

    length: int
    inverse: bool = False
    onesided: bool = False

    def infer(self, x: Tensor) -> Tensor:
        refuse_if(x.dtype.kind != "f" or x.rank < 2, "the input must be a float matrix or more")
        refuse_if(self.length < 1 or x.shape[-2] < 1, "the signal is empty")
        refuse_if(x.shape[-1] < 1 or x.shape[-1] > 2, "the last axis must have size 1 or 2")
        if not self.onesided:
            return x.like((*x.shape[:-2], self.length, 2))
        refuse_if(x.shape[-1] != 1 + self.inverse, "a one-sided spectrum is of a real signal")
        last = (self.length, 1) if self.inverse else (self.length // 2 + 1, 2)
        return x.like((*x.shape[:-2], *last))

"""What a lowering works with: one operator of the file, and the network to build it in."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Operator, Tensor, refuse_if
from armnn.network import Expansion, Network, integers

TANH = 4  # In the schema's `ActivationFunctionType`.
_CLAMPS = {0: ops.UNBOUNDED, 1: (0.0, math.inf), 2: (-1.0, 1.0), 3: (0.0, 6.0)}


class Context(Expansion):
    def __init__(
        self,
        network: Network,
        name: str,
        options: SimpleNamespace,
        outputs: tuple[Tensor, ...],
        intermediates: tuple[Tensor, ...],
    ) -> None:
        super().__init__(network)
        self.name, self.options, self.intermediates = name, options, intermediates
        self.outputs = outputs  # As declared: only dtypes and quantisation can be trusted.

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def has_same_padding(self) -> bool:
        refuse_if(self.options.padding not in (0, 1), "its padding is neither SAME nor VALID")
        return not self.options.padding

    def padding(self, axes: int) -> Literal["same"] | tuple[tuple[int, int], ...]:
        return "same" if self.has_same_padding else ((0, 0),) * axes

    def to_output(self, op: Operator, *inputs: Tensor) -> Tensor:
        """Apply the operator that brings the result to the output's scale."""
        x, dtype, scale = inputs[0], self.output.dtype, self.output.quantization
        if x.quantization and not scale:
            raise UnsupportedError("a quantised input needs a quantised output")
        if not x.quantization or x.dtype == dtype:
            return self.apply(op, *inputs, quantization=scale)
        # A core operator keeps its input's type, and int16 holds both.
        wide = self.apply(op, self.widen(x), *inputs[1:], quantization=scale)
        return self.narrow(wide, dtype)

    def widen(self, x: Tensor) -> Tensor:
        """Quantised integers as int16, on the same scale."""
        if x.dtype.itemsize > 1:
            return x
        return self.apply(ops.Cast(np.int16), x, quantization=x.quantization)

    def narrow(self, x: Tensor, dtype: np.dtype[Any]) -> Tensor:
        """Quantised integers as `dtype`, on the same scale and saturated."""
        if x.dtype == dtype or x.quantization is None:
            return x
        return self.apply(ops.Quantize(dtype, x.quantization), x)

    def fused(self, make: Callable[[ops.Bounds], Operator], *inputs: Tensor) -> Tensor:
        """As `to_output`, for an operator that takes the fused activation as a clamp."""
        if (code := self.options.activation) in _CLAMPS:
            return self.to_output(make(_CLAMPS[code]), *inputs)
        return self.activate(self.to_output(make(ops.UNBOUNDED), *inputs))

    def activate(self, x: Tensor) -> Tensor:
        """Apply the fused activation as a node of its own."""
        if (code := self.options.activation) == TANH and x.dtype.kind != "f":
            raise UnsupportedError(f"fused activation number {code} is unsupported on {x.dtype}")
        return self.activation.build(self, x) if code else x

    @property
    def activation(self) -> ops.Activation:
        """The fused activation, as a recurrent layer takes it."""
        if (code := self.options.activation) in _CLAMPS:
            return ops.Activation(ops.ActivationKind.CLAMP, *_CLAMPS[code])
        if code != TANH:
            raise UnsupportedError(f"fused activation number {code} is unsupported")
        return ops.Activation(ops.ActivationKind.TANH)

    def dequantize(self, x: Tensor) -> Tensor:
        return self.cast(self.real(x), np.float32)


def pairs(x: Tensor) -> tuple[tuple[int, int], ...]:
    """The (before, after) rows of a table of paddings."""
    values = integers(x)
    return tuple(zip(values[::2], values[1::2], strict=True))

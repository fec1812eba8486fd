"""The functions that a recurrent layer's gates may apply."""

import math
from enum import auto

import attrs

from armnn.graph import Builder, Tensor
from armnn.ops._checks import Choice, require_clips, require_range
from armnn.ops.elementwise import (
    Binary,
    BinaryKind,
    Clamp,
    Compare,
    CompareKind,
    Select,
    Unary,
    UnaryKind,
)


class ActivationKind(Choice):
    """Those with no comment are as in `UnaryKind`."""

    SIGMOID = auto()
    TANH = auto()
    SOFTPLUS = auto()
    HARD_SIGMOID = auto()
    LEAKY_RELU = auto()
    ELU = auto()
    CLAMP = auto()  # From alpha to beta.
    AFFINE = auto()  # alpha * x + beta
    SCALED_TANH = auto()  # alpha * tanh(beta * x)
    SOFTSIGN = auto()  # x / (1 + abs(x))
    THRESHOLDED_RELU = auto()  # x above alpha, and else 0


@attrs.frozen
class Activation:
    """Its argument is first limited to [-clip, clip]."""

    kind: ActivationKind = attrs.field(converter=ActivationKind)
    alpha: float = 0.0
    beta: float = 0.0
    clip: float = math.inf

    def build(self, builder: Builder, x: Tensor) -> Tensor:
        """Apply it to `x` in core operators."""
        x = clipped(builder, x, self.clip)
        add, multiply = Binary(BinaryKind.ADD), Binary(BinaryKind.MUL)
        alpha, beta, zero, one = (
            builder.constant(number, x.dtype) for number in (self.alpha, self.beta, 0, 1)
        )
        match self.kind:
            case ActivationKind.CLAMP:
                return builder.apply(Clamp(self.alpha, self.beta), x)
            case ActivationKind.AFFINE:
                return builder.apply(add, builder.apply(multiply, x, alpha), beta)
            case ActivationKind.SCALED_TANH:
                bent = builder.apply(Unary(UnaryKind.TANH), builder.apply(multiply, x, beta))
                return builder.apply(multiply, bent, alpha)
            case ActivationKind.SOFTSIGN:
                divisor = builder.apply(add, builder.apply(Unary(UnaryKind.ABS), x), one)
                return builder.apply(Binary(BinaryKind.DIV), x, divisor)
            case ActivationKind.THRESHOLDED_RELU:
                is_above = builder.apply(Compare(CompareKind.GREATER), x, alpha)
                return builder.apply(Select(), is_above, x, zero)
        return builder.apply(Unary(UnaryKind(self.kind), self.alpha, self.beta), x)


def check_activations(*activations: Activation) -> None:
    for activation in activations:
        require_clips(activation.clip)
        if activation.kind is ActivationKind.CLAMP:
            require_range(activation.alpha, activation.beta)


def clipped(builder: Builder, x: Tensor, limit: float) -> Tensor:
    return x if limit == math.inf else builder.apply(Clamp(-limit, limit), x)

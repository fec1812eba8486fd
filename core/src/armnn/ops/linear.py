"""Matrix products."""

import attrs

from armnn.graph import Operator, Tensor, broadcast, refuse_if
from armnn.ops._checks import (
    UNBOUNDED,
    Bounds,
    require_range,
    require_rank,
    require_same_dtype,
    require_weights,
)
from armnn.ops.quantization import Rounding


@attrs.frozen
class FullyConnected(Operator):
    """x [..., K], weights [O, K], bias [O] -> [..., O]."""

    clamp: Bounds = UNBOUNDED
    rounding: Rounding = attrs.field(default=Rounding.DOUBLE, converter=Rounding)

    def infer(self, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        require_rank(2, weights=weights)
        require_weights(x, weights, bias)
        require_range(*self.clamp)
        outputs, inputs = weights.shape
        refuse_if(x.rank < 1 or x.shape[-1] != inputs, f"the weights expect {inputs} features")
        return x.like((*x.shape[:-1], outputs))


@attrs.frozen
class MatMul(Operator):
    """a [..., M, K], b [..., K, N] -> [..., M, N]. The leading dimensions broadcast."""

    rounding: Rounding = attrs.field(default=Rounding.DOUBLE, converter=Rounding)

    def infer(self, a: Tensor, b: Tensor) -> Tensor:
        refuse_if(min(a.rank, b.rank) < 2, "both inputs need at least 2 dimensions")
        refuse_if(a.shape[-1] != b.shape[-2], "the inner dimensions differ")
        if not (a.quantization and b.quantization):
            require_same_dtype(a, b)
        return a.like((*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]))

"""Layers that carry a state along a sequence."""

import math

import attrs

from armnn.graph import Operator, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import require_rank, require_same_dtype


@attrs.frozen
class Lstm(Operator):
    """The plain LSTM, with gates in the order input, forget, cell, output.

    x [T, B, I], weights [4H, I], recurrent [4H, H], bias [4H], hidden [B, H], cell [B, H]
    -> every hidden state [T, B, H], the last one, and the last cell state.
    """

    cell_clip: float = math.inf

    def infer(
        self,
        x: Tensor,
        weights: Tensor,
        recurrent: Tensor,
        bias: Tensor,
        hidden: Tensor,
        cell: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        refuse_if(x.dtype.kind != "f", "the input must be floats")
        require_same_dtype(x, weights, recurrent, bias, hidden, cell)
        require_rank(3, input=x)
        require_rank(2, hidden=hidden)
        (steps, batch, features), units = x.shape, hidden.shape[1]
        for role, tensor, shape in (
            ("weights", weights, (4 * units, features)),
            ("recurrent weights", recurrent, (4 * units, units)),
            ("bias", bias, (4 * units,)),
            ("hidden state", hidden, (batch, units)),
            ("cell state", cell, (batch, units)),
        ):
            refuse_if(differ(tensor.shape, shape), f"the {role} must have shape {shape}")
        return x.like((steps, batch, units)), hidden.like(), cell.like()

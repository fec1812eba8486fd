"""Layers that carry a state along a sequence."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import attrs
import numpy as np

from armnn.graph import Builder, Operator, Shape, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import require_clips, require_rank, require_same_dtype
from armnn.ops.activation import Activation, ActivationKind, check_activations, clipped
from armnn.ops.composite import LayerNorm, RoundToBytes
from armnn.ops.elementwise import Binary, BinaryKind, Select
from armnn.ops.layout import Concat, Reshape, Slice
from armnn.ops.linear import FullyConnected

_ADD, _SUB, _MUL = Binary(BinaryKind.ADD), Binary(BinaryKind.SUB), Binary(BinaryKind.MUL)
_SIGMOID, _TANH = Activation(ActivationKind.SIGMOID), Activation(ActivationKind.TANH)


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
        require_clips(self.cell_clip)
        (steps, batch, features), units = x.shape, hidden.shape[1]
        _require_shapes(
            weights=(weights, (4 * units, features)),
            recurrent_weights=(recurrent, (4 * units, units)),
            bias=(bias, (4 * units,)),
            hidden_state=(hidden, (batch, units)),
            cell_state=(cell, (batch, units)),
        )
        return x.like((steps, batch, units)), hidden.like(), cell.like()


class Recurrence(Operator):
    """fed [T, B, G * H], live, *states, *parameters -> every hidden state, and the last states.

    `fed` is the part of the G gates' sums that needs no state: the input times its weights, plus
    the bias. Where the booleans `live` [T, B, 1] are false, a step leaves the states as they are.
    The hidden state comes first. An input that a layer lacks, `live` included, has shape [0].
    """

    __slots__ = ()

    states: ClassVar[int] = 1

    @abstractmethod
    def step(
        self, builder: Builder, fed: Tensor, live: Tensor, *others: Any, **_: Any
    ) -> Sequence[Tensor]:
        """Build the next states in core operators. `fed` and `live` are those of one moment."""

    def decompose(
        self, builder: Builder, fed: Tensor, live: Tensor, *others: Tensor
    ) -> Sequence[Tensor] | None:
        """One copy of the step for each moment."""
        states, parameters = others[: self.states], others[self.states :]
        rows = []
        for time in range(fed.shape[0]):
            moment = (_moment(builder, x, time) if x.rank == 3 else x for x in (fed, live))
            states = tuple(self.step(builder, *moment, *states, *parameters))
            rows.append(builder.apply(Reshape((1, *states[0].shape)), states[0]))
        return (builder.apply(Concat(0), *rows), *states) if rows else None

    def _outputs(self, fed: Tensor, live: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        refuse_if(fed.dtype.kind != "f", "the input must be floats")
        refuse_if(live.dtype != np.bool_, "the live steps must be booleans")
        require_same_dtype(fed, *others)
        require_rank(3, input=fed)
        _require_shapes(live_steps=_optional(live, (*fed.shape[:2], 1)))
        states = others[: self.states]
        for state in states:
            require_rank(2, state=state)
            refuse_if(state.shape[0] != fed.shape[1], "a state must have a row for each sequence")
        return fed.like((*fed.shape[:2], states[0].shape[1])), *(state.like() for state in states)


@attrs.frozen
class Rnn(Recurrence):
    """fed [T, B, H], live, hidden [B, H], recurrent [H, H]."""

    activation: Activation = _TANH
    rounding: RoundToBytes | None = None  # Of what is multiplied by weights.

    def infer(
        self, fed: Tensor, live: Tensor, hidden: Tensor, recurrent: Tensor
    ) -> tuple[Tensor, ...]:
        check_activations(self.activation)
        outputs = self._outputs(fed, live, hidden, recurrent)
        units = hidden.shape[1]
        _require_shapes(
            input=(fed, (*fed.shape[:2], units)), recurrent_weights=(recurrent, (units, units))
        )
        return outputs

    def step(
        self, builder: Builder, fed: Tensor, live: Tensor, hidden: Tensor, recurrent: Tensor
    ) -> Sequence[Tensor]:
        total = builder.apply(_ADD, _dense(builder, hidden, recurrent, None, self.rounding), fed)
        return [_update(builder, live, self.activation.build(builder, total), hidden)]


@attrs.frozen
class Gru(Recurrence):
    """fed [T, B, 3H], live, hidden [B, H], gates' weights [2H, H], weights [H, H], bias [H].

    The sums are in the order update, reset, candidate. The last two inputs are the candidate's,
    and the reset gate scales their result if `linear_before_reset`, and else their input.
    """

    gate: Activation = _SIGMOID
    candidate: Activation = _TANH
    linear_before_reset: bool = False

    def infer(
        self,
        fed: Tensor,
        live: Tensor,
        hidden: Tensor,
        gate_weights: Tensor,
        weights: Tensor,
        bias: Tensor,
    ) -> tuple[Tensor, ...]:
        check_activations(self.gate, self.candidate)
        outputs = self._outputs(fed, live, hidden, gate_weights, weights, bias)
        units = hidden.shape[1]
        _require_shapes(
            input=(fed, (*fed.shape[:2], 3 * units)),
            gate_weights=(gate_weights, (2 * units, units)),
            candidate_weights=(weights, (units, units)),
            candidate_bias=(bias, (units,)),
        )
        return outputs

    def step(
        self,
        builder: Builder,
        fed: Tensor,
        live: Tensor,
        hidden: Tensor,
        gate_weights: Tensor,
        weights: Tensor,
        bias: Tensor,
    ) -> Sequence[Tensor]:
        units = hidden.shape[1]
        fed_gates, fed_candidate = _part(builder, fed, 0, 2 * units), _part(builder, fed, 2, units)
        sums = builder.apply(_ADD, _dense(builder, hidden, gate_weights), fed_gates)
        gates = self.gate.build(builder, sums)
        update, reset = (_part(builder, gates, index, units) for index in (0, 1))
        if self.linear_before_reset:
            memory = builder.apply(_MUL, _dense(builder, hidden, weights, bias), reset)
        else:
            memory = _dense(builder, builder.apply(_MUL, reset, hidden), weights, bias)
        candidate = self.candidate.build(builder, builder.apply(_ADD, memory, fed_candidate))
        change = builder.apply(_MUL, update, builder.apply(_SUB, hidden, candidate))
        return [_update(builder, live, builder.apply(_ADD, change, candidate), hidden)]


@attrs.frozen
class GeneralLstm(Recurrence):
    """Every float LSTM, with gates in the order input, forget, cell, output.

    fed [T, B, GH], live, hidden [B, P], cell [B, H], recurrent [GH, P], peepholes [GH], gains [GH],
    shifts [GH], projection [P, H], its bias [P]. A `coupled` gate is left out, and is 1 less the
    other of the first two. Recurrent weights [GH] are the diagonals of each gate's. The cell
    gate's peepholes are unused. Gains and shifts are those of each gate's layer normalisation.
    """

    states: ClassVar[int] = 2
    EPSILON: ClassVar[float] = 1e-8  # Of layer normalisation.

    gate: Activation = _SIGMOID
    candidate: Activation = _TANH
    output: Activation = _TANH
    coupled: Literal["input", "forget"] | None = None
    cell_clip: float = math.inf
    projection_clip: float = math.inf
    rounding: RoundToBytes | None = None  # Of what is multiplied by weights.

    @property
    def gates(self) -> int:
        return 3 if self.coupled else 4

    def infer(
        self, fed: Tensor, live: Tensor, hidden: Tensor, cell: Tensor, *parameters: Tensor
    ) -> tuple[Tensor, ...]:
        refuse_if(len(parameters) != 6, "it takes 10 inputs")
        refuse_if(self.coupled not in (None, "input", "forget"), "coupled is input, forget or None")
        check_activations(self.gate, self.candidate, self.output)
        require_clips(self.cell_clip, self.projection_clip)
        outputs = self._outputs(fed, live, hidden, cell, *parameters)
        recurrent, peepholes, gains, shifts, projection, projection_bias = parameters
        batch, units = cell.shape
        rows, width = self.gates * units, projection.shape[0] if projection.rank == 2 else units
        is_diagonal = recurrent.rank == 1 and width == units
        _require_shapes(
            input=(fed, (*fed.shape[:2], rows)),
            hidden_state=(hidden, (batch, width)),
            recurrent_weights=(recurrent, (rows,) if is_diagonal else (rows, width)),
            peepholes=_optional(peepholes, (rows,)),
            gains=_optional(gains, (rows,)),
            shifts=(shifts, gains.shape),
            projection=_optional(projection, (width, units)),
            projection_bias=(projection_bias, projection.shape[:1]),
        )
        return outputs

    def step(
        self,
        builder: Builder,
        fed: Tensor,
        live: Tensor,
        hidden: Tensor,
        cell: Tensor,
        *parameters: Tensor,
    ) -> Sequence[Tensor]:
        recurrent, peepholes, gains, shifts, projection, projection_bias = parameters
        if recurrent.rank == 2:
            recurrent_sums = _dense(builder, hidden, recurrent, None, self.rounding)
        else:
            repeated = builder.apply(Concat(1), *[hidden] * self.gates)
            recurrent_sums = builder.apply(_MUL, repeated, recurrent)
        sums = builder.apply(_ADD, recurrent_sums, fed)

        def gate(index: int, activation: Activation, peeped_cell: Tensor | None) -> Tensor:
            def own(x: Tensor) -> Tensor:
                return _part(builder, x, index % self.gates, cell.shape[1])

            total = own(sums)
            if peeped_cell and not peepholes.is_empty:
                total = builder.apply(_ADD, builder.apply(_MUL, peeped_cell, own(peepholes)), total)
            if not gains.is_empty:
                total = builder.apply(LayerNorm(self.EPSILON), total, own(gains), own(shifts))
            return activation.build(builder, total)

        first = gate(0, self.gate, cell)
        if self.coupled:
            second = builder.apply(_SUB, builder.constant(1, fed.dtype), first)
        else:
            second = gate(1, self.gate, cell)
        input_gate, forget_gate = (second, first) if self.coupled == "input" else (first, second)
        added = builder.apply(_MUL, input_gate, gate(-2, self.candidate, None))
        total = builder.apply(_ADD, builder.apply(_MUL, forget_gate, cell), added)
        cell = _update(builder, live, clipped(builder, total, self.cell_clip), cell)
        result = builder.apply(_MUL, gate(-1, self.gate, cell), self.output.build(builder, cell))
        if not projection.is_empty:
            result = _dense(builder, result, projection, projection_bias, self.rounding)
            result = clipped(builder, result, self.projection_clip)
        return [_update(builder, live, result, hidden), cell]


def _optional(x: Tensor, shape: Shape) -> tuple[Tensor, Shape]:
    return x, (0,) if x.rank == 1 and x.is_empty else shape


def _require_shapes(**expected: tuple[Tensor, Shape]) -> None:
    for role, (tensor, shape) in expected.items():
        problem = f"the {role.replace('_', ' ')} must have shape {shape}"
        refuse_if(differ(tensor.shape, shape), problem)


def _moment(builder: Builder, x: Tensor, time: int) -> Tensor:
    row = builder.apply(Slice.along(0, slice(time, time + 1), x.rank), x)
    return builder.apply(Reshape(x.shape[1:]), row)


def _part(builder: Builder, x: Tensor, index: int, width: int) -> Tensor:
    """Part number `index`, where the last axis is cut into parts of `width` elements."""
    return builder.apply(Slice.along(-1, slice(index * width, (index + 1) * width), x.rank), x)


def _dense(
    builder: Builder,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    rounding: RoundToBytes | None = None,
) -> Tensor:
    x = builder.apply(rounding, x) if rounding else x
    bias = bias or builder.constant(np.zeros(weights.shape[:1]), x.dtype)
    return builder.apply(FullyConnected(), x, weights, bias)


def _update(builder: Builder, live: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return new if live.is_empty else builder.apply(Select(), live, new, old)

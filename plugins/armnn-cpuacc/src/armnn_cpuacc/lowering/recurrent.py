"""Recurrent layers: a native loop over the calls of one step, which is a graph of other nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from armnn import ops
from armnn.graph import Builder, Graph, Node, Tensor
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.formulas import Input
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import (
    lowering_of,
    lowers,
    needs_float32,
    replaced_by_fusion,
    validate,
)
from armnn_cpuacc.native.loops import for_each
from armnn_cpuacc.native.program import Address
from armnn_cpuacc.operators import Repeated


def step_of(node: Node) -> Graph:
    """Return the graph from one moment of a recurrence's inputs to its next states."""
    op, builder = cast(ops.Recurrence, node.op), Builder()
    moments = (x if x.is_empty else x.like(x.shape[1:]) for x in node.inputs[:2])
    states = (x.like() for x in node.inputs[2 : 2 + op.states])
    inputs = *moments, *states, *node.inputs[2 + op.states :]
    results = op.step(builder, *inputs)
    return Graph(tuple(builder.nodes), inputs, tuple(results))


def _declines(node: Node) -> str:
    return next((status.reason for status in map(validate, step_of(node).nodes) if not status), "")


replaced_by_fusion(ops.Lstm, declines=needs_float32)
replaced_by_fusion(ops.Rnn, ops.Gru, ops.GeneralLstm, declines=_declines, used_inputs=1)


class _StepLayer(Layer):
    """A node of a step. The tensors that only the step has lie where `places` says."""

    def __init__(self, node: Node, outer: Layer, places: dict[Tensor, View]) -> None:
        super().__init__(node, outer.context, outer.threads)
        self.faults, self.prelude, self._places = outer.faults, outer.prelude, places

    def view(self, tensor: Input) -> View:
        if isinstance(tensor, Tensor) and tensor in self._places:
            return self._places[tensor]
        return super().view(tensor)

    def address(self, tensor: Tensor) -> Address:
        return self.view(tensor).address


def _lower_step(layer: Layer, step: Graph, places: dict[Tensor, View]) -> list[Call]:
    """`places` has the step's inputs and outputs, and gains the tensors between them."""
    read_densely = {x for node in step.nodes if not lowering_of(node).strided for x in node.inputs}
    calls: list[Call] = []
    for node in step.nodes:
        inner = _StepLayer(node, layer, places)
        if isinstance(node.op, ops.Slice) and node.output not in read_densely:
            places[node.output] = inner.view(node.inputs[0])[node.op.slices]
            continue
        for output in node.outputs:
            if output not in places:
                places[output] = layer.scratch(output.shape, output.dtype.itemsize)
        calls += lowering_of(node).lower(inner)
    return calls


@lowers(Repeated)
def _repeat(layer: Layer) -> Sequence[Call]:
    """Each hidden state goes straight into the sequence. Any other state is updated in place."""
    step: Graph = layer.op.step
    sequence, last_hidden, *last_others = map(layer.view, layer.outputs)
    inputs = zip(step.inputs, layer.inputs, strict=True)
    places = {inner: layer.view(outer) for inner, outer in inputs if not inner.is_constant}
    timed = {inner: places[inner] for inner in step.inputs[:2] if inner in places}
    states = step.inputs[2 : 2 + len(step.outputs)]

    def calls_at(time: int, old_states: Sequence[View]) -> list[Call]:
        places.update({inner: whole[time] for inner, whole in timed.items()})
        places.update(zip(states, old_states, strict=True))
        places.update(zip(step.outputs, (sequence[time], *last_others), strict=True))
        return _lower_step(layer, step, places)

    steps = sequence.shape[0]
    calls = calls_at(0, [places[state] for state in states])
    calls += for_each(
        steps - 1, lambda last: calls_at(last + 1, [sequence[last], *last_others]), in_order=True
    )
    return calls + copy(sequence[steps - 1], last_hidden)

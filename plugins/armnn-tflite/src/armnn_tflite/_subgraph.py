"""Turning a subgraph into a network, with one node for each of its operators."""

from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, TypeAlias

import attrs
import numpy as np

from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import Constant, Node, Operator, Tensor, refuse_if
from armnn.network import Call, Custom, If, Network, While
from armnn_tflite._format.flatbuffer import Table
from armnn_tflite._format.tensors import pick
from armnn_tflite._operators import LOWERINGS, TfliteOperator
from armnn_tflite._state import RESOURCE_OPERATORS, State

if TYPE_CHECKING:
    from armnn_tflite._model import Model

Port: TypeAlias = tuple[str, int]  # The name of an input or output, and its tensor's index.

_OMITTED = -1
# Operator -> its core operator, and the options that name its subgraphs.
_CONTROL_FLOW = {
    "IF": (If, ("then_branch", "else_branch")),
    "WHILE": (While, ("condition", "body")),
    "STABLEHLO_COMPOSITE": (Call, ("subgraph",)),
}
SUPPORTED = frozenset({*LOWERINGS, *_CONTROL_FLOW, *RESOURCE_OPERATORS})


class Subgraph:
    def __init__(self, model: "Model", table: Table) -> None:
        self.model, self._table, self._tensor_tables = model, table, table.tensors
        self.network = Network(limits=model.options.limits)
        self.values: dict[int, Tensor] = {}  # By index, what each tensor holds at this point.
        self.state = State(self)

    def build(
        self, inputs: Sequence[Port] | None = None, outputs: Sequence[Port] | None = None
    ) -> Network:
        """Inputs and outputs take their tensors' names, unless a signature gives others."""
        for name, index in self._ports(self._table.inputs) if inputs is None else inputs:
            tensor = self.declared(index)
            name = _unique(name, self.network.inputs)
            self.values[index] = self.network.input(
                name, tensor.shape, tensor.dtype, tensor.quantization
            )
        for position, operator in enumerate(self._table.operators):
            self._add(operator, position)
        for name, index in self._ports(self._table.outputs) if outputs is None else outputs:
            self.network.output(_unique(name, self.network.outputs), self.read(index))
        self.state.commit()
        return self.network

    def declared(self, index: int) -> Tensor:
        return self.model.tensors.decode(self._tensor_tables, index)

    def read(self, index: int) -> Tensor:
        """The value of a tensor that is an input, a constant, a variable or already computed."""
        if index not in self.values:
            tensor = self.declared(index)
            if self._tensor_tables[index].is_variable:
                tensor = self.state.variable_tensor(index, tensor)
            elif tensor.size == 0:
                tensor = attrs.evolve(
                    tensor, constant=Constant.of(np.empty(tensor.shape, tensor.dtype))
                )
            else:
                refuse_if(not tensor.is_constant, f"{tensor} is read before anything writes it")
            self.values[index] = tensor
        return self.values[index]

    def _ports(self, indices: Sequence[int]) -> list[Port]:
        return [(self._name(index), index) for index in indices]

    def _name(self, index: int) -> str:
        return pick(self._tensor_tables, index, "tensor").name or f"tensor_{index}"

    def _add(self, operator: Table, position: int) -> None:
        kind, targets = self.model.operator_name(operator), operator.outputs
        name = self._name(targets[0]) if targets else f"{kind}_{position}"
        try:
            if kind in RESOURCE_OPERATORS:
                self.state.apply(kind, operator)
            else:
                self._add_node(kind, operator, name)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{kind} {name!r}: {error}") from error
        except UnsupportedError as error:
            if not targets:
                raise UnsupportedError(f"{kind} {name!r}: {error}") from error
            # Keep reading, so that one error can name every node that cannot run.
            outputs = tuple(map(self._declared_or_blank, targets))
            self.network.append(Node(Custom(kind, problem=str(error)), (), outputs, name))
            self.values.update(zip(targets, outputs, strict=True))

    def _add_node(self, kind: str, operator: Table, name: str) -> None:
        sources, targets = operator.inputs, list(operator.outputs)
        inputs = tuple(self.read(index) for index in sources if index != _OMITTED)
        outputs = [attrs.evolve(self.declared(index), constant=None) for index in targets]
        op: Operator
        options = self.model.operator_options(operator)
        if kind in _CONTROL_FLOW:
            control, fields = _CONTROL_FLOW[kind]
            op = control(*(self.model.callee(getattr(options, field)) for field in fields))
        elif kind in LOWERINGS and kind not in self.model.options.custom_operators:
            # The variables that an operator updates in place become further outputs.
            for slot in LOWERINGS[kind].state:
                targets.append(pick(sources, slot, "input"))
                outputs.append(self.read(targets[-1]).like())
            given = tuple(index != _OMITTED for index in sources)
            intermediates = tuple(map(self.declared, operator.intermediates))
            op = TfliteOperator(kind, options, given, tuple(outputs), intermediates)
        else:
            op = self._custom(kind, getattr(options, "entries", vars(options)))
        self.network.append(Node(op, inputs, tuple(outputs), name))
        self.values.update(zip(targets, outputs, strict=True))

    def _custom(self, kind: str, attributes: dict[str, object]) -> Custom:
        op = self.model.options.custom(kind, attributes)
        if kind.startswith("Flex"):
            return attrs.evolve(op, problem="it needs TensorFlow; convert without SELECT_TF_OPS")
        return op

    def _declared_or_blank(self, index: int) -> Tensor:
        try:
            return attrs.evolve(self.declared(index), constant=None)
        except UnsupportedError:
            return Tensor((), np.float32, name=self._name(index), has_rank=False)


def _unique(name: str, taken: Container[str]) -> str:
    """Files may give two tensors one name, or list one tensor twice."""
    candidate, count = name, 0
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate

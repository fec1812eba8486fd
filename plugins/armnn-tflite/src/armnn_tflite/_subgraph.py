"""Turning a subgraph into a network, with one node for each of its operators."""

from collections.abc import Container, Sequence
from itertools import starmap
from typing import TYPE_CHECKING, TypeAlias

import attrs
import numpy as np

from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import Constant, Node, Tensor, refuse_if
from armnn.network import Call, Custom, If, Network, While
from armnn_tflite._format.flatbuffer import Table
from armnn_tflite._format.tensors import is_complex, pick
from armnn_tflite._operators import LOWERINGS, Function, Lowering, TfliteOperator, complex_lowering
from armnn_tflite._state import RESOURCE_OPERATORS, Role, State, resources_of

if TYPE_CHECKING:
    from armnn_tflite._model import ModelReader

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
    def __init__(self, model: "ModelReader", table: Table, role: Role) -> None:
        self.model, self._table, self._tensor_tables = model, table, table.tensors
        self.network = Network(limits=model.options.limits)
        self.values: dict[int, Tensor] = {}  # By index, what each tensor holds at this point.
        self._complex = {i for i, tensor in enumerate(self._tensor_tables) if is_complex(tensor)}
        self.state = State(self, role)

    def build(
        self, inputs: Sequence[Port] | None = None, outputs: Sequence[Port] | None = None
    ) -> Network:
        """Inputs and outputs take their tensors' names, unless a signature gives others."""
        inputs = self._ports(self._table.inputs) if inputs is None else inputs
        outputs = self._ports(self._table.outputs) if outputs is None else outputs
        for name, index in (*inputs, *outputs):
            if index in self._complex:
                raise UnsupportedError(f"{name!r} is complex64; pass its two parts as floats")
        for name, index in inputs:
            tensor = self.declared(index)
            name = _unique(name, self.network.inputs)
            self.values[index] = self.network.input(
                name, tensor.shape, tensor.dtype, tensor.quantization
            )
        for position, operator in enumerate(self._table.operators):
            self._add(operator, position)
        for name, index in outputs:
            self.network.output(_unique(name, self.network.outputs), self.read(index))
        self.state.commit()
        self.network.header = {
            "format": "TFLite",
            "tensors": self.values,
            "inputs": dict(zip(self.network.inputs, (index for _, index in inputs), strict=True)),
            "outputs": dict(
                zip(self.network.outputs, (index for _, index in outputs), strict=True)
            ),
            "shapes": {index: self._tensor_tables[index].shape for _, index in (*inputs, *outputs)},
        }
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
                empty = Constant.of(np.empty(tensor.shape, tensor.dtype))
                tensor = attrs.evolve(tensor, constant=empty)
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
            if self._complex.intersection((*operator.inputs, *targets)):
                lowering = complex_lowering(kind, gives_complex=bool(self._complex & {*targets}))
                self._add_builtin(kind, lowering, operator, name)
            elif kind in RESOURCE_OPERATORS:
                self.state.apply(kind, operator)
            elif kind in _CONTROL_FLOW:
                self._add_control_flow(kind, operator, name)
            elif kind in LOWERINGS and kind not in self.model.options.custom_operators:
                self._add_builtin(kind, LOWERINGS[kind], operator, name)
            else:
                self._add_custom(kind, operator, name)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{kind} {name!r}: {error}") from error
        except UnsupportedError as error:
            if not targets:
                raise UnsupportedError(f"{kind} {name!r}: {error}") from error
            # Keep reading, so that one error can name every node that cannot run.
            outputs = tuple(map(self._result_or_blank, targets))
            self.network.append(Node(Custom(kind, problem=str(error)), (), outputs, name))
            self.values.update(zip(targets, outputs, strict=True))

    def _add_control_flow(self, kind: str, operator: Table, name: str) -> None:
        """The variables that its subgraphs touch become further inputs and outputs."""
        control, fields = _CONTROL_FLOW[kind]
        options = self.model.operator_options(operator)
        callees = {field: self.model.callee(getattr(options, field)) for field in fields}
        resources = resources_of(list(callees.values()))
        inputs = (*map(self.read, operator.inputs), *starmap(self.state.read, resources.items()))
        outputs = tuple(map(self._result, operator.outputs))
        arguments = len(inputs) - 1 if kind == "IF" else len(inputs)  # A branch gets no condition.
        networks = []
        for field, callee in callees.items():
            network = callee.with_resources(resources, returns=field != "condition")
            results = 1 if field == "condition" else len(outputs) + len(resources)
            fits = (len(network.inputs), len(network.outputs)) == (arguments, results)
            refuse_if(not fits, f"its {field} does not fit it")
            networks.append(network)
        self.network.append(Node(control(*networks), inputs, (*outputs, *resources.values()), name))
        self.values.update(zip(operator.outputs, outputs, strict=True))
        self.state.latest.update(resources)

    def _add_builtin(self, kind: str, lowering: Lowering, operator: Table, name: str) -> None:
        options = self.model.operator_options(operator)
        sources, targets = operator.inputs, list(operator.outputs)
        inputs = [None if index == _OMITTED else self.read(index) for index in sources]
        outputs = list(map(self._result, targets))
        intermediates = tuple(map(self.declared, operator.intermediates))

        def add(function: Function, results: tuple[Tensor, ...]) -> None:
            given = tuple(x is not None for x in inputs)
            op = TfliteOperator(kind, function, options, given, results, intermediates)
            self.network.append(Node(op, tuple(filter(None, inputs)), results, name))

        # The variables that an operator updates in place become further outputs.
        for slot in lowering.state:
            targets.append(pick(sources, slot, "input"))
            outputs.append(self.read(targets[-1]).like())
        if lowering.search:
            search, count = lowering.search
            found = tuple(Tensor((), np.int64, has_rank=False) for _ in range(count))
            found[-1].name = f"the count of {name}"  # An open size is called after it.
            add(search, found)
            inputs += found
        add(lowering.function, tuple(outputs))
        self.values.update(zip(targets, outputs, strict=True))

    def _add_custom(self, kind: str, operator: Table, name: str) -> None:
        options = self.model.operator_options(operator)
        op = self.model.options.custom(kind, getattr(options, "entries", vars(options)))
        if kind.startswith("Flex"):
            op = attrs.evolve(op, problem="it needs TensorFlow; convert without SELECT_TF_OPS")
        inputs = tuple(self.read(index) for index in operator.inputs if index != _OMITTED)
        outputs = tuple(map(self._result, operator.outputs))
        self.network.append(Node(op, inputs, outputs, name))
        self.values.update(zip(operator.outputs, outputs, strict=True))

    def _result(self, index: int) -> Tensor:
        """An operator's output. An empty shape means an unknown rank, unless `has_rank` is set."""
        declared = self.declared(index)
        has_rank = declared.rank > 0 or self._tensor_tables[index].has_rank
        return attrs.evolve(declared, constant=None, has_rank=has_rank)

    def _result_or_blank(self, index: int) -> Tensor:
        try:
            return self._result(index)
        except UnsupportedError:
            return Tensor((), np.float32, name=self._name(index), has_rank=False)


def _unique(name: str, taken: Container[str]) -> str:
    """Files may give two tensors one name, or list one tensor twice."""
    candidate, count = name, 0
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate

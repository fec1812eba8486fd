"""Opening a saved network. Each node is checked by its operator's own rule, as it is added."""

import functools
import math
from typing import Any

import numpy as np

from armnn._saved import container
from armnn._saved.description import Json
from armnn._saved.formulas import Formulas
from armnn._saved.lowering import either, numbered
from armnn._saved.macros import Refusal, SavedGuards, SizedOperator, SizeSwitch
from armnn._saved.values import OPERATORS, decode, field_types, item_at, require_known
from armnn.errors import InvalidArgumentError, ModelFormatError
from armnn.graph import UNKNOWN, Constant, Limits, Node, Quantization, Shape, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.network import ControlFlow, If, Loop, Network, While
from armnn.network.network import Variable
from armnn.reader import ModelFile, ReadOptions

_CONTROL_FLOW = ("If", "While", "Loop")
_SYMBOLS = "symbols"


def read_network(file: ModelFile, options: ReadOptions) -> Network:
    refuse_if(options.signature is not None, f"{file.name} is one network, with no signatures")
    description, offset = container.read(file)
    try:
        constants = _constants(file, description["constants"], offset, options.limits)
        decoder = _Decoder(constants, options.limits)
        if "cases" in description:
            network = decoder.switch(description["cases"], description["graphs"])
        else:
            network = decoder.graph(description["graph"], depth=0)
        _name_ports(network, description, constants)
        network.metadata = {
            name: value if isinstance(value, str) else bytes.fromhex(value["hex"])
            for name, value in description.get("metadata", {}).items()
        }
    except InvalidArgumentError as error:
        raise ModelFormatError(f"{file.name} is damaged: {error}; save it again") from error
    return network


def _constants(file: ModelFile, entries: list[Json], offset: int, limits: Limits) -> list[Constant]:
    constants = []
    for entry in entries:
        shape, dtype = decode(entry["shape"], Shape), decode(entry["dtype"], np.dtype)
        size = math.prod(shape) * dtype.itemsize
        limits.check("tensor_bytes", size, "a constant")
        constants.append(file.constant(offset, shape, dtype))
        offset += size
    refuse_if(offset != file.size, "its constants do not end where it does")
    return constants


def _name_ports(network: Network, description: Json, constants: list[Constant]) -> None:
    """Of the top graph's arguments and results, the last are its variables."""
    arguments, results = network.arguments, network.results
    inputs, outputs = (decode(description[key], tuple[str, ...]) for key in ("inputs", "outputs"))
    for names in (inputs, outputs):
        refuse_if(len(set(names)) < len(names), "two ports share a name")
    network.inputs = dict(zip(inputs, arguments[: len(inputs)], strict=True))
    network.outputs = dict(zip(outputs, results[: len(outputs)], strict=True))
    for name, tensor in network.inputs.items():
        tensor.name = name
    all_names = decode(description.get("dimension_names", []), tuple[tuple[str, ...], ...])
    ports = *network.inputs.values(), *network.outputs.values()
    for tensor, names in zip(ports, all_names, strict=False):
        if len(names) == tensor.rank:
            tensor.dimension_names = names
    states = description["variables"], arguments[len(inputs) :], results[len(outputs) :]
    for number, tensor, update in zip(*states, strict=True):
        initial = item_at(constants, number)
        fits = tensor.has_rank and not differ(tensor.shape, initial.shape)
        fits = fits and tensor.dtype == initial.dtype
        refuse_if(not fits, f"the variable {tensor} starts with a value of another kind")
        network.variables.append(Variable(tensor, initial, tensor))
        network.assign(tensor, update)


class _Decoder:
    def __init__(self, constants: list[Constant], limits: Limits) -> None:
        self._constants, self._limits = constants, limits
        self._node_count = 0
        self._symbol_count = 0  # If there are symbols, every graph takes them as a last input.

    def switch(self, cases: list[Json], data: list[Json]) -> Network:
        """A network of one node, which chooses among graphs by the sizes of its inputs."""
        arguments = tuple(map(_declared, data[0]["arguments"]))
        shapes = [tensor.shape for tensor in arguments]
        self._symbol_count = count = sum(size is UNKNOWN for shape in shapes for size in shape)
        refuse_if(not count, "it has guards, but no unknown sizes")
        graphs = [self.graph(each, depth=1) for each in data]
        op = SizeSwitch(
            shapes, [(SavedGuards.of(c, count), item_at(graphs, c["graph"])) for c in cases]
        )
        versions = zip(*(graph.results for graph in graphs), strict=True)
        results = tuple(functools.reduce(either, each, each[0]) for each in versions)
        network = Network(limits=self._limits)
        network.append(Node(op, arguments, results, "saved graphs"))
        network.inputs = numbered(arguments)
        network.outputs = numbered(results)
        return network

    def graph(self, data: Json, depth: int) -> Network:
        self._node_count += len(data["nodes"])
        self._limits.check("nodes", self._node_count, "the network")
        self._limits.check("nesting", depth, "the network")
        values = list(map(_declared, data["arguments"]))
        network = Network(limits=self._limits)
        network.inputs = numbered(values)
        if self._symbol_count:
            network.input(_SYMBOLS, (self._symbol_count,), np.int64)
        for node in data["nodes"]:
            inputs = tuple(self._value(each, values) for each in node["inputs"])
            values += self._add(network, node, inputs, depth)
        for index, each in enumerate(data["results"]):
            network.output(str(index), self._value(each, values))
        return network

    def _add(
        self, network: Network, node: Json, inputs: tuple[Tensor, ...], depth: int
    ) -> tuple[Tensor, ...]:
        kind, name = decode(node["op"], str), decode(node["name"], str)
        if kind == "Refusal":
            outputs = tuple(map(_declared, node["outputs"]))
            return network.append(Node(decode(node["attributes"], Refusal), (), outputs, name))
        if kind in _CONTROL_FLOW:
            subgraphs = [self.graph(each, depth + 1) for each in node["subgraphs"]]
            outputs = tuple(map(_declared, node["outputs"]))
            if self._symbol_count:
                inputs += (network.inputs[_SYMBOLS],)
                if kind == "While":  # Its body hands all its inputs on to the next trip.
                    for body in subgraphs[1:]:
                        body.output(_SYMBOLS, body.inputs[_SYMBOLS])
            op = _control_flow(kind, subgraphs, node["attributes"], inputs, outputs)
            return network.append(Node(op, inputs, outputs, name))
        require_known(kind, OPERATORS, "operator")
        if not self._symbol_count:
            op, quantization = decode(node["attributes"], OPERATORS[kind]), _quantization(node)
            return network.apply_many(op, *inputs, quantization=quantization, name=name)
        outputs = tuple(map(_declared, node["outputs"]))  # Each plan checks such a node.
        quantization = outputs[0].quantization
        if "formulas" not in node:
            op = decode(node["attributes"], OPERATORS[kind])
            return network.append(Node(op, inputs, outputs, name))
        for attribute in node["attributes"]:
            require_known(attribute, field_types(OPERATORS[kind]), f"{kind} attribute")
        formulas = Formulas.checked(node["formulas"], self._symbol_count)
        sized = SizedOperator(OPERATORS[kind], node["attributes"], formulas, quantization)
        return network.append(Node(sized, (*inputs, network.inputs[_SYMBOLS]), outputs, name))

    def _value(self, reference: Any, values: list[Tensor]) -> Tensor:
        if not isinstance(reference, dict):
            return item_at(values, reference)
        constant = item_at(self._constants, reference["constant"])
        return Tensor(constant.shape, constant.dtype, _quantization(reference), constant=constant)


def _control_flow(
    kind: str,
    subgraphs: list[Network],
    attributes: Json,
    inputs: tuple[Tensor, ...],
    outputs: tuple[Tensor, ...],
) -> ControlFlow:
    op: ControlFlow
    taken = len(inputs)  # How many arguments each subgraph must take.
    given = [len(each.results) for each in subgraphs]
    if kind == "If":
        op = If(*subgraphs)
        taken -= 1  # The branches do not take the condition.
        fits = min(given) >= len(outputs)
    elif kind == "While":
        op = While(*subgraphs)
        fits = given == [1, taken] and taken >= len(outputs)
    else:
        (body,) = subgraphs
        carried = decode(attributes["carried"], int)
        op = Loop(body, carried)
        fits = 0 <= carried <= taken - 2 and given[0] > max(carried, len(outputs))
    fits = fits and all(len(each.arguments) == taken for each in subgraphs)
    refuse_if(not fits, f"the subgraphs of a {kind} node do not fit it")
    return op


def _declared(data: Json) -> Tensor:
    shape = decode(data["shape"], tuple[int | None, ...] | None)
    dtype = decode(data["dtype"], np.dtype)
    return Tensor(shape or (), dtype, _quantization(data), has_rank=shape is not None)


def _quantization(data: Json) -> Any:
    return decode(data["quantization"], Quantization | None)

"""A whole file: its operator codes, its signatures and the subgraphs that call each other."""

from collections.abc import Iterable
from types import SimpleNamespace

from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import refuse_if
from armnn.network import Network
from armnn.reader import ModelFile, ReadOptions
from armnn_tflite._format import schema
from armnn_tflite._format.flatbuffer import FlatBuffer, Table
from armnn_tflite._format.options import BUILTIN_OPTIONS, SECOND_UNION, custom_options
from armnn_tflite._format.tensors import TensorDecoder, pick
from armnn_tflite._metadata import described_facts, packed_files
from armnn_tflite._state import Role, State
from armnn_tflite._subgraph import Port, Subgraph

_ACCELERATORS = {
    "edgetpu-custom-op": "an Edge TPU",
    "ethos-u": "an Ethos-U",
    "DISPATCH_OP": "an NPU",
}


class ModelReader:
    def __init__(self, file: ModelFile, options: ReadOptions) -> None:
        self.options, self._name, self._file = options, file.name, file
        self._flat = FlatBuffer(file.data, file.name)
        self._root = self._flat.root(schema.MODEL)
        if (version := self._root.version) != schema.VERSION:
            self._flat.fail(f"its schema version is {version}, not {schema.VERSION}")
        self._tables = self._root.subgraphs
        self._operator_names = [self._name_of(code) for code in self._root.operator_codes]
        self.tensors = TensorDecoder(file, self._flat, self._root.buffers, options.limits)
        self.shares_variables = len(self._root.signatures) > 1
        self._callees: dict[int, State] = {}
        self._callers: list[int] = []

    def network(self) -> Network:
        """The first subgraph, or the one of the chosen signature with that signature's names."""
        signature = self._signature()
        try:
            if signature is None:
                network = self.subgraph(0).build()
            else:
                inputs, outputs = _ports(signature.inputs), _ports(signature.outputs)
                network = self.subgraph(signature.subgraph).build(inputs, outputs)
            network.header["signatures"] = {
                each.key: {
                    "subgraph": each.subgraph,
                    "inputs": dict(_ports(each.inputs)),
                    "outputs": dict(_ports(each.outputs)),
                }
                for each in self._root.signatures
            }
            network.metadata = {each.name: self._bytes(each.buffer) for each in self._root.metadata}
            network.metadata |= packed_files(self._file, self.options.limits)
            network.metadata = described_facts(network.metadata) | network.metadata
        except InvalidArgumentError as error:
            self._flat.fail(str(error))
        except UnsupportedError as error:
            raise UnsupportedError(f"cannot run {self._name}: {error}") from error
        return network

    def subgraph(self, index: int, role: Role = Role.MAIN) -> Subgraph:
        return Subgraph(self, pick(self._tables, index, "subgraph"), role)

    def callee(self, index: int) -> State:
        """A subgraph that an operator runs, read once for all its callers."""
        if index not in self._callees:
            refuse_if(index in self._callers, f"subgraph {index} calls itself")
            self.options.limits.check("nesting", len(self._callers) + 1, self._name)
            self._callers.append(index)
            try:
                subgraph = self.subgraph(index, Role.CALLEE)
                subgraph.build()
            finally:
                self._callers.pop()
            self._callees[index] = subgraph.state
        return self._callees[index]

    def operator_name(self, operator: Table) -> str:
        return pick(self._operator_names, operator.code, "operator code")

    def operator_options(self, operator: Table) -> SimpleNamespace:
        if (name := self.operator_name(operator)) not in BUILTIN_OPTIONS:
            data = operator.custom_options
            if operator.large_options_offset > 1:
                extent = operator.large_options_offset, "s", operator.large_options_size
                (data,) = self._flat.numbers(*extent)
            return SimpleNamespace(raw=data, entries=custom_options(data))
        tag, layout = BUILTIN_OPTIONS[name]
        given = {
            operator.options_type: operator.options,
            operator.options_2_type + SECOND_UNION: operator.options_2,
        }
        table = Table(self._flat, given.get(tag), layout)
        if table.has_unknown_fields():
            raise UnsupportedError("it has options that are newer than this reader")
        return SimpleNamespace(**table.fields())

    def _bytes(self, buffer: int) -> bytes:
        offset, size = self.tensors.extent(buffer)
        return bytes(self._flat.numbers(offset, "s", size)[0])

    def _name_of(self, code: Table) -> str:
        number = max(code.small_code, code.code)  # Codes outgrew the first field.
        name = schema.BUILTIN_OPERATORS.get(number, f"BUILTIN_{number}")
        if name != "CUSTOM":
            return name
        name = str(code.custom_name)
        if name in _ACCELERATORS and name not in self.options.custom_operators:
            raise UnsupportedError(
                f"{self._name} was compiled for {_ACCELERATORS[name]}, and runs on nothing else; "
                "use the .tflite file that it was compiled from"
            )
        return f"custom {name}" if name in schema.BUILTIN_OPERATORS.values() else name

    def _signature(self) -> Table | None:
        if (key := self.options.signature) is None:
            return None
        signatures: dict[str, Table] = {each.key: each for each in self._root.signatures}
        if key not in signatures:
            known = ", ".join(map(repr, signatures)) or "none"
            raise InvalidArgumentError(f"{self._name} has no signature {key!r}; it has {known}")
        return signatures[key]


def _ports(named_tensors: Iterable[Table]) -> list[Port]:
    return [(entry.name, entry.tensor) for entry in named_tensors]
